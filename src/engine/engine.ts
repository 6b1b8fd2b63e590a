import type { SpanRecord } from '../activity/record.js';
import { Recorder } from '../activity/recorder.js';
import type { Config } from '../config/schema.js';
import type { Models } from '../model/models.js';
import type { Addition, Additions, Span } from '../otlp/span.js';
import { type FirstChange, Runs } from './advance.js';
import { mirrorForLangfuse, toAdditions, type Verdict } from './attributes.js';
import type { Change, Observer } from './observer.js';
import { Resolver, type Routed } from './resolve.js';
import type { Run } from './run.js';

/** What to write on a record's span. A plain span with nothing to report is left as it came. */
export function additionsFor({ kind }: SpanRecord, verdict: Verdict, { mirror }: Config): Addition[] | undefined {
  const added = toAdditions(verdict);
  if (mirror === 'langfuse') added.push(...mirrorForLangfuse(verdict));
  return added.length > 0 || kind !== 'wrapper' ? added : undefined;
}

/** Does some work whose failure must cost no more than the scores of the spans that it was for. */
export function guarded<Result>(observer: Observer, work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    observer.failed?.(error);
    return undefined;
  }
}

/** The first stage, for the spans of one request. Each `index` is a span's place among them. */
export function route(spans: readonly Span[], recorder: Recorder, resolver: Resolver, observer: Observer): Routed[] {
  const records: SpanRecord[] = [];
  const places: number[] = [];
  for (let place = 0; place < spans.length; place++) {
    const record = guarded(observer, () => recorder.record(spans[place]!));
    if (!record) continue;
    records.push(record);
    places.push(place);
  }
  recorder.rest();
  const all = guarded(observer, () => resolver.resolve(records)) ?? [];
  for (const routed of all) routed.index = places[routed.index]!;
  return all;
}

/** The run with this conversation id, or else with spans of this trace. Of several, the last to see a span. */
export function findRun(runs: Runs, id: string): Run | undefined {
  const trace = id.toLowerCase();
  const named = runs.withId(id).filter(({ name }) => name.id === id);
  return (named.length > 0 ? named : runs.withId(trace).filter((run) => run.recordsOf(trace).length > 0))
    .filter((run) => run.cursors.size > 0)
    .sort((a, b) => b.lastSeen - a.lastSeen)[0];
}

/** Spans in, attributes out. It does no I/O and keeps no timer: every host passes the time in, in milliseconds. */
export class Engine {
  readonly runs: Runs;
  readonly recorder: Recorder;
  private readonly resolver: Resolver;

  constructor(
    private readonly config: Config,
    models?: Models,
    private readonly observer: Observer = {},
  ) {
    this.recorder = new Recorder(config);
    this.resolver = new Resolver((trace) =>
      this.runs.withId(trace).map((run) => ({ run: run.key, records: run.recordsOf(trace) })),
    );
    this.runs = new Runs(config, { ...observer, ...this.resolver.upkeep() });
    this.runs.models = models;
  }

  /** Scores the spans of one request. It does not throw: a span that cannot be scored gets nothing. */
  process(spans: readonly Span[], now: number): Additions {
    const { runs, observer } = this;
    const additions = new Array<Addition[] | undefined>(spans.length);
    guarded(observer, () => runs.expire(now));
    for (const { index, run, record, silent, moves } of route(spans, this.recorder, this.resolver, observer)) {
      guarded(observer, () => {
        for (const { from, to, records } of moves) runs.adopt(to, runs.release(from, records), now);
        additions[index] = additionsFor(record, runs.advance(run, record, silent, now), this.config);
      });
    }
    guarded(observer, () => runs.settle());
    return additions;
  }

  find(id: string): Run | undefined {
    return findRun(this.runs, id);
  }

  /** Rebuilds both stages from stored changes, before the first request. */
  restore(changes: Iterable<Change | FirstChange>, versionOf: (version: string) => Models | undefined): void {
    this.runs.restore(changes, versionOf);
  }
}
