import { setImmediate as nextTurn } from 'node:timers/promises';
import { statedOutcome } from '../activity/evaluations.js';
import type { Recorder } from '../activity/recorder.js';
import { type PackedRun, packLiveRun } from '../archive/packed-run.js';
import type { Runs } from '../engine/advance.js';
import type { Run } from '../engine/run.js';
import { type Labels, labelId } from '../files/labels.js';
import type { Span } from '../otlp/span.js';
import { type Context, tryStore } from './context.js';
import type { Library } from './learning.js';

/** Open runs that a rebuild takes early, and how many are packed between two turns of the event loop. */
const MAX_EARLY = 5000;
const AT_A_TIME = 16;

export interface ArchiveWriter {
  addRun(run: PackedRun): void;
  addLabels(labels: Labels): void;
}

/** Counts labels that have been stored. */
export function countLabels({ metrics }: Context, library: Library, { size }: Labels, source: 'api' | 'span'): void {
  metrics.labels_total.inc({ source }, size);
  library.tell({ labels: size });
}

/** Moves runs and their outcomes into the archive. */
export class Archiver {
  /** How many spans each run had when it was last saved. */
  private readonly saved = new WeakMap<Run, number>();

  constructor(
    private readonly context: Context,
    private readonly library: Library,
    private readonly archive: ArchiveWriter,
  ) {}

  save(run: Run): void {
    const packed = this.saved.get(run) === run.size ? undefined : packLiveRun(run);
    if (packed && tryStore(this.context, () => this.archive.addRun(packed))) this.saved.set(run, run.size);
  }

  async saveFinishedTurns(runs: Runs): Promise<void> {
    const finished = [...runs.all.values()].filter((run) => run.reported && !run.closed).slice(-MAX_EARLY);
    for (const [index, run] of finished.entries()) {
      this.save(run);
      if (index % AT_A_TIME === 0) await nextTurn();
    }
  }

  /** An outcome may come on any span, long after its run has closed. */
  takeOutcomes(spans: readonly Span[], recorder: Recorder): void {
    const labels: Labels = new Map();
    for (const span of spans) {
      const outcome = statedOutcome(span, this.context.config.outcomes);
      if (outcome) labels.set(labelId(recorder.subjectOf(span)), outcome);
    }
    if (labels.size > 0 && tryStore(this.context, () => this.archive.addLabels(labels)))
      countLabels(this.context, this.library, labels, 'span');
  }
}
