import type { Config } from '../config/schema.js';
import { groupBy } from '../ml/collections.js';
import { joinNotes, lastToEnd } from '../steps/notes/join.js';
import type { Note } from '../steps/notes/read.js';
import { isCall, type SpanRecord } from '../steps/record.js';
import type { Observer } from './observer.js';
import { Nesting } from './resolve/nesting.js';
import type { Instruction, Recall } from './resolve/resolver.js';
import type { Release } from './resolve/trace.js';
import { Runs } from './runs/runs.js';

/** Replaces records of a run with ones that have taken in late content, and scores them again. */
export type Revision = Release & { rescore: true };

/** A trace's notes wait under a key that parses as its run's, and are stored beside the runs. */
const keyOf = (trace: string): string => JSON.stringify(['', '', 'trace', trace, 'logs']);
export const isWaitingKey = (key: string): boolean => key.startsWith('["","","trace",') && key.endsWith('","logs"]');

/** Joins notes to spans, whichever comes first. It belongs to the first stage, and so is keyed by trace. */
export class LogJoin {
  /** The notes whose span has not come. As runs, they are packed, stored, capped and expired like any. */
  readonly waiting: Runs;

  constructor(
    config: Config,
    observer: Observer,
    private readonly recall: Recall,
  ) {
    const cap = config.limits.waiting_logs;
    const limits = { ...config.limits, runs: cap, spans: cap, awake_spans: Math.ceil(cap / 10) };
    this.waiting = new Runs(
      { ...config, limits, runs: { ...config.runs, keep_seconds: 0 } },
      {
        changed: observer.changed,
        closed: (run) => observer.unjoined?.(run.size),
        limited: () => observer.limited?.('waiting_logs'),
      },
    );
  }

  /** Resolves the records of one request, with the notes that have waited for them. */
  resolve(
    records: readonly (SpanRecord | undefined)[],
    route: (records: readonly (SpanRecord | undefined)[]) => Instruction[],
  ): Instruction[] {
    if (this.waiting.all.size === 0) return route(records);
    const awaited = records.filter((each): each is SpanRecord => Boolean(each && this.waiting.withId(each.trace)[0]));
    const traces = new Map<string, { notes: Note[]; joined: Map<string, SpanRecord>; used: Set<string> }>();
    for (const [trace, own] of groupBy(awaited, ({ trace }) => trace)) {
      const notes = this.notesOf(trace);
      const { joined } = joinNotes(
        own,
        notes,
        own.find(({ top }) => top),
      );
      traces.set(trace, { notes, joined, used: new Set() });
    }
    const instructions = route(records.map((each) => each && (traces.get(each.trace)?.joined.get(each.span) ?? each)));
    // A note goes on waiting if its span was not taken into a run, or if its key is missing.
    for (const each of instructions) {
      if (each.kind !== 'advance') continue;
      const used = traces.get(each.record.trace)?.used.add(each.record.span);
      for (const { id } of each.record.logged ?? []) used?.add(id);
    }
    for (const [trace, { notes, used }] of traces) {
      const done = notes.filter(({ span, parent, locked }) => !locked && (used.has(span) || used.has(parent)));
      if (done.length > 0) this.waiting.release(keyOf(trace), done);
    }
    this.waiting.settle();
    return instructions;
  }

  /** Takes notes of one trace, and says how they change the spans that have come. The rest wait. */
  take(trace: string, notes: readonly Note[], now: number): Revision[] {
    const stored = this.recall(trace);
    const records = stored.flatMap((each) => each.records);
    const held = this.waiting.all.get(keyOf(trace));
    const { joined, left } = joinNotes(
      records,
      notes.filter((note) => !held?.find(note)),
      lastToEnd(records),
    );
    this.waiting.keep(
      keyOf(trace),
      left.map((record) => ({ record, annotations: {} })),
      now,
    );
    this.waiting.settle();

    // Of nested spans for one call, content decides which counts.
    if ([...joined.values()].some(({ redundant }) => redundant)) {
      const nesting = new Nesting(() => {});
      for (const record of records.filter(isCall)) nesting.add(joined.get(record.span) ?? record);
      const bySpan = new Map([...records, ...joined.values()].map((record) => [record.span, record]));
      for (const change of nesting.settle([...joined.values()].filter(isCall)))
        joined.set(change.span, { ...bySpan.get(change.span)!, ...change });
    }
    return stored
      .map(({ run, records: own }): Revision => {
        const changed = own.flatMap(({ span }) => joined.get(span) ?? []);
        return { kind: 'release', run, to: run, records: changed, rescore: true };
      })
      .filter((revision) => revision.records.length > 0);
  }

  private notesOf(trace: string): Note[] {
    return this.waiting.all.get(keyOf(trace))?.records ?? [];
  }
}
