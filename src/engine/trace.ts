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

/** What is known of one trace: its spans, and the run that each belongs to. */
export class Trace {
  readonly spans = new Map<string, { record: SpanRecord; run: string }>();
  /** Wrappers that name a conversation. */
  private readonly wrappers: SpanRecord[] = [];
  /** The step spans at which the named conversation changes. */
  private readonly turns: SpanRecord[] = [];
  private readonly nesting = new Nesting();
  private firstStep: SpanRecord | undefined;
  private ended = false;

  /** Takes in the new spans of one request, and returns the earlier records whose run they change. */
  add(records: SpanRecord[]): Move[] {
    const { turns, wrappers, ended } = this;
    const known = { turns: turns.length, wrappers: wrappers.length };
    const fresh: SpanRecord[] = [];
    // A plain wrapper is judged by the steps under it, so those go first.
    for (const record of records.toSorted((a, b) => Number(a.kind === 'wrapper') - Number(b.kind === 'wrapper'))) {
      if (this.spans.has(record.span) || (record.kind === 'wrapper' && !this.admits(record))) continue;
      this.remember(record, '');
      fresh.push(record);
    }
    for (const record of fresh) this.spans.get(record.span)!.run = this.runOf(record);
    const revised = this.nesting.settle(fresh.filter(isCall));
    for (const record of fresh) revised.delete(record);
    const added = wrappers.slice(known.wrappers);
    const everywhere = (known.turns === 0 && turns.length > 0) || (this.ended && !ended);
    const since = everywhere
      ? 0
      : turns.slice(known.turns).reduce((first, { start }) => Math.min(first, start), Number.POSITIVE_INFINITY);
    if (since === Number.POSITIVE_INFINITY && added.length + revised.size === 0) return [];
    return this.reassign(
      (record) => record.start >= since || added.some((wrapper) => covers(wrapper, record)),
      revised,
    );
  }

  remember(record: SpanRecord, run: string): void {
    this.spans.set(record.span, { record, run });
    this.ended ||= record.top;
    if (!isCall(record)) {
      if (record.conversation) this.wrappers.push(record);
      return;
    }
    this.nesting.add(record);
    if (!this.firstStep || record.start < this.firstStep.start) this.firstStep = record;
    if (record.conversation && record.conversation !== this.turns.at(-1)?.conversation) this.turns.push(record);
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
    return runKey(record, record.conversation ?? this.carrierOf(record)?.conversation);
  }

  /** The span whose conversation id a span without one takes: the nearest above it, else the latest before it. */
  private carrierOf(record: SpanRecord): SpanRecord | undefined {
    let nearest: SpanRecord | undefined;
    for (const wrapper of this.wrappers) {
      if (wrapper.span === record.parent) return wrapper;
      if (covers(wrapper, record) && (!nearest || nearest.top || wrapper.start > nearest.start)) nearest = wrapper;
    }
    nearest ??= this.turns.findLast((turn) => turn.start <= record.start) ?? this.turns[0];
    return nearest ?? (this.ended ? this.wrappers.at(-1) : undefined);
  }

  private reassign(affected: (record: SpanRecord) => boolean, revised: Set<SpanRecord>): Move[] {
    const moves = new Map<string, Move>();
    for (const entry of this.spans.values()) {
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
