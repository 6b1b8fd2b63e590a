import { setImmediate as nextTurn } from 'node:timers/promises';
import { DELETED, isDeleted } from '../../archive/deletions.js';
import { outcomesIn } from '../../archive/outcomes.js';
import { type PackedRun, packLiveRun } from '../../archive/packed-run.js';
import { summaryToStore } from '../../archive/stored-summary.js';
import type { Run } from '../../engine/runs/run.js';
import type { Runs } from '../../engine/runs/runs.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import type { LabelChanges, Labels } from '../../files/labels.js';
import type { Span } from '../../otlp/span.js';
import type { Work } from '../../otlp/work.js';
import type { Recorder } from '../../steps/recorder.js';
import { type Context, tryStore } from '../context.js';
import type { LearningHost } from './host.js';

/** Open runs that a rebuild takes early, and how many are packed between two turns of the event loop. */
const MAX_EARLY = 5000;
const AT_A_TIME = 16;

export interface ArchiveWriter {
  addRun(run: PackedRun): void;
  addLabels(labels: Labels): void;
  putSummary(summary: RunSummary): void;
  /** Its spans have moved to another run, or it was deleted. */
  dropSummary(run: Run): void;
}

/** Counts labels that have been stored. */
export function countLabels(
  { metrics }: Context,
  host: LearningHost,
  { size }: LabelChanges,
  source: 'api' | 'span',
): void {
  metrics.labels_total.inc({ source }, size);
  host.publish({ labels: size });
}

/** Moves runs and their outcomes into the archive, and their summaries to the database. */
export class Archiver {
  /** How long each run's log was when it was last saved, and whether it was suspect by then. */
  private readonly saved = new WeakMap<Run, string>();
  /** The runs that have changed since their summaries were given, longest waiting first. */
  private readonly touched = new Set<Run>();
  /** What each run's last summary was made from. A restored run is taken to have had one. */
  private readonly given = new WeakMap<Run, { summary?: RunSummary; stage?: string }>();

  constructor(
    private readonly context: Context,
    private readonly host: LearningHost,
    private readonly archive: ArchiveWriter,
  ) {}

  touch(run: Run): void {
    if (run.size > 0) this.touched.add(run);
    else this.drop(run);
  }

  /** Has the summaries of these runs given again, since a crash or a new database may have lost them. */
  restore(runs: Runs): void {
    for (const run of runs.all.values()) {
      this.given.set(run, {});
      if (!run.closed) this.touched.add(run);
    }
  }

  drop(run: Run): void {
    this.touched.delete(run);
    if (this.given.delete(run)) this.archive.dropSummary(run);
  }

  close(run: Run): void {
    this.save(run);
    this.summarise(run);
  }

  /** Gives the summaries that are due. A run that changes often has one only when this is called. */
  *summarising(): Work<void> {
    let left = this.touched.size;
    for (const run of this.touched) {
      if (left-- === 0) return;
      this.summarise(run);
      yield;
    }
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
    const labels = outcomesIn(spans, recorder, this.context.config);
    if (labels.size > 0 && tryStore(this.context, () => this.archive.addLabels(labels)))
      countLabels(this.context, this.host, labels, 'span');
  }

  /** Its spans may have been on their way when it was deleted. */
  private wanted(run: Run): RunSummary | undefined {
    const summary = summaryToStore(run);
    return summary && !isDeleted(this.host.state.all(DELETED), summary) ? summary : undefined;
  }

  private save(run: Run): void {
    const state = `${run.log.text.length} ${run.suspect === true}`;
    const summary = this.saved.get(run) === state ? undefined : this.wanted(run);
    if (summary && tryStore(this.context, () => this.archive.addRun(packLiveRun(run, summary)!)))
      this.saved.set(run, state);
  }

  private summarise(run: Run): void {
    this.touched.delete(run);
    tryStore(this.context, () => {
      const summary = this.wanted(run);
      if (!summary) return this.drop(run);
      const [last, stage] = [this.given.get(run), `${summary.suspect} ${summary.working} ${summary.awaited}`];
      if (last?.summary !== run.summary || last.stage !== stage) this.archive.putSummary(summary);
      this.given.set(run, { summary: run.summary, stage });
    });
  }
}
