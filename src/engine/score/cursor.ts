import type { NextSet } from '../../automaton/abstention.js';
import type { Automaton } from '../../automaton/automaton.js';
import type { Config } from '../../config/schema.js';
import type { Baseline } from '../../signals/baseline.js';
import { DeclaredMachine } from '../../signals/declared-machine.js';
import { foldStep } from '../../signals/fold.js';
import type { Norms } from '../../signals/norms.js';
import { SignalState } from '../../signals/state.js';
import { hasContent, type SpanRecord } from '../../steps/record.js';
import { type Step, Timeline } from '../../steps/timeline/timeline.js';
import { Usage } from './usage.js';

/** What a cursor follows its run by: a model or, in training, the parts of one. */
export interface CursorModel {
  readonly automaton?: Automaton;
  readonly nextSet?: NextSet | undefined;
  baselineFor(content: boolean): Baseline | undefined;
  /** A model without this has no use for findings, so none are looked for. */
  normsFor?(content: boolean): Norms | undefined;
}

/** The fold as it stood after some records, with the state of the steps that had settled by then. */
interface Bookmark {
  folded: number;
  timeline: Timeline;
  state: SignalState;
}

/** Records between bookmarks. A run of under twice as many is cheap to fold again, and has none. */
const STRIDE = 24;
const BOOKMARKS = 3;

const copyOf = (state: SignalState): SignalState => new SignalState(state.context).copyFrom(state);

/** Ties in start time keep their arrival order, except that a parent comes before its child. */
function placeFor(record: SpanRecord, records: readonly SpanRecord[]): number {
  let low = record.start >= (records.at(-1)?.start ?? 0) ? records.length : 0;
  for (let high = records.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (records[middle]!.start <= record.start) low = middle + 1;
    else high = middle;
  }
  while (low > 0 && records[low - 1]!.start === record.start && records[low - 1]!.parent === record.span) low--;
  return low;
}

/**
 * One agent's place in a run: a cached fold over its records in start order. A record that arrives in order costs
 * constant time; a late one takes the fold back to a recent bookmark, or else to its start.
 */
export class Cursor<Model extends CursorModel = CursorModel> {
  readonly records: SpanRecord[] = [];
  readonly usage = new Usage();
  hasContent = false;
  /** How many records it has folded, counting those that it had to fold again. */
  work = 0;
  private folded = 0;
  private timeline!: Timeline;
  /** As of the last reading, which the next one overwrites. */
  private head: SignalState | undefined;
  /** From just before the first step that may yet change, to go back to if it does. */
  private saved: SignalState | undefined;

  private bookmarks: Bookmark[] = [];
  /** The earliest step that has changed since the signals last looked, and since the rules did. */
  private readonly changed = { signals: 0, rules: 0 };
  readonly machine: DeclaredMachine | undefined;

  constructor(
    readonly model: Model | undefined,
    readonly config: Config,
  ) {
    const declaration = config.declared === undefined ? undefined : config.declarations.get(config.declared);
    this.machine = declaration && DeclaredMachine.of(declaration);
    this.rewind(0);
  }

  /** The steps folded so far. */
  get steps(): readonly Step[] {
    return this.timeline.steps;
  }

  insert(record: SpanRecord): void {
    this.usage.add(record, 1);
    const index = placeFor(record, this.records);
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
    this.usage.add(record, -1);
    if (index < this.folded) this.rewind(index);
    return this.records.length > 0 && (!this.hasContent || this.records.some(hasContent));
  }

  /** The run as of the step of a record that was inserted, if it has one. */
  read(record: SpanRecord): SignalState | undefined {
    const step = this.stepOf(record);
    if (!step) return undefined;
    const state = this.stateAt(step.index + 1);
    if (this.folded >= (this.bookmarks.at(-1)?.folded ?? STRIDE) + STRIDE) this.bookmark();
    return state;
  }

  /** Folds up to a record that was inserted, and gives its step. */
  stepOf(record: SpanRecord): Step | undefined {
    const last = this.records.length - 1;
    const index = this.records[last] === record ? last : this.records.lastIndexOf(record);
    if (index < this.folded) this.rewind(index);
    while (this.folded < index) this.foldNext();
    return this.foldNext();
  }

  seekEnd(): readonly Step[] {
    while (this.folded < this.records.length) this.foldNext();
    return this.steps;
  }

  /** The state after every step. */
  total(): SignalState {
    return this.stateAt(this.seekEnd().length);
  }

  /** The state after this many of the steps folded so far. The next reading overwrites it. */
  stateAt(count: number): SignalState {
    const { timeline } = this;
    const valid = Math.min(this.firstChanged('signals'), count);
    if (this.saved && valid < this.saved.count) this.saved = undefined;
    if (this.saved && valid < this.head!.count) this.head!.copyFrom(this.saved);
    else if (!this.head || valid < this.head.count) this.head = this.newState();
    const head = this.head!;
    head.timeline = timeline;
    while (head.count < count) {
      if (this.mayChange(head.count) && !(this.saved && this.mayChange(this.saved.count)))
        this.saved = (this.saved ?? new SignalState(head.context)).copyFrom(head);
      foldStep(head);
    }
    return head;
  }

  /** The earliest step that has changed since this reader last asked. */
  firstChanged(reader: 'signals' | 'rules'): number {
    const { changed, timeline } = this;
    changed.signals = Math.min(changed.signals, timeline.changed);
    changed.rules = Math.min(changed.rules, timeline.changed);
    const first = changed[reader];
    changed[reader] = timeline.changed = Number.POSITIVE_INFINITY;
    return first;
  }

  private foldNext(): Step | undefined {
    this.work++;
    return this.timeline.add(this.records[this.folded++]!);
  }

  /** The state before any step. */
  newState(): SignalState {
    const { model, config } = this;
    return new SignalState({
      config,
      automaton: model?.automaton,
      nextSet: model?.nextSet,
      baseline: model?.baselineFor(this.hasContent),
      norms: model?.normsFor?.(this.hasContent),
      findings: model && !model.normsFor ? undefined : config.findings,
      declared: this.machine,
    });
  }

  private mayChange(index: number): boolean {
    const step = index >= this.timeline.stable && this.steps[index];
    return Boolean(step && (!step.executed || (!step.result && step.source.kind === 'model')));
  }

  private bookmark(): void {
    const settled = this.saved && this.mayChange(this.saved.count) ? this.saved : this.head!;
    const bookmark = { folded: this.folded, timeline: this.timeline.copy(), state: copyOf(settled) };
    this.bookmarks = [...this.bookmarks.slice(1 - BOOKMARKS), bookmark];
  }

  /** Goes back to where no more than this many records were folded. */
  private rewind(folded: number): void {
    this.bookmarks = this.bookmarks.filter((bookmark) => bookmark.folded <= folded);
    const bookmark = this.bookmarks.at(-1);
    this.folded = bookmark?.folded ?? 0;
    this.changed.rules = Math.min(this.changed.rules, this.timeline?.changed ?? 0, bookmark?.state.count ?? 0);
    this.changed.signals = Number.POSITIVE_INFINITY;
    this.timeline = bookmark?.timeline.copy() ?? new Timeline(this.config.symbols.granularity === 'message');
    this.head = bookmark && copyOf(bookmark.state);
    this.saved = bookmark && copyOf(bookmark.state);
  }
}
