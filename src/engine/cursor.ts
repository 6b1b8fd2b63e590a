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

/** The fold as it stood after some records, with a tally of the steps that had settled by then. */
interface Bookmark {
  folded: number;
  timeline: Timeline;
  tally: Tally;
}

/** Records between bookmarks. A run of under twice as many is cheap to fold again, and has none. */
const STRIDE = 24;
const BOOKMARKS = 3;

/** Ties in start time keep their arrival order, except that a parent comes before its child. */
const precedes = (record: SpanRecord, earlier: SpanRecord): boolean =>
  record.start < earlier.start || (record.start === earlier.start && earlier.parent === record.span);

/**
 * One agent's place in a run: a cached fold over its records in start order. A record that arrives in order costs
 * constant time; a late one takes the fold back to a recent bookmark, or else to its start.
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

  private bookmarks: Bookmark[] = [];

  constructor(
    readonly model: Model | undefined,
    readonly config: Config,
  ) {
    this.rewind(0);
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
    if (index < this.folded) this.rewind(index);
    if (this.hasContent || !hasContent(record)) return;
    this.hasContent = true;
    this.head = this.saved = undefined;
    this.bookmarks = [];
  }

  /** Takes a record out, and says whether the cursor still stands as if it had never had it. */
  remove(record: SpanRecord): boolean {
    const index = this.records.lastIndexOf(record);
    if (index < 0) return true;
    this.records.splice(index, 1);
    if (index < this.folded) this.rewind(index);
    return this.records.length > 0 && (!this.hasContent || this.records.some(hasContent));
  }

  /** The run as of the step of a record that was inserted, if it has one. */
  read(record: SpanRecord): Moment | undefined {
    const last = this.records.length - 1;
    const index = this.records[last] === record ? last : this.records.lastIndexOf(record);
    if (index < this.folded) this.rewind(index);
    while (this.folded < index) this.timeline.add(this.records[this.folded++]!);
    const step = this.timeline.add(this.records[this.folded++]!);
    if (!step) return undefined;
    const moment = this.momentAt(step.index + 1);
    if (this.folded >= (this.bookmarks.at(-1)?.folded ?? STRIDE) + STRIDE) this.bookmark();
    return moment;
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
    while (head.steps < count) {
      if (this.mayChange(head.steps) && !(this.saved && this.mayChange(this.saved.steps))) {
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

  private mayChange(index: number): boolean {
    return index >= this.timeline.stable && this.steps[index]?.executed === false;
  }

  private copyOf(tally: Tally): Tally {
    const copy = this.newTally();
    copy.become(tally);
    return copy;
  }

  private bookmark(): void {
    const settled = this.saved && this.mayChange(this.saved.steps) ? this.saved : this.head!;
    const bookmark = { folded: this.folded, timeline: this.timeline.copy(), tally: this.copyOf(settled) };
    this.bookmarks = [...this.bookmarks.slice(1 - BOOKMARKS), bookmark];
  }

  /** Goes back to where no more than this many records were folded. */
  private rewind(folded: number): void {
    this.bookmarks = this.bookmarks.filter((bookmark) => bookmark.folded <= folded);
    const bookmark = this.bookmarks.at(-1);
    this.folded = bookmark?.folded ?? 0;
    this.timeline = bookmark?.timeline.copy() ?? new Timeline(this.config.symbols.granularity === 'message');
    this.head = bookmark && this.copyOf(bookmark.tally);
    this.saved = bookmark && this.copyOf(bookmark.tally);
  }
}
