import type { SpanRecord } from '../activity/record.js';
import { type Step, Timeline } from '../activity/timeline.js';
import type { AgentModel } from '../model/models.js';
import { Tally } from '../risk/tally.js';

/** Ties in start time keep their arrival order, except that a parent comes before its child. */
const precedes = (record: SpanRecord, earlier: SpanRecord): boolean =>
  record.start < earlier.start || (record.start === earlier.start && earlier.parent === record.span);

/**
 * One agent's place in a run: a cached fold over its records in start order. A record that arrives in order costs
 * constant time; a late one restarts the fold.
 */
export class Cursor {
  readonly records: SpanRecord[] = [];
  private folded = 0;
  private timeline: Timeline;
  /** Covers only steps that should no longer change. The last few are added to a copy on each reading. */
  private base: Tally;

  constructor(
    readonly model: AgentModel | undefined,
    private readonly everyMessage: boolean,
  ) {
    this.timeline = new Timeline(everyMessage);
    this.base = this.emptyTally();
  }

  /** The steps folded so far. */
  get steps(): readonly Step[] {
    return this.timeline.steps;
  }

  insert(record: SpanRecord): void {
    let index = this.records.length;
    while (index > 0 && precedes(record, this.records[index - 1]!)) index--;
    this.records.splice(index, 0, record);
    if (index < this.folded) this.rewind();
  }

  /** Folds up to a record that was inserted, and returns its step. */
  seek(record: SpanRecord): Step | undefined {
    const index = this.records.lastIndexOf(record);
    if (index < this.folded) this.rewind();
    while (this.folded < index) this.timeline.add(this.records[this.folded++]!);
    return this.timeline.add(this.records[this.folded++]!);
  }

  seekEnd(): readonly Step[] {
    while (this.folded < this.records.length) this.timeline.add(this.records[this.folded++]!);
    return this.steps;
  }

  /** The totals over the first `count` steps. */
  tally(count: number): Tally {
    const { timeline } = this;
    const { steps } = timeline;
    if (Math.min(timeline.changed, count) < this.base.steps) this.base = this.emptyTally();
    timeline.changed = Number.POSITIVE_INFINITY;
    const { base } = this;
    while (base.steps < count && (base.steps < timeline.stable || steps[base.steps]!.executed)) base.add(steps);
    const tally = base.copy();
    while (tally.steps < count) tally.add(steps);
    return tally;
  }

  private rewind(): void {
    this.folded = 0;
    this.timeline = new Timeline(this.everyMessage);
    this.base = this.emptyTally();
  }

  private emptyTally(): Tally {
    return new Tally(this.model?.automaton);
  }
}
