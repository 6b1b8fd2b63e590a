import { runKey } from '../../runlog/run-key.js';
import { isCall, type SpanRecord, weightOf } from '../../steps/record.js';
import { CLOCK_SLACK, contains } from '../../steps/timeline/overlap.js';
import { Conversations } from './conversations.js';
import { Instances } from './instances.js';
import { Nesting } from './nesting.js';

/** Takes records out of a run, for the run `to`: a late conversation id moves them, or they have been revised. */
export interface Release {
  kind: 'release';
  run: string;
  to: string;
  records: SpanRecord[];
}

/** Ancestors between two spans may not have ended yet, so time stands in for the tree where the tree is silent. */
function covers(wrapper: SpanRecord, record: SpanRecord): boolean {
  if (record.parent === wrapper.span) return true;
  if (record.span === wrapper.parent || record.top || record.parent === wrapper.parent) return false;
  return wrapper.top || (record.start >= wrapper.start && record.start <= wrapper.end);
}

/** Sub-agents within sub-agents. It also stops a cycle of callers. */
const MAX_CALLERS = 16;

interface Placed {
  record: SpanRecord;
  run: string;
}

/** What is known of one trace: its spans, and the run that each belongs to. */
export class Trace {
  readonly spans = new Map<string, Placed>();
  lastSeen = 0;
  weight = 0;
  /** The weight of the records that were read back from storage. */
  recalled = 0;
  /** Its top span has arrived. */
  ended = false;
  /** Wrappers that name a conversation. */
  private readonly wrappers: SpanRecord[] = [];
  /** The step spans at which the named conversation changes. */
  private readonly turns: SpanRecord[] = [];
  private readonly instances = new Instances();
  private readonly nesting = new Nesting((a, b) => this.instances.addPair(a, b));
  private readonly conversations = new Conversations((span) => this.spans.get(span)?.record);
  private firstStep: SpanRecord | undefined;
  /** The last key that was made, and what of. */
  private last: (Pick<SpanRecord, 'service' | 'environment' | 'conversation'> & { key: string }) | undefined;

  constructor(readonly id: string) {}

  get size(): number {
    return this.spans.size;
  }

  get woken(): boolean {
    return this.recalled > 0;
  }

  get inConversation(): boolean {
    return this.wrappers.length + this.turns.length > 0;
  }

  /** Takes in the new spans of one request, and returns the earlier records whose run they change. */
  add(records: SpanRecord[]): Release[] {
    const { turns, wrappers, ended } = this;
    const known = { turns: turns.length, wrappers: wrappers.length };
    const fresh: Placed[] = [];
    // A plain wrapper is judged by the steps under it, so those go first.
    for (const record of records)
      if (record.kind !== 'wrapper' && !this.spans.has(record.span)) fresh.push(this.remember(record, ''));
    const changed = this.conversations.settle(this.firstStep);
    for (const record of records) {
      const admitted = record.kind === 'wrapper' && !this.spans.has(record.span) && this.admit(record);
      if (admitted) fresh.push(this.remember(admitted, ''));
    }
    changed.push(...this.conversations.settle(this.firstStep));
    const revised = this.revise(fresh);
    for (const placed of fresh) {
      this.assign(placed);
      revised.delete(placed);
    }
    // Without a conversation id, every span stays in its trace's run.
    if (revised.size === 0 && !this.inConversation) return [];
    const added = wrappers.slice(known.wrappers);
    const everywhere = (known.turns === 0 && turns.length > 0) || (this.ended && !ended);
    const since = everywhere
      ? 0
      : [...turns.slice(known.turns), ...changed.map(({ first, caller }) => caller ?? first)].reduce(
          (first, { start }) => Math.min(first, start),
          Number.POSITIVE_INFINITY,
        );
    const stale = new Set(changed.map(({ first, id }) => runKey(first, id)));
    const onlyRevised = since === Number.POSITIVE_INFINITY && added.length === 0;
    const affected = ({ record, run }: Placed): boolean => {
      if (stale.has(run)) return true;
      if (!record.subagent && this.conversations.names(record)) return false;
      return record.start >= since || added.some((wrapper) => covers(wrapper, record));
    };
    return this.reassign(onlyRevised ? revised : this.spans.values(), affected, revised);
  }

  remember(record: SpanRecord, run: string): Placed {
    const placed = { record, run };
    this.spans.set(record.span, placed);
    this.weight += weightOf(record);
    this.ended ||= record.top;
    this.conversations.add(record);
    if (!isCall(record)) {
      if (record.kind === 'agent' && !record.top) this.instances.addAgent(record);
      if (record.conversation) this.wrappers.push(record);
      return placed;
    }
    this.nesting.add(record);
    if (!this.firstStep || record.start < this.firstStep.start) this.firstStep = record;
    if (record.conversation && record.conversation !== this.turns.at(-1)?.conversation) this.turns.push(record);
    return placed;
  }

  /** Marks the spans that are redundant or belong to a copy of an agent, and returns those that this changes. */
  private revise(fresh: readonly Placed[]): Set<Placed> {
    const { spans, instances } = this;
    const revised = new Set<Placed>();
    const change = (placed: Placed, facts: Partial<SpanRecord>): void => {
      placed.record = { ...placed.record, ...facts };
      revised.add(placed);
    };
    for (const revision of this.nesting.settle(fresh.map(({ record }) => record).filter(isCall)))
      change(spans.get(revision.span)!, revision);
    const found = instances.settle((span) => Boolean(spans.get(span)!.record.redundant));
    if (instances.parents.size === 0) return revised;
    for (const placed of found ? spans.values() : fresh) {
      const instance = instances.instanceOf(placed.record);
      if (isCall(placed.record) && instance !== placed.record.instance) change(placed, { instance });
    }
    return revised;
  }

  /** A span that is not the agent's matters only as the top span above its steps, or by naming or scoring their run. */
  private admit(wrapper: SpanRecord): SpanRecord | undefined {
    const step = this.firstStep;
    if (!step || (wrapper.top && wrapper.start > step.start)) return undefined;
    if (wrapper.service === step.service && (wrapper.top || wrapper.scores)) return wrapper;
    const named = ({ conversation }: SpanRecord): boolean => conversation === wrapper.conversation;
    if (!wrapper.conversation || this.wrappers.some(named)) return undefined;
    if (this.turns.some((turn) => this.lends(turn, wrapper))) return undefined;
    const covered = [...this.spans.values()].find(({ record }) => isCall(record) && covers(wrapper, record));
    // A gateway's span can bring the id, and must then carry the attributes of the agent's run.
    return covered && { ...wrapper, service: covered.record.service, environment: covered.record.environment };
  }

  /** Gives a span its run. A sub-agent's is that of the tool call above it. */
  private assign(placed: Placed): void {
    const own = this.conversationOf(placed.record);
    const { subagent: given } = placed.record;
    // One that was found here is the span's own conversation. One that the span states lies within that.
    const stated = given !== own && this.conversations.names(placed.record) ? given : undefined;
    const subagent = stated ?? (this.conversations.callerOf(own) && own);
    let conversation = own;
    for (let depth = 0; depth < MAX_CALLERS; depth++) {
      const caller = this.conversations.callerOf(conversation);
      if (!caller) break;
      conversation = this.conversationOf(caller);
    }
    if (subagent !== placed.record.subagent) placed.record = { ...placed.record, subagent };
    placed.run = this.keyOf(placed.record, conversation);
  }

  private conversationOf(record: SpanRecord): string | undefined {
    return this.conversations.names(record) ? record.conversation : this.carrierOf(record)?.conversation;
  }

  /** Whether a span may take another's conversation id. A sub-agent's id holds only within the call of it. */
  private lends(carrier: SpanRecord, record: SpanRecord): boolean {
    const caller = this.conversations.callerOf(carrier.conversation);
    if (!caller) return this.conversations.names(carrier);
    const outside = record.top || record.parent === caller.parent || record.span === caller.parent;
    return !outside && contains(caller, record, CLOCK_SLACK);
  }

  private keyOf(record: SpanRecord, conversation: string | undefined): string {
    const { service, environment } = record;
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
      if (!this.lends(wrapper, record)) continue;
      if (wrapper.span === record.parent) return wrapper;
      if (covers(wrapper, record) && (!nearest || nearest.top || wrapper.start > nearest.start)) nearest = wrapper;
    }
    const lends = (carrier: SpanRecord): boolean => this.lends(carrier, record);
    const sibling = this.turns.findLast(({ parent }) => parent === record.parent);
    if (sibling && this.conversations.callerOf(sibling.conversation) && lends(sibling)) return sibling;
    nearest ??= this.turns.findLast((turn) => turn.start <= record.start && lends(turn)) ?? this.turns.find(lends);
    return nearest ?? (this.ended ? this.wrappers.findLast(lends) : undefined);
  }

  private reassign(
    candidates: Iterable<Placed>,
    affected: (placed: Placed) => boolean,
    revised: Set<Placed>,
  ): Release[] {
    const moves = new Map<string, Release>();
    for (const entry of candidates) {
      const { run: from, record } = entry;
      if (affected(entry)) this.assign(entry);
      const to = entry.run;
      if (from === to && record === entry.record && !revised.has(entry)) continue;
      const move = moves.get(from + to) ?? { kind: 'release', run: from, to, records: [] };
      moves.set(from + to, move);
      move.records.push(entry.record);
    }
    return [...moves.values()];
  }
}
