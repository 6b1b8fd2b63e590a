import { setImmediate as nextTurn } from 'node:timers/promises';
import { statedOutcome } from '../activity/evaluations.js';
import { packLiveRun } from '../archive/packed-run.js';
import type { Engine } from '../engine/engine.js';
import type { Run } from '../engine/run.js';
import { type Labels, labelId } from '../files/labels.js';
import type { Span } from '../otlp/span.js';
import { type Context, tryDisk } from './context.js';

/** Open runs that a rebuild takes early, and how many are packed between two turns of the event loop. */
const MAX_EARLY = 5000;
const AT_A_TIME = 4;

/** Moves runs and their outcomes into the archive. */
export class Archiver {
  /** How many spans each run had when it was last saved. */
  private readonly saved = new WeakMap<Run, number>();

  constructor(
    private readonly context: Context,
    private readonly engine: Engine,
    private readonly onLabels: (count: number) => void,
  ) {}

  save(run: Run): void {
    const packed = this.saved.get(run) === run.size ? undefined : packLiveRun(run);
    if (packed && tryDisk(this.context, () => this.context.data.archive.addRun(packed))) this.saved.set(run, run.size);
  }

  /** Saves the open runs whose last turn is over. A conversation closes after half an hour, too long for a rebuild to wait. */
  async saveFinishedTurns(): Promise<void> {
    const finished = [...this.engine.runs.all.values()].filter((run) => run.reported && !run.closed).slice(-MAX_EARLY);
    for (const [index, run] of finished.entries()) {
      this.save(run);
      if (index % AT_A_TIME === 0) await nextTurn();
    }
  }

  /** Throws if they could not be stored. */
  addLabels(labels: Labels, source: 'api' | 'span'): void {
    if (labels.size === 0) return;
    this.context.data.archive.addLabels(labels);
    this.context.metrics.labels_total.inc({ source }, labels.size);
    this.onLabels(labels.size);
  }

  /** An outcome may come on any span, long after its run has closed. */
  takeOutcomes(spans: readonly Span[]): void {
    const labels: Labels = new Map();
    for (const span of spans) {
      const outcome = statedOutcome(span, this.context.config.outcomes);
      if (outcome) labels.set(labelId(this.engine.recorder.subjectOf(span)), outcome);
    }
    tryDisk(this.context, () => this.addLabels(labels, 'span'));
  }
}
