// A run's log: the one stored form of its spans. The journal, the Kafka changelog and the archive all hold it, so a
// change here needs a new version of each.
import type { Fingerprint } from '../activity/fingerprint.js';
import { type Action, type Answer, emptyRecord, type SpanRecord } from '../activity/record.js';
import type { Verdict } from './attributes.js';
import { Packer, type Plain, Unpacker, type Words } from './packing.js';

/** A record with the attributes that its span was given, which a duplicate gets again. */
export interface Entry {
  record: SpanRecord;
  verdict: Verdict;
}

/** An entry that joined the run, or the id of a record that left it. */
export type Line = Entry | string;

/** A line begins with its kind, as one of these indexes or LEFT, and then a bit for each part that it has. */
const KINDS = ['model', 'tool', 'agent', 'wrapper'] as const;
const LEFT = 4;
const HAS = { top: 8, failed: 16, blind: 32, result: 64, rare: 128, said: 256, heard: 512, results: 1024 } as const;
const ACTIONS = ['tool', 'command', 'reply', 'retrieval', 'handoff'] as const;
const WITH_CONTENT = 8;
const RANK_SHIFT = 4;

/** An attribute is stored as its place in this list, from 1, so a new one goes at the end. */
// biome-ignore format: a table
export const NAMES: readonly (keyof Verdict)[] = [
  'activity', 'step', 'cycle_rate', 'loop', 'surprise', 'cross_entropy',
  'unseen_transition', 'next_activity', 'next_set', 'model', 'tracer.step_risk', 'tracer.trajectory_risk',
  'risk', 'stall', 'regression', 'risk_level', 'alarm', 'reason',
  'alarm_raised', 'declared.state', 'declared.violation', 'declared.kind', 'declared.reason', 'run.steps',
  'run.cycle_rate', 'run.risk', 'run.tracer_risk', 'run.alarm', 'run.reason', 'run.fitness',
  'run.cross_entropy', 'run.violations',
];
const CODES = new Map<string, number>(NAMES.map((name, place) => [name, place + 1]));

const out = new Packer();

function writePrint({ size, hash, sketch }: Fingerprint): void {
  out.number(size);
  out.int32(hash);
  out.sketch(sketch);
}

const readPrint = (from: Unpacker): Fingerprint => ({ size: from.value(), hash: from.int32(), sketch: from.value() });

function writeAnswer(answer: Answer): void {
  writePrint(answer);
  out.value(answer.failed);
  out.value(answer.callId);
}

const readAnswer = (from: Unpacker): Answer => ({
  size: from.value(),
  hash: from.int32(),
  sketch: from.value(),
  failed: from.value(),
  callId: from.value(),
});

function writeAction({ symbol, rank, kind, tool, callId, content, target }: Action): void {
  out.count(ACTIONS.indexOf(kind) | (content ? WITH_CONTENT : 0) | (rank << RANK_SHIFT));
  out.word(symbol);
  out.value(tool);
  out.value(callId);
  if (!content) return;
  writePrint(content);
  out.value(target !== undefined);
  if (target !== undefined) out.int32(target);
}

function readAction(from: Unpacker): Action {
  const bits = from.count();
  return {
    symbol: from.value(),
    rank: bits >> RANK_SHIFT,
    kind: ACTIONS[bits & 7]!,
    tool: from.value(),
    callId: from.value(),
    content: bits & WITH_CONTENT ? readPrint(from) : undefined,
    target: bits & WITH_CONTENT && from.value() ? from.int32() : undefined,
  };
}

function writeList<Item>(items: readonly Item[], write: (item: Item) => void): void {
  out.count(items.length);
  for (const item of items) write(item);
}

function readList<Item>(from: Unpacker, read: (from: Unpacker) => Item): Item[] {
  const items: Item[] = [];
  for (let left = from.count(); left > 0; left--) items.push(read(from));
  return items;
}

/** What few spans have goes as JSON. */
function rareParts({ alias, scores, layer, echo, paused, inferred, uncertainty }: SpanRecord): string | undefined {
  const any = alias || scores || layer || echo || paused || inferred || uncertainty !== undefined;
  return any ? JSON.stringify({ alias, scores, layer, echo, paused, inferred, uncertainty }) : undefined;
}

function writeRecord(record: SpanRecord): void {
  const { result, said, heard, results } = record;
  const rare = rareParts(record);
  out.count(
    KINDS.indexOf(record.kind) |
      (record.top ? HAS.top : 0) |
      (record.failed ? HAS.failed : 0) |
      (record.blind ? HAS.blind : 0) |
      (result ? HAS.result : 0) |
      (rare ? HAS.rare : 0) |
      (said ? HAS.said : 0) |
      (heard ? HAS.heard : 0) |
      (results ? HAS.results : 0),
  );
  out.word(record.trace);
  out.once(record.span);
  out.word(record.parent);
  out.number(record.start);
  const duration = record.end - record.start;
  // An absurd end can be too far from its start to be told by the difference.
  if (record.start + duration === record.end) out.number(duration);
  else {
    out.value(undefined);
    out.number(record.end);
  }
  out.word(record.service);
  out.value(record.environment);
  out.value(record.agent);
  out.value(record.conversation);
  writeList(record.actions, writeAction);
  if (result) writePrint(result);
  if (rare) out.word(rare);
  if (said) writePrint(said);
  if (heard) writeAnswer(heard);
  if (results) writeList(results, writeAnswer);
  if (record.kind !== 'model') return;
  out.value(record.llm);
  out.value(record.inputTokens);
  out.value(record.outputTokens);
}

function readRecord(from: Unpacker, bits: number): SpanRecord {
  const record = emptyRecord(from.value(), from.value(), from.value(), KINDS[bits & 3]!);
  record.top = Boolean(bits & HAS.top);
  if (bits & HAS.failed) record.failed = true;
  if (bits & HAS.blind) record.blind = true;
  record.start = from.value();
  const duration = from.value<number | undefined>();
  record.end = duration === undefined ? from.value() : record.start + duration;
  record.service = from.value();
  record.environment = from.value();
  record.agent = from.value();
  record.conversation = from.value();
  record.actions = readList(from, readAction);
  if (bits & HAS.result) record.result = readPrint(from);
  if (bits & HAS.rare) Object.assign(record, JSON.parse(from.value()));
  if (bits & HAS.said) record.said = readPrint(from);
  if (bits & HAS.heard) record.heard = readAnswer(from);
  if (bits & HAS.results) record.results = readList(from, readAnswer);
  if (record.kind !== 'model') return record;
  record.llm = from.value();
  record.inputTokens = from.value();
  record.outputTokens = from.value();
  return record;
}

function writeVerdict(verdict: Verdict): void {
  for (const name in verdict) {
    const value = verdict[name as keyof Verdict];
    if (value === undefined) continue;
    out.count(CODES.get(name)!);
    out.value(value);
  }
  out.count(0);
}

function readVerdict(from: Unpacker): Verdict {
  const verdict: Record<string, Plain> = {};
  for (let code = from.count(); code > 0; code = from.count()) {
    if (code > NAMES.length) throw new RangeError('a stored run is damaged');
    verdict[NAMES[code - 1]!] = from.value();
  }
  return verdict;
}

/** The next piece of a log. `words` are those of the pieces before, and take in the new ones. */
export function writeLog(lines: readonly Line[], words: Words = new Map()): string {
  out.begin(words);
  for (const line of lines) {
    if (typeof line === 'string') {
      out.count(LEFT);
      out.word(line);
    } else {
      writeRecord(line.record);
      writeVerdict(line.verdict);
    }
  }
  return out.end();
}

/** The lines of a log, and its words. Damage ends it early, and is then the `fault`. */
export function readLog(log: string): { lines: Line[]; words: string[]; fault?: unknown } {
  const from = new Unpacker(log);
  const lines: Line[] = [];
  try {
    while (!from.done) {
      const bits = from.count();
      lines.push(bits === LEFT ? from.value<string>() : { record: readRecord(from, bits), verdict: readVerdict(from) });
    }
    return { lines, words: from.words };
  } catch (fault) {
    return { lines, words: from.words, fault };
  }
}
