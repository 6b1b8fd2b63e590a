import { isCall, type SpanRecord } from '../activity/record.js';
import { Nesting } from './nesting.js';
import { runKey } from './run-key.js';

/** Records that a late conversation id takes from one run to another, or that a run must take in anew. */
export interface Move {
  from: string;
  to: string;
  records: SpanRecord[];
}

/** Ancestors between two spans may not have ended yet, so time stands in for the tree where the tree is silent. */
function covers(wrapper: SpanRecord, record: SpanRecord): boolean {
  if (record.parent === wrapper.span) return true;
  if (record.span === wrapper.parent || record.top || record.parent === wrapper.parent) return false;
  return wrapper.top || (record.start >= wrapper.start && record.start <= wrapper.end);
}

interface Placed {
  record: SpanRecord;
  run: string;
}

/** What is known of one trace: its spans, and the run that each belongs to. */
export class Trace {
  readonly spans = new Map<string, Placed>();
  /** The keys of its runs that are awake for its sake. */
  readonly users = new Set<string>();
  /** Wrappers that name a conversation. */
  private readonly wrappers: SpanRecord[] = [];
  /** The step spans at which the named conversation changes. */
  private readonly turns: SpanRecord[] = [];
  private readonly nesting = new Nesting();
  private firstStep: SpanRecord | undefined;
  private ended = false;
  /** The last key that was made, and what of. */
  private last: (Pick<SpanRecord, 'service' | 'environment' | 'conversation'> & { key: string }) | undefined;

  get inConversation(): boolean {
    return this.wrappers.length + this.turns.length > 0;
  }

  /** Takes in the new spans of one request, and returns the earlier records whose run they change. */
  add(records: SpanRecord[]): Move[] {
    const { turns, wrappers, ended } = this;
    const known = { turns: turns.length, wrappers: wrappers.length };
    const fresh: Placed[] = [];
    // A plain wrapper is judged by the steps under it, so those go first.
    for (const record of records)
      if (record.kind !== 'wrapper' && !this.spans.has(record.span)) fresh.push(this.remember(record, ''));
    for (const record of records)
      if (record.kind === 'wrapper' && !this.spans.has(record.span) && this.admits(record))
        fresh.push(this.remember(record, ''));
    for (const placed of fresh) placed.run = this.runOf(placed.record);
    const revised = this.nesting.settle(fresh.map(({ record }) => record).filter(isCall));
    if (revised.size > 0) for (const { record } of fresh) revised.delete(record);
    // Without a conversation id, every span stays in its trace's run.
    if (revised.size === 0 && !this.inConversation) return [];
    const added = wrappers.slice(known.wrappers);
    const everywhere = (known.turns === 0 && turns.length > 0) || (this.ended && !ended);
    const since = everywhere
      ? 0
      : turns.slice(known.turns).reduce((first, { start }) => Math.min(first, start), Number.POSITIVE_INFINITY);
    const onlyRevised = since === Number.POSITIVE_INFINITY && added.length === 0;
    return this.reassign(
      onlyRevised ? [...revised].flatMap(({ span }) => this.spans.get(span) ?? []) : this.spans.values(),
      (record) => record.start >= since || added.some((wrapper) => covers(wrapper, record)),
      revised,
    );
  }

  remember(record: SpanRecord, run: string): Placed {
    const placed = { record, run };
    this.spans.set(record.span, placed);
    this.ended ||= record.top;
    if (!isCall(record)) {
      if (record.conversation) this.wrappers.push(record);
      return placed;
    }
    this.nesting.add(record);
    if (!this.firstStep || record.start < this.firstStep.start) this.firstStep = record;
    if (record.conversation && record.conversation !== this.turns.at(-1)?.conversation) this.turns.push(record);
    return placed;
  }

  /** A span that is not the agent's matters only as the top span above its steps, or by naming or scoring their run. */
  private admits(wrapper: SpanRecord): boolean {
    const step = this.firstStep;
    if (!step || (wrapper.top && wrapper.start > step.start)) return false;
    if (wrapper.service === step.service && (wrapper.top || wrapper.scores)) return true;
    const named = ({ conversation }: SpanRecord): boolean => conversation === wrapper.conversation;
    if (!wrapper.conversation || this.turns.length > 0 || this.wrappers.some(named)) return false;
    const covered = [...this.spans.values()].find(({ record }) => isCall(record) && covers(wrapper, record));
    // A gateway's span can bring the id, and must then carry the verdict of the agent's run.
    if (covered) Object.assign(wrapper, { service: covered.record.service, environment: covered.record.environment });
    return Boolean(covered);
  }

  private runOf(record: SpanRecord): string {
    const { service, environment } = record;
    const conversation = record.conversation ?? this.carrierOf(record)?.conversation;
    const { last } = this;
    if (last?.service === service && last.environment === environment && last.conversation === conversation)
      return last.key;
    this.last = { service, environment, conversation, key: runKey(record, conversation) };
    return this.last.key;
  }

  /** The span whose conversation id a span without one takes: the nearest above it, else the latest before it. */
  private carrierOf(record: SpanRecord): SpanRecord | undefined {
    if (!this.inConversation) return undefined;
    let nearest: SpanRecord | undefined;
    for (const wrapper of this.wrappers) {
      if (wrapper.span === record.parent) return wrapper;
      if (covers(wrapper, record) && (!nearest || nearest.top || wrapper.start > nearest.start)) nearest = wrapper;
    }
    nearest ??= this.turns.findLast((turn) => turn.start <= record.start) ?? this.turns[0];
    return nearest ?? (this.ended ? this.wrappers.at(-1) : undefined);
  }

  private reassign(
    candidates: Iterable<Placed>,
    affected: (record: SpanRecord) => boolean,
    revised: Set<SpanRecord>,
  ): Move[] {
    const moves = new Map<string, Move>();
    for (const entry of candidates) {
      const from = entry.run;
      const to = entry.record.conversation || !affected(entry.record) ? from : this.runOf(entry.record);
      if (from === to && !revised.has(entry.record)) continue;
      const move = moves.get(from + to) ?? { from, to, records: [] };
      moves.set(from + to, move);
      move.records.push(entry.record);
      entry.run = to;
    }
    return [...moves.values()];
  }
}
