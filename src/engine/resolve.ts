import type { SpanRecord } from '../activity/record.js';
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

/** The first stage, keyed by trace: decides which run each span belongs to. It never reads a run. */
export class Resolver {
  private readonly traces = new Map<string, Trace>();

  /** Routes the records of one request, in scoring order. Those that bear on no run are left out. */
  resolve(records: readonly SpanRecord[]): Routed[] {
    const groups = new Map<string, SpanRecord[]>();
    for (const record of records) if (!groups.get(record.trace)?.push(record)) groups.set(record.trace, [record]);
    const moves = new Map<string, Move[]>();
    const silent = new Set<SpanRecord>();
    for (const [id, group] of groups) {
      if (!this.traces.has(id) && group.every(({ kind }) => kind === 'wrapper')) continue;
      const trace = this.open(id);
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

  /** The runs that a trace's spans are in, that of the latest span first. */
  runsOf(trace: string): string[] {
    return [...new Set([...(this.traces.get(trace)?.spans.values() ?? [])].reverse().map(({ run }) => run))];
  }

  restore(record: SpanRecord, run: string): void {
    this.open(record.trace).remember(record, run);
  }

  forget({ trace, span }: SpanRecord): void {
    const spans = this.traces.get(trace)?.spans;
    if (spans?.delete(span) && spans.size === 0) this.traces.delete(trace);
  }

  private open(id: string): Trace {
    const trace = this.traces.get(id) ?? new Trace();
    this.traces.set(id, trace);
    return trace;
  }
}
