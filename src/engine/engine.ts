import type { SpanRecord } from '../activity/record.js';
import { Recorder } from '../activity/recorder.js';
import type { Config } from '../config/schema.js';
import type { Models } from '../model/models.js';
import type { Addition, Additions, Span } from '../otlp/span.js';
import { Runs } from './advance.js';
import { toAdditions } from './attributes.js';
import type { Change, Observer } from './observer.js';
import { Resolver } from './resolve.js';
import type { Run } from './run.js';

/** Spans in, attributes out. It does no I/O and keeps no timer: every host passes the time in, in milliseconds. */
export class Engine {
  readonly runs: Runs;
  readonly recorder: Recorder;
  private readonly resolver = new Resolver();

  constructor(
    config: Config,
    models?: Models,
    private readonly observer: Observer = {},
  ) {
    this.recorder = new Recorder(config);
    this.runs = new Runs(config, { ...observer, forgot: (record) => this.resolver.forget(record) });
    this.runs.models = models;
  }

  /** Scores the spans of one request. It does not throw: a span that cannot be scored gets nothing. */
  process(spans: readonly Span[], now: number): Additions {
    const additions = new Array<Addition[] | undefined>(spans.length);
    const records: SpanRecord[] = [];
    const places: number[] = [];
    spans.forEach((span, place) => {
      const record = this.guarded(() => this.recorder.record(span));
      if (!record) return;
      records.push(record);
      places.push(place);
    });
    this.guarded(() => this.runs.expire(now));
    for (const routed of this.guarded(() => this.resolver.resolve(records)) ?? []) {
      this.guarded(() => {
        for (const move of routed.moves) this.runs.move(move, now);
        const added = toAdditions(this.runs.advance(routed, now));
        if (added.length > 0 || routed.record.kind !== 'wrapper') additions[places[routed.index]!] = added;
      });
    }
    this.guarded(() => this.runs.trim());
    return additions;
  }

  /** The run with this conversation or trace id. Of several, the last to see a span. */
  find(id: string): Run | undefined {
    const named =
      this.runs.byId.get(id) ?? this.resolver.runsOf(id.toLowerCase()).flatMap((key) => this.runs.all.get(key) ?? []);
    return [...named].filter((run) => run.cursors.size > 0).sort((a, b) => b.lastSeen - a.lastSeen)[0];
  }

  /** Rebuilds both stages from stored changes, before the first request. */
  restore(changes: Iterable<Change>, versionOf: (version: string) => Models | undefined): void {
    this.runs.restore(changes, versionOf);
    for (const run of this.runs.all.values()) {
      for (const { record } of run.entries.values()) this.resolver.restore(record, run.key);
    }
  }

  private guarded<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      this.observer.failed?.(error);
      return undefined;
    }
  }
}
