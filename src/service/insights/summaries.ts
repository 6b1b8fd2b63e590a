import { setImmediate as nextTurn } from 'node:timers/promises';
import { entryOfRun, type RunEntry } from '../../archive/run-entry.js';
import { causeOf } from '../../config/input-error.js';
import type { Run } from '../../engine/runs/run.js';
import { RunIndex, type RunList } from '../../insights/run-index.js';
import type { Context } from '../context.js';
import { HttpError } from '../http-error.js';
import type { Learning } from '../learning/learning.js';
import { onThread } from '../learning/thread.js';

const DAY = 86_400_000;
/** How long spans may have to wait while open runs are summarised. */
const SLICE_MS = 5;

/** What the index needs of a backend. */
export interface SummarySource {
  /** From now on, all that is archived reaches the index. Says whether anything was archived before. */
  begin(): boolean | Promise<boolean>;
  open(): Promise<RunEntry[]>;
  /** Adds what others have archived since the last call. */
  catchUp?(index: RunIndex): Promise<void>;
}

/** The entries of some runs. A run that was restored asleep has no summary yet, so spans get their turn in between. */
export async function* entriesOfRuns(runs: readonly Run[]): AsyncGenerator<RunEntry> {
  let since = performance.now();
  for (const run of runs) {
    const entry = entryOfRun(run);
    if (entry) yield entry;
    if (performance.now() - since < SLICE_MS) continue;
    await nextTurn();
    since = performance.now();
  }
}

/** The summaries of a service's archived and open runs. Whatever lists or compares runs asks this. */
export class Summaries {
  readonly index: RunIndex;
  private loading: Promise<void> | undefined;

  constructor(
    private readonly context: Context,
    private readonly learning: Learning,
    readonly source: SummarySource,
  ) {
    const { config, metrics } = context;
    this.index = new RunIndex(config.limits.summaries, () => metrics.limit_hits_total.inc({ limit: 'summaries' }));
  }

  /** Each run once, as of now. It waits until the archive has been read. */
  async list(): Promise<RunList> {
    // Open runs come first: one that closes meanwhile is then in the archive.
    const open = await this.source.open();
    await this.update().catch((error: unknown) => {
      throw new HttpError(503, `cannot read the archive: ${causeOf(error)}`);
    });
    return this.index.list(open, Date.now() - this.context.config.archive.max_days * DAY);
  }

  /** Brings the index up to date in the background, so that a request has little to wait for. */
  refresh(): void {
    this.update().catch((error: unknown) => {
      if (!this.learning.rebuilder.closing.signal.aborted)
        this.context.log.recurring({ cause: causeOf(error) }, 'cannot read the summaries of archived runs');
    });
  }

  private async update(): Promise<void> {
    this.loading ??= this.load().catch((error: unknown) => {
      this.loading = undefined;
      throw error;
    });
    await this.loading;
    await this.source.catchUp?.(this.index);
  }

  private async load(): Promise<void> {
    if (!(await this.source.begin())) return;
    const { host, rebuilder } = this.learning;
    const { runs, labels } = await onThread(host.thread, this.context, { name: 'summaries' }, rebuilder.closing.signal);
    for (const part of runs) {
      for (const entry of JSON.parse(part) as RunEntry[]) this.index.add(entry);
      await nextTurn();
    }
    for (const part of labels) {
      this.index.addLabels(JSON.parse(part), true);
      await nextTurn();
    }
  }
}
