// Records as they were stored before they had tags: packed in journal 2, archive 2 and Kafka topics 1, and as JSON in
// journal 1 and archive 1.
import { blankRecord } from '../steps/fact-table.js';
import type { Fingerprint } from '../steps/hashing/fingerprint.js';
import type { Action, Answer, SpanRecord } from '../steps/record.js';
import { KINDS, type Unpacker } from './packing.js';

const HAS = { top: 8, failed: 16, blind: 32, result: 64, rare: 128, said: 256, heard: 512, results: 1024 } as const;
const ACTIONS = ['tool', 'command', 'reply', 'retrieval', 'handoff'] as const;
const WITH_CONTENT = 8;
const RENAMED = { said: 'reply', heard: 'prompt', blind: 'uncaptured', echo: 'redundant', inferred: 'failedByContent' };

export function fromJson(stored: object): SpanRecord {
  const fields = Object.entries(stored).filter(([, value]) => value !== false);
  const renamed = fields.map(([name, value]) => [RENAMED[name as keyof typeof RENAMED] ?? name, value]);
  return Object.assign(blankRecord(), Object.fromEntries(renamed));
}

/** `bits` has the record's kind, and a bit for each part that follows. */
export function readUntagged(from: Unpacker, bits: number): SpanRecord {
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
