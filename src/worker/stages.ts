import { Recorder } from '../activity/recorder.js';
import type { Config } from '../config/schema.js';
import { Runs } from '../engine/advance.js';
import { additionsFor, guarded, route } from '../engine/engine.js';
import type { Change, Observer } from '../engine/observer.js';
import { Resolver, type Routed } from '../engine/resolve.js';
import { parseRunKey } from '../engine/run-key.js';
import { partitionOf } from '../kafka/partitioner.js';
import { type ProtoSpan, scanSpans } from '../otlp/proto-scan.js';
import { selectSpans } from '../otlp/proto-select.js';
import { splice } from '../otlp/proto-splice.js';
import type { Addition } from '../otlp/span.js';
import type { Store } from './changelog.js';
import type { Errand, Parcel } from './parcel.js';

/** Where the stages' work goes. */
export interface Outlets {
  changed(store: Store, change: Change): void;
  hand(partition: number, parcel: Parcel): void;
  scored(request: Buffer, spans: number, trace: string): void;
}

/** Spans on the wire, and the time of the input record that they came in. */
export interface Load {
  bytes: Buffer;
  spans: readonly ProtoSpan[];
  time: number;
}

/** Records that went to a conversation are remembered under a key that parses as their trace's, and names that run. */
const sentKey = (trace: string, run: string): string => JSON.stringify(['', '', 'trace', trace, run]);
const runOfSent = (key: string): string => (JSON.parse(key) as string[])[4]!;
const isTrace = (run: string): boolean => parseRunKey(run).unit === 'trace';

/**
 * One partition's part of the engine: it resolves the traces whose id belongs to it, and advances the runs whose id does.
 * A run of one trace therefore never leaves. A conversation's spans always go through the repartition topic, even to
 * this same partition, since that is where they are put in order.
 */
export class Stages {
  readonly recorder: Recorder;
  readonly runs: Runs;
  readonly sent: Runs;
  private readonly resolver: Resolver;

  constructor(
    private readonly config: Config,
    private readonly partition: number,
    private readonly partitions: number,
    private readonly observer: Observer,
    private readonly outlets: Outlets,
  ) {
    this.recorder = new Recorder(config);
    this.resolver = new Resolver((trace) => [
      ...this.runs
        .withId(trace)
        .flatMap((run) => (run.name.unit === 'trace' ? { run: run.key, records: run.recordsOf(trace) } : [])),
      ...this.sent.withId(trace).map((run) => ({ run: runOfSent(run.key), records: run.records })),
    ]);
    this.runs = new Runs(config, {
      ...observer,
      ...this.resolver.upkeep(({ name, key }) => (name.unit === 'trace' ? key : undefined)),
      changed: (change) => outlets.changed('runs', change),
    });
    this.sent = new Runs(config, {
      ...this.resolver.upkeep(({ key }) => runOfSent(key)),
      changed: (change) => outlets.changed('sent', change),
    });
  }

  /** The partitions of a worker divide its memory among them. */
  shareWith(partitions: number): void {
    this.runs.share = this.sent.share = 1 / partitions;
  }

  /** The conversation that a trace's latest spans went to. */
  conversationOf(trace: string): string | undefined {
    const latest = this.sent.withId(trace).toSorted((a, b) => b.lastSeen - a.lastSeen)[0];
    return latest && parseRunKey(runOfSent(latest.key)).id;
  }

  /** The first stage, for spans whose traces belong here. */
  resolve(load: Load): void {
    const routed = route(load.spans, this.recorder, this.resolver, this.observer);
    this.run(
      routed.flatMap((each) => this.errandsFor(each, load.time)),
      load,
      false,
    );
  }

  /** Takes a parcel whose turn has come. */
  open({ errands, spans: bytes }: Parcel, time: number): void {
    const load = { bytes, spans: scanSpans(bytes), time };
    if (errands) this.run(errands, load, true);
    else this.resolve(load);
  }

  expire(time: number): void {
    guarded(this.observer, () => {
      this.runs.expire(time);
      this.sent.expire(time);
    });
  }

  private errandsFor({ index, run, record, silent, moves }: Routed, time: number): Errand[] {
    const errands = moves.map(({ from, to, records }): Errand => {
      if (!isTrace(from)) this.sent.release(sentKey(record.trace, from), records);
      return { kind: 'release', run: from, to, entries: records.map((each) => ({ record: each, verdict: {} })) };
    });
    errands.push({ kind: 'advance', run, silent, span: index, entries: [{ record, verdict: {} }] });
    for (const { run, to = run, entries } of errands)
      if (!isTrace(to)) this.sent.keep(sentKey(record.trace, to), entries, time);
    return errands;
  }

  /** Does the errands that can be done here, and hands on the others with their spans. The remaining spans are done. */
  private run(errands: Errand[], load: Load, merged: boolean): void {
    const { runs } = this;
    const additions = new Array<Addition[] | undefined>(load.spans.length);
    const handed = new Map<string, { partition: number; trace: string; errands: Errand[] }>();
    /** What is meant for a run must not overtake the records that are on their way to it. */
    const detours = new Map<string, number>();
    const work = (errand: Errand): void => {
      const { kind, run, to, entries } = errand;
      const { record } = entries[0]!;
      const { unit, id } = parseRunKey(run);
      const home = partitionOf(id, this.partitions);
      const detour = detours.get(run);
      if (detour !== undefined || home !== this.partition || (unit !== 'trace' && !merged)) {
        const partition = detour ?? home;
        const key = `${partition} ${record.trace}`;
        if (!handed.get(key)?.errands.push(errand))
          handed.set(key, { partition, trace: record.trace, errands: [errand] });
        if (to && !merged && to !== run) detours.set(to, partition);
      } else if (kind === 'advance')
        additions[errand.span!] = additionsFor(
          record,
          runs.advance(run, record, Boolean(errand.silent), load.time),
          this.config,
        );
      else if (kind === 'adopt') runs.adopt(run, entries, load.time);
      else {
        const released = runs.release(
          run,
          entries.map((entry) => entry.record),
        );
        if (released.length > 0) work({ kind: 'adopt', run: to!, entries: released });
      }
    };
    for (const errand of errands) guarded(this.observer, () => work(errand));

    const gone = new Set<number>();
    for (const { partition, trace, errands: own } of handed.values()) {
      const places = own.flatMap(({ span }) => span ?? []).sort((a, b) => a - b);
      const renumbered = new Map(places.map((place, index) => [place, index]));
      for (const place of places) gone.add(place);
      this.outlets.hand(partition, {
        time: load.time,
        trace,
        start: own.reduce((first, { entries }) => Math.min(first, entries[0]!.record.start), Number.MAX_VALUE),
        errands: own.map((errand) => ({ ...errand, span: renumbered.get(errand.span!) })),
        spans:
          places.length === load.spans.length
            ? load.bytes
            : selectSpans(
                load.bytes,
                places.map((place) => load.spans[place]!),
              ),
      });
    }
    guarded(this.observer, () => {
      runs.settle();
      this.sent.settle();
    });
    this.finish(load, additions, gone);
  }

  private finish({ bytes, spans }: Load, additions: (Addition[] | undefined)[], gone: ReadonlySet<number>): void {
    const stays = (_: unknown, place: number): boolean => !gone.has(place);
    const rest = spans.filter(stays);
    if (rest.length === 0) return;
    const own = gone.size > 0 ? selectSpans(bytes, rest) : bytes;
    const request =
      gone.size > 0 ? splice(own, scanSpans(own), [...additions].filter(stays)) : splice(bytes, spans, additions);
    this.outlets.scored(request, rest.length, rest[0]!.traceId);
  }
}
