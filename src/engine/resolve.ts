import type { SpanRecord } from '../activity/record.js';
import type { Observer } from './observer.js';
import { hiddenRequests, scoringOrder } from './order.js';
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
  moves: Move[];
}

/** Gives the records of a trace that runs hold, with the key of each run. */
export type Recall = (trace: string) => { run: string; records: SpanRecord[] }[];

/**
 * The first stage, keyed by trace: decides which run each span belongs to. What it knows of a trace is a cache over the
 * stored records, which it drops when they leave memory.
 */
export class Resolver {
  private readonly traces = new Map<string, Trace>();

  /** What it must hear from whatever holds the records. */
  readonly upkeep: Required<Pick<Observer, 'refused' | 'dropped'>> = {
    refused: ({ trace, span }) => {
      const spans = this.traces.get(trace)?.spans;
      if (spans?.delete(span) && spans.size === 0) this.traces.delete(trace);
    },
    dropped: ({ traces }) => {
      for (const trace of traces) this.traces.delete(trace);
    },
  };

  constructor(private readonly recall: Recall = () => []) {}

  /** Routes the records of one request, in scoring order. Those that bear on no run are left out. */
  resolve(records: readonly SpanRecord[]): Routed[] {
    const groups = new Map<string, SpanRecord[]>();
    for (const record of records) if (!groups.get(record.trace)?.push(record)) groups.set(record.trace, [record]);
    const moves = new Map<string, Move[]>();
    const silent = new Set<SpanRecord>();
    for (const [id, group] of groups) {
      const earlier = this.recalled(id);
      if (!earlier && group.every(({ kind }) => kind === 'wrapper')) continue;
      const trace = earlier ?? this.begin(id);
      moves.set(id, trace.add(group));
      const known = new Set(group.flatMap(({ span }) => trace.spans.get(span)?.record ?? []));
      for (const record of hiddenRequests([...known])) silent.add(record);
    }
    return scoringOrder(records).flatMap((index) => {
      const { trace, span } = records[index]!;
      const entry = this.traces.get(trace)?.spans.get(span);
      if (!entry) return [];
      const { run, record } = entry;
      return [{ index, run, record, silent: silent.has(record), moves: moves.get(trace)!.splice(0) }];
    });
  }

  private recalled(id: string): Trace | undefined {
    let trace = this.traces.get(id);
    if (trace) return trace;
    for (const { run, records } of this.recall(id)) {
      for (const record of records) {
        trace ??= this.begin(id);
        trace.remember(record, run);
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
