import type { Config } from '../config/schema.js';
import { groupBy } from '../ml/collections.js';
import type { Models } from '../model/models.js';
import type { Additions, LogEvent, Span } from '../otlp/span.js';
import { finish, type Work } from '../otlp/work.js';
import { type Annotations, mirrorForLangfuse, WIRE_KEYS } from '../signals/attributes.js';
import { type Note, readingNotes } from '../steps/notes/read.js';
import { type SpanRecord, weightOf } from '../steps/record.js';
import { Recorder } from '../steps/recorder.js';
import type { Change } from './change.js';
import { isWaitingKey, LogJoin } from './log-join.js';
import type { Observer } from './observer.js';
import { type Instruction, type Recall, Resolver } from './resolve/resolver.js';
import type { Run } from './runs/run.js';
import { Runs } from './runs/runs.js';
import { SLICE_WEIGHT, tracesInOrder } from './slices.js';

const READ_AT_ONCE = 32;
/** About 10,000 runs. The rest wait for the next call. */
const EXPIRY_ROUNDS = 40;

/**
 * Spans in, attributes out, in two stages: `resolve` is keyed by trace, and `advance` by run. It does no I/O and keeps
 * no timer: every host passes the time in, in milliseconds. None of its methods throws: a span that cannot be scored
 * gets nothing.
 */
export class Engine {
  readonly runs: Runs;
  readonly recorder: Recorder;
  readonly resolver: Resolver;
  readonly logs: LogJoin;
  /** All that holds runs which close with time. */
  protected readonly collections: Runs[];

  /** A host that does not hold every run of its traces gives its own `recall`. */
  constructor(
    private readonly config: Config,
    models?: Models,
    private readonly observer: Observer = {},
    recall: Recall = (trace) => this.runs.withId(trace).map((run) => ({ run: run.key, records: run.recordsOf(trace) })),
  ) {
    this.recorder = new Recorder(config);
    this.resolver = new Resolver(config, recall);
    this.runs = new Runs(config, observer);
    this.runs.models = models;
    this.logs = new LogJoin(config, observer, recall);
    this.collections = [this.runs, this.logs.waiting];
  }

  /** What a store must keep under a key: a run, or the notes that wait for a trace's spans. */
  stored(key: string): Run | undefined {
    return this.runs.all.get(key) ?? this.logs.waiting.all.get(key);
  }

  /** Whether anything is held of this trace, so that its top span would be of use. */
  follows(trace: string): boolean {
    return this.resolver.traces.has(trace) || this.collections.some((runs) => runs.withId(trace).length > 0);
  }

  /** Rebuilds the state from stored changes. `versionOf` finds the models that a run began with. */
  restore(changes: Iterable<Change>, versionOf: (version: string) => Models | undefined): void {
    const waiting: Change[] = [];
    function* ofRuns(): Generator<Change> {
      for (const change of changes) {
        if (isWaitingKey(change.run)) waiting.push(change);
        else yield change;
      }
    }
    this.runs.restore(ofRuns(), versionOf);
    this.logs.waiting.restore(waiting, versionOf);
  }

  /** Forgets all that is held of some runs, and gives them. What is kept for a trace is asked about too. */
  erase(isDeleted: (run: Run) => boolean): Run[] {
    const erased = this.collections.map((runs) => runs.erase(isDeleted));
    for (const id of erased.flat().flatMap(({ ids }) => ids)) {
      const cached = this.resolver.traces.get(id);
      if (cached) this.resolver.cached.evict(cached);
    }
    return erased[0]!;
  }

  /** Takes the events of one logs request. Those of spans that have come change their runs, and the rest wait. */
  *readingLogs(events: readonly LogEvent[], now: number): Work<void> {
    yield* this.expiring(now);
    const notes = yield* readingNotes(events, this.recorder);
    for (const [trace, own] of groupBy(notes, ({ trace }) => trace)) {
      this.advance(this.resolveNotes(trace, own, now), now);
      yield;
    }
  }

  /** The first stage, for the notes of one trace. */
  resolveNotes(trace: string, notes: readonly Note[], now: number): Instruction[] {
    const revisions = this.guarded(() => this.logs.take(trace, notes, now)) ?? [];
    // The resolver reads the trace back, as revised, when it next needs it.
    const cached = revisions.length > 0 && this.resolver.traces.get(trace);
    if (cached) this.resolver.cached.evict(cached);
    return revisions;
  }

  /** Scores the spans of one request. */
  process(spans: readonly Span[], now: number): Additions {
    return finish(this.processing(spans, now));
  }

  /** The same, yielding wherever the host may do other work. A large request is scored as several smaller ones. */
  *processing(spans: readonly Span[], now: number): Work<Additions> {
    yield* this.expiring(now);
    const scored: (Annotations | undefined)[] = [];
    let [places, records, weight] = [[] as number[], [] as SpanRecord[], 0];
    const read = (place: number): void => {
      const record = this.record(spans[place]!);
      if (!record) return;
      places.push(place);
      records.push(record);
      weight += weightOf(record);
    };
    const score = (): void => {
      const { spans: own } = this.advance(this.route(records, now), now);
      for (const [index, place] of places.entries()) scored[place] = own[index];
      [places, records, weight] = [[], [], 0];
    };
    for (let place = 0; place < spans.length && weight <= SLICE_WEIGHT; place++) {
      read(place);
      if (place % READ_AT_ONCE === READ_AT_ONCE - 1) yield;
    }
    if (weight > SLICE_WEIGHT) {
      [places, records, weight] = [[], [], 0];
      for (const trace of yield* tracesInOrder(spans)) {
        if (weight + trace.length > SLICE_WEIGHT / 8) score();
        for (const place of trace) {
          read(place);
          if (weight > SLICE_WEIGHT) score();
          yield;
        }
      }
    }
    score();
    return { keys: WIRE_KEYS, spans: scored };
  }

  /** The first stage: says what the spans of one request mean for which runs, in the order in which to do it. */
  resolve(spans: readonly Span[], now: number): Instruction[] {
    const records = spans.map((span) => this.record(span));
    return this.route(records, now);
  }

  /** The second stage. `forward` takes the instructions that are for another partition, and says whether it did. */
  advance(instructions: readonly Instruction[], now: number, forward?: (each: Instruction) => boolean): Additions {
    const { runs } = this;
    const spans: (Annotations | undefined)[] = [];
    const carryOut = (instruction: Instruction): void => {
      const { kind, run } = instruction;
      if (forward?.(instruction)) return;
      if (kind === 'advance') {
        const { record, silent, span, whole } = instruction;
        spans[span] = this.toWrite(record, runs.advance(run, record, silent, now, whole));
      } else if (kind === 'adopt') runs.adopt(run, instruction.entries, now);
      else if ('rescore' in instruction) runs.revise(run, instruction.records, now);
      else {
        const entries = runs.release(run, instruction.records);
        if (entries.length > 0) carryOut({ kind: 'adopt', run: instruction.to, entries });
      }
    };
    for (const instruction of instructions) this.guarded(() => carryOut(instruction));
    this.guarded(() => runs.settle());
    return { keys: WIRE_KEYS, spans };
  }

  /** Closes and forgets what is due. */
  expire(now: number): void {
    finish(this.expiring(now));
  }

  /** The same, yielding wherever the host may do other work. */
  *expiring(now: number): Work<void> {
    this.resolver.expire(now);
    for (const runs of this.collections)
      for (let round = 0; round < EXPIRY_ROUNDS && this.guarded(() => runs.expire(now)); round++) yield;
  }

  /** Does some work whose failure must cost no more than the scores of the spans that it was for. */
  guarded<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      this.observer.failed?.(error);
      return undefined;
    }
  }

  private record(span: Span): SpanRecord | undefined {
    return this.guarded(() => {
      const record = this.recorder.record(span);
      this.observer.read?.(span, record, this.recorder);
      return record;
    });
  }

  private route(records: readonly (SpanRecord | undefined)[], now: number): Instruction[] {
    this.recorder.endRequest();
    return this.guarded(() => this.logs.resolve(records, (joined) => this.resolver.resolve(joined, now))) ?? [];
  }

  /** A plain span with nothing to report is left as it came. */
  private toWrite({ kind }: SpanRecord, annotations: Annotations): Annotations | undefined {
    if (kind === 'wrapper' && Object.keys(annotations).length === 0) return undefined;
    return this.config.mirror === 'langfuse' ? mirrorForLangfuse(annotations) : annotations;
  }
}
