import type { Config } from '../config/schema.js';
import type { Change } from '../engine/change.js';
import { Engine } from '../engine/engine.js';
import type { Observer } from '../engine/observer.js';
import type { Instruction } from '../engine/resolve/resolver.js';
import { Runs } from '../engine/runs/runs.js';
import { partitionOf } from '../kafka/partitioner.js';
import { groupBy } from '../ml/collections.js';
import { type ProtoSpan, scanSpans } from '../otlp/proto-scan.js';
import { selectSpans } from '../otlp/proto-select.js';
import { splice } from '../otlp/proto-splice.js';
import type { Additions } from '../otlp/span.js';
import { parseRunKey } from '../runlog/run-key.js';
import type { Note } from '../steps/notes/read.js';
import type { Store } from './changelog.js';
import { entriesIn, type RepartitionMessage } from './repartition.js';

/** Where a partition's work goes. */
export interface Downstream {
  changed(store: Store, change: Change): void;
  forward(partition: number, message: RepartitionMessage): void;
  scored(request: Buffer, spans: number, trace: string): void;
}

/** Spans on the wire, and the time of the input record that they came in. */
export interface TimedRequest {
  bytes: Buffer;
  spans: readonly ProtoSpan[];
  time: number;
}

/** Records that went to a conversation are remembered under a key that parses as their trace's, and names that run. */
const sentKey = (trace: string, run: string): string => JSON.stringify(['', '', 'trace', trace, run]);
const runOfSent = (key: string): string => (JSON.parse(key) as string[])[4]!;
const isTrace = (run: string): boolean => parseRunKey(run).unit === 'trace';
const isSent = (key: string): boolean => runOfSent(key) !== undefined;

/** A look-up goes to the partition of its id, so the partition of a sub-agent's id is told which run has its spans. */
function pointersFor(instructions: readonly Instruction[]): Instruction[] {
  const pointers = new Map<string, Instruction>();
  for (const instruction of instructions) {
    for (const { record } of entriesIn(instruction)) {
      if (!record.subagent || record.subagent === record.trace) continue;
      const run = sentKey(record.subagent, instruction.kind === 'release' ? instruction.to : instruction.run);
      const entry = { record: { ...record, trace: record.subagent }, annotations: {} };
      pointers.set(run, { kind: 'adopt', run, entries: [entry] });
    }
  }
  return [...pointers.values()];
}

/**
 * The engine of one partition: it resolves the traces whose id belongs to it, and advances the runs whose id does. A run
 * of one trace therefore never leaves. A conversation's spans always go through the repartition topic, even to this same
 * partition, since that is where they are put in order.
 */
export class PartitionEngine extends Engine {
  /** The records of this partition's traces that have gone to a conversation. */
  readonly sent: Runs;

  constructor(
    config: Config,
    private readonly partition: number,
    private readonly partitions: number,
    observer: Observer,
    private readonly downstream: Downstream,
  ) {
    super(config, undefined, { ...observer, changed: (change) => downstream.changed('runs', change) }, (trace) => [
      ...this.runs.withId(trace).flatMap((run) => (isTrace(run.key) ? { run: run.key, records: run.records } : [])),
      ...this.sent.withId(trace).map((run) => ({ run: runOfSent(run.key), records: run.records })),
    ]);
    this.sent = new Runs(config, { changed: (change) => downstream.changed('sent', change) });
    this.collections.push(this.sent);
  }

  /** The partitions of a worker divide its memory among them. */
  shareWith(partitions: number): void {
    for (const set of [this.runs.awake, this.sent.awake, this.logs.waiting.awake, this.resolver.cached])
      set.share = 1 / partitions;
  }

  /** The id of the run that the latest spans of a trace or a sub-agent went to. */
  conversationOf(trace: string): string | undefined {
    const latest = this.sent.withId(trace).toSorted((a, b) => b.lastSeen - a.lastSeen)[0];
    return latest && parseRunKey(runOfSent(latest.key)).id;
  }

  /** Takes spans whose traces belong here. */
  takeSpans(request: TimedRequest): void {
    this.dispatch(this.resolve(request.spans, request.time), request);
  }

  /** Takes notes whose traces belong here. */
  takeNotes(notes: readonly Note[], now: number): void {
    for (const [trace, own] of groupBy(notes, ({ trace }) => trace)) {
      // A revision must not overtake the records that it revises.
      const time = Math.max(now, ...this.sent.withId(trace).map(({ lastSeen }) => lastSeen));
      this.dispatch(this.resolveNotes(trace, own, time), { bytes: Buffer.alloc(0), spans: [], time });
    }
  }

  /** Takes a message whose turn has come. */
  takeMessage({ instructions, spans: bytes, time }: RepartitionMessage): void {
    const request = { bytes, spans: scanSpans(bytes), time };
    if (instructions) this.advanceOrForward(instructions, request, true);
    else this.takeSpans(request);
  }

  private dispatch(instructions: readonly Instruction[], request: TimedRequest): void {
    this.guarded(() => {
      for (const instruction of instructions) this.noteSent(instruction, request.time);
      this.sent.settle();
    });
    this.advanceOrForward([...instructions, ...pointersFor(instructions)], request, false);
  }

  private noteSent(instruction: Instruction, time: number): void {
    const { kind, run } = instruction;
    const [entries, to] = [entriesIn(instruction), kind === 'release' ? instruction.to : run];
    const { trace } = entries[0]!.record;
    if (kind === 'release' && !isTrace(run)) this.sent.release(sentKey(trace, run), instruction.records);
    if (!isTrace(to)) this.sent.keep(sentKey(trace, to), entries, time);
  }

  /** Carries out what can be done here, and sends the other instructions on with their spans. */
  private advanceOrForward(all: readonly Instruction[], request: TimedRequest, inOrder: boolean): void {
    const away = new Map<string, { partition: number; trace: string; start: number; instructions: Instruction[] }>();
    /** What is meant for a run must not overtake the records that are on their way to it. */
    const detours = new Map<string, number>();
    const additions = this.advance(all, request.time, (instruction) => {
      const { kind, run } = instruction;
      const { unit, id } = parseRunKey(run);
      const partition = detours.get(run) ?? partitionOf(id, this.partitions);
      if (kind === 'adopt' && partition === this.partition && isSent(run)) {
        this.sent.keep(run, instruction.entries, request.time);
        this.sent.settle();
        return true;
      }
      if (!detours.has(run) && partition === this.partition && (unit === 'trace' || inOrder)) return false;
      const { trace, start } = entriesIn(instruction)[0]!.record;
      const group = away.get(`${partition} ${trace}`) ?? { partition, trace, start, instructions: [] };
      away.set(`${partition} ${trace}`, group);
      group.start = Math.min(group.start, start);
      group.instructions.push(instruction);
      if (kind === 'release' && !inOrder && instruction.to !== run) detours.set(instruction.to, partition);
      return true;
    });

    const gone = new Set<number>();
    for (const { partition, trace, start, instructions } of away.values()) {
      const advances = instructions.filter((each) => each.kind === 'advance').sort((a, b) => a.span - b.span);
      const own = advances.map(({ span }) => request.spans[span]!);
      for (const [place, advance] of advances.entries()) {
        gone.add(advance.span);
        advance.span = place;
      }
      const spans = own.length === request.spans.length ? request.bytes : selectSpans(request.bytes, own);
      this.downstream.forward(partition, { time: request.time, trace, start, instructions, spans });
    }
    this.finish(request, additions, gone);
  }

  private finish({ bytes, spans }: TimedRequest, additions: Additions, gone: ReadonlySet<number>): void {
    const stays = (_: unknown, place: number): boolean => !gone.has(place);
    const rest = spans.filter(stays);
    if (rest.length === 0) return;
    const own = gone.size > 0 ? selectSpans(bytes, rest) : bytes;
    const left = { ...additions, spans: [...additions.spans].filter(stays) };
    this.downstream.scored(splice(own, gone.size > 0 ? scanSpans(own) : spans, left), rest.length, rest[0]!.traceId);
  }
}
