// Records as they were stored before they had tags: packed in journal 2, archive 2 and Kafka topics 1, and as JSON in
// journal 1 and archive 1.
import type { Keyring } from '../config/keyring.js';
import type { Change } from '../engine/change.js';
import { type Entry, isKnownLine, type Line, readAnnotations, readLog, writeLog } from '../runlog/lines.js';
import { KINDS, type Unpacker } from '../runlog/packing.js';
import type { Annotations } from '../signals/attributes.js';
import { blankRecord } from '../steps/fact-table.js';
import type { Fingerprint } from '../steps/hashing/fingerprint.js';
import type { Action, Answer, SpanRecord } from '../steps/record.js';

/** The first number of a line that takes a record out of its run. Any other begins a record. */
const LEFT = 4;
/** Values had only eight types, so small integers and words began here. */
const FIRST_NUMBER = 8;
const HAS = { top: 8, failed: 16, blind: 32, result: 64, rare: 128, said: 256, heard: 512, results: 1024 } as const;
const ACTIONS = ['tool', 'command', 'reply', 'retrieval', 'handoff'] as const;
const WITH_CONTENT = 8;
const RENAMED = { said: 'reply', heard: 'prompt', blind: 'uncaptured', echo: 'redundant', inferred: 'failedByContent' };

export function fromJson(stored: object): SpanRecord {
  const fields = Object.entries(stored).filter(([, value]) => value !== false);
  const renamed = fields.map(([name, value]) => [RENAMED[name as keyof typeof RENAMED] ?? name, value]);
  return Object.assign(blankRecord(), Object.fromEntries(renamed));
}

/** Before there were findings, a span only said that it was part of a loop. */
export function entryOf(record: SpanRecord, annotations: Annotations): Entry {
  if (!annotations.loop || annotations.told) return { record, annotations };
  const told = [{ name: 'loop', reason: annotations.reason!, at: record.start }];
  return { record, annotations: { ...annotations, told } };
}

/** `bits` has the record's kind, and a bit for each part that follows. */
function readRecord(from: Unpacker, bits: number): SpanRecord {
  const print = (): Fingerprint => ({ size: from.value(), hash: from.int32(), sketch: from.value() });
  const answer = (): Answer => ({ ...print(), failed: from.value(), callId: from.value() });
  const action = (own = from.count()): Action => ({
    symbol: from.value(),
    rank: own >> 4,
    kind: ACTIONS[own & 7]!,
    tool: from.value(),
    callId: from.value(),
    content: own & WITH_CONTENT ? print() : undefined,
    target: own & WITH_CONTENT && from.value() ? from.int32() : undefined,
  });
  const kind = KINDS[bits & 3]!;
  return fromJson({
    ...{ trace: from.value(), span: from.value(), parent: from.value(), kind, top: Boolean(bits & HAS.top) },
    ...from.interval({ start: 0, end: 0 }),
    ...{ service: from.value(), environment: from.value(), agent: from.value(), conversation: from.value() },
    ...{ failed: Boolean(bits & HAS.failed), blind: Boolean(bits & HAS.blind), actions: from.list(action) },
    ...(bits & HAS.result && { result: print() }),
    ...(bits & HAS.rare && JSON.parse(from.value())),
    ...(bits & HAS.said && { said: print() }),
    ...(bits & HAS.heard && { heard: answer() }),
    ...(bits & HAS.results && { results: from.list(answer) }),
    ...(kind === 'model' && { llm: from.value(), inputTokens: from.value(), outputTokens: from.value() }),
  });
}

function readLine(from: Unpacker, first: number): Line {
  const { firstNumber } = from;
  from.firstNumber = FIRST_NUMBER;
  const line = first === LEFT ? from.value<string>() : entryOf(readRecord(from, first), readAnnotations(from));
  from.firstNumber = firstNumber;
  return line;
}

/** Like `readLog`, for a log that may be untagged. A later release may have gone on with it in tagged lines. */
export const readAnyLog = (log: string, keyring?: Keyring): ReturnType<typeof readLog> =>
  readLog(log, keyring, readLine);

export const isUntagged = (log: string): boolean => log !== '' && !isKnownLine(log.charCodeAt(0));

/** A run's changes as one. As in `Run.load`, a piece that does not follow on gives only its times. */
function joined(earlier: Change, next: Change): Change {
  const { since, at, closed, from, log, traces = [] } = next;
  if (from !== earlier.log.length) return { ...earlier, since, at, closed };
  const whole = { from: 0, log: earlier.log + log, traces: [...(earlier.traces ?? []), ...traces] };
  return { ...next, ...whole, model: earlier.model };
}

/**
 * Stored changes, with one in today's form in place of those of each untagged log. That log is not sealed, so it is
 * stored whole when it next changes, and nothing is appended to the old pieces.
 */
export function* migrateChanges(changes: Iterable<Change>): Generator<Change> {
  const untagged = new Map<string, Change>();
  for (const change of changes) {
    if (change.from === 0) untagged.delete(change.run);
    const earlier = untagged.get(change.run);
    if (earlier) untagged.set(change.run, joined(earlier, change));
    else if (change.from === 0 && isUntagged(change.log)) untagged.set(change.run, change);
    else yield change;
  }
  for (const change of untagged.values()) yield { ...change, log: writeLog(readAnyLog(change.log).lines) };
}
