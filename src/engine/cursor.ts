import { hasContent, type SpanRecord } from '../activity/record.js';
import { type Step, Timeline } from '../activity/timeline.js';
import type { Automaton } from '../automaton/automaton.js';
import type { Config } from '../config/schema.js';
import { DeclaredMachine } from '../risk/conformance.js';
import { findLoop, type Loop } from '../risk/loop.js';
import type { Yardstick } from '../risk/profile.js';
import { Tally } from '../risk/tally.js';

/** What a cursor follows its run by: a model or, in training, the parts of one. */
export interface Guide {
  readonly automaton?: Automaton;
  yardstickFor(content: boolean): Yardstick | undefined;
}

/** A run as of one of its steps. */
export interface Moment {
  tally: Tally;
  loop: Loop | undefined;
}

/** Ties in start time keep their arrival order, except that a parent comes before its child. */
const precedes = (record: SpanRecord, earlier: SpanRecord): boolean =>
  record.start < earlier.start || (record.start === earlier.start && earlier.parent === record.span);

/**
 * One agent's place in a run: a cached fold over its records in start order. A record that arrives in order costs
 * constant time; a late one restarts the fold.
 */
export class Cursor<Model extends Guide = Guide> {
  readonly records: SpanRecord[] = [];
  hasContent = false;
  private folded = 0;
  private timeline!: Timeline;
  /** As of the last reading, which the next one overwrites. */
  private head: Tally | undefined;
  /** From just before the first step that may yet change, to go back to if it does. */
  private saved: Tally | undefined;

  constructor(
    readonly model: Model | undefined,
    readonly config: Config,
  ) {
    this.rewind();
  }

  /** The steps folded so far. */
  get steps(): readonly Step[] {
    return this.timeline.steps;
  }

  insert(record: SpanRecord): void {
    let index = this.records.length;
    while (index > 0 && precedes(record, this.records[index - 1]!)) index--;
    if (index === this.records.length) this.records.push(record);
    else this.records.splice(index, 0, record);
    if (index < this.folded) this.rewind();
    if (this.hasContent || !hasContent(record)) return;
    this.hasContent = true;
    this.head = this.saved = undefined;
  }

  /** The run as of the step of a record that was inserted, if it has one. */
  read(record: SpanRecord): Moment | undefined {
    const last = this.records.length - 1;
    const index = this.records[last] === record ? last : this.records.lastIndexOf(record);
    if (index < this.folded) this.rewind();
    while (this.folded < index) this.timeline.add(this.records[this.folded++]!);
    const step = this.timeline.add(this.records[this.folded++]!);
    return step && this.momentAt(step.index + 1);
  }

  /** The run as of this many of the steps folded so far. */
  momentAt(count: number): Moment {
    return { tally: this.tally(count), loop: findLoop(this.steps, count, this.config.loops) };
  }

  seekEnd(): readonly Step[] {
    while (this.folded < this.records.length) this.timeline.add(this.records[this.folded++]!);
    return this.steps;
  }

  /** The totals over every step. */
  total(): Tally {
    return this.tally(this.seekEnd().length);
  }

  private tally(count: number): Tally {
    const { timeline } = this;
    const { steps } = timeline;
    const valid = Math.min(timeline.changed, count);
    timeline.changed = Number.POSITIVE_INFINITY;
    if (this.saved && valid < this.saved.steps) this.saved = undefined;
    if (this.saved && valid < this.head!.steps) this.head!.become(this.saved);
    else if (!this.head || valid < this.head.steps) this.head = this.newTally();
    const head = this.head!;
    const mayChange = (index: number): boolean => index >= timeline.stable && !steps[index]!.executed;
    while (head.steps < count) {
      if (mayChange(head.steps) && !(this.saved && mayChange(this.saved.steps))) {
        this.saved ??= this.newTally();
        this.saved.become(head);
      }
      head.add(steps);
    }
    return head;
  }

  private newTally(): Tally {
    const { model, config } = this;
    const declaration = config.declared === undefined ? undefined : config.declarations.get(config.declared);
    return new Tally(
      model?.automaton,
      model?.yardstickFor(this.hasContent),
      declaration && DeclaredMachine.of(declaration),
    );
  }

  private rewind(): void {
    this.folded = 0;
    this.timeline = new Timeline(this.config.symbols.granularity === 'message');
    this.head = this.saved = undefined;
  }
}
