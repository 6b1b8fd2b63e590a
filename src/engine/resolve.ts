import type { SpanRecord } from '../activity/record.js';
import type { Observer } from './observer.js';
import { hiddenRequests, scoringOrder } from './order.js';
import type { Run } from './run.js';
import { type Move, Trace } from './trace.js';

/** A record on its way to its run. */
export interface Routed {
  /** Its place in the request. */
  index: number;
  run: string;
  record: SpanRecord;
  /** The rest of the request shows that it is no step, so it gets no attributes. */
  silent: boolean;
  /** To be carried out first. */
  moves: readonly Move[];
}

/** The records of one request that share a trace, and what they have changed in it. */
interface Group {
  records: SpanRecord[];
  indexes: number[];
  trace: Trace | undefined;
  moves: readonly Move[];
  silent: Set<SpanRecord> | undefined;
}

const NO_MOVES: readonly Move[] = [];

/** Gives the records of a trace that runs hold, with the key of each run. */
export type Recall = (trace: string) => { run: string; records: SpanRecord[] }[];

/**
 * The first stage, keyed by trace: decides which run each span belongs to. What it knows of a trace is a cache over the
 * stored records, which it drops when all of the trace's runs have left memory.
 */
export class Resolver {
  private readonly traces = new Map<string, Trace>();

  constructor(private readonly recall: Recall = () => []) {}

  /** What it must hear from a holder of runs. `keyOf` gives the key that it routed a run's records to, if it did. */
  upkeep(keyOf = (run: Run): string | undefined => run.key): Pick<Observer, 'refused' | 'dropped'> {
    return {
      refused: ({ trace, span }) => {
        const spans = this.traces.get(trace)?.spans;
        if (spans?.delete(span) && spans.size === 0) this.traces.delete(trace);
      },
      dropped: (run, forgotten) => {
        const key = keyOf(run);
        if (key === undefined) return;
        for (const id of run.traces) {
          const trace = this.traces.get(id);
          if (!trace) continue;
          trace.users.delete(key);
          if (trace.users.size === 0) this.traces.delete(id);
          else if (forgotten) for (const { span } of run.recordsOf(id)) trace.spans.delete(span);
        }
      },
    };
  }

  /** Routes the records of one request, in scoring order. Those that bear on no run are left out. */
  resolve(records: readonly SpanRecord[]): Routed[] {
    const groups = new Map<string, Group>();
    const groupOf = records.map((record, index) => {
      let group = groups.get(record.trace);
      if (!group) {
        group = { records: [], indexes: [], trace: undefined, moves: NO_MOVES, silent: undefined };
        groups.set(record.trace, group);
      }
      group.records.push(record);
      group.indexes.push(index);
      return group;
    });
    const routed: Routed[] = [];
    const route = (indexes: readonly number[], own: readonly SpanRecord[]): void => {
      for (const place of scoringOrder(own)) {
        const index = indexes[place]!;
        const group = groupOf[index]!;
        const entry = group.trace!.spans.get(own[place]!.span);
        if (!entry) continue;
        const { run, record } = entry;
        group.trace!.users.add(run);
        routed.push({ index, run, record, silent: group.silent?.has(record) ?? false, moves: group.moves });
        group.moves = NO_MOVES;
      }
    };
    // Traces of conversations are ordered among each other. Any other goes by itself, which keeps its run in the CPU's cache.
    const together: number[] = [];
    for (const [id, group] of groups) {
      this.place(id, group);
      if (group.trace?.inConversation) for (const index of group.indexes) together.push(index);
      else if (group.trace) route(group.indexes, group.records);
    }
    if (together.length > 1) together.sort((a, b) => a - b);
    if (together.length > 0)
      route(
        together,
        together.map((index) => records[index]!),
      );
    return routed;
  }

  private place(id: string, group: Group): void {
    const { records } = group;
    const earlier = this.recalled(id);
    if (!earlier && records.every(({ kind }) => kind === 'wrapper')) return;
    const trace = earlier ?? this.begin(id);
    const before = trace.spans.size;
    group.trace = trace;
    group.moves = trace.add(records);
    // A duplicate counts as the record that we have of it.
    const allNew = trace.spans.size - before === records.length;
    const hidden = hiddenRequests(
      allNew ? records : [...new Set(records.flatMap(({ span }) => trace.spans.get(span)?.record ?? []))],
    );
    if (hidden.length > 0) group.silent = new Set(hidden);
  }

  private recalled(id: string): Trace | undefined {
    let trace = this.traces.get(id);
    if (trace) return trace;
    for (const { run, records } of this.recall(id)) {
      for (const record of records) {
        trace ??= this.begin(id);
        trace.remember(record, run);
        trace.users.add(run);
      }
    }
    return trace;
  }

  private begin(id: string): Trace {
    const trace = new Trace();
    this.traces.set(id, trace);
    return trace;
  }
}
