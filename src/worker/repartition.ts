import type { Keyring } from '../config/keyring.js';
import type { Instruction } from '../engine/resolve/resolver.js';
import { logEnvelope, openEnvelope, partsOf } from '../kafka/envelope.js';
import type { ConsumerRecord } from '../kafka/read.js';
import type { ProducerRecord } from '../kafka/write.js';
import { readAnyLog } from '../migrations/untagged.js';
import { type Entry, missingKeys, writeLog } from '../runlog/lines.js';
import type { Note } from '../steps/notes/read.js';

/** What one partition sends another: instructions for one trace with their spans, or spans that are yet to be resolved. */
export interface RepartitionMessage {
  /** The time of the input record that it came of. */
  time: number;
  /** Messages of one trace keep their order. Those of different traces, at about the same time, go by `start`. */
  trace: string;
  start: number;
  instructions: Instruction[] | undefined;
  /** What log records say of the partition's spans. A message with these has nothing else. */
  notes?: Note[] | undefined;
  /** An export request, in protobuf. */
  spans: Buffer;
}

interface Head extends Omit<RepartitionMessage, 'spans' | 'instructions' | 'notes'> {
  /** The instructions, whose entries follow the head as one log. The rest of that log is notes. The key is stored. */
  errands: { kind: Instruction['kind']; run: string; count: number }[] | undefined;
  logBytes: number;
}

export function entriesIn(instruction: Instruction): Entry[] {
  if (instruction.kind === 'adopt') return instruction.entries;
  const records = instruction.kind === 'advance' ? [instruction.record] : instruction.records;
  return records.map((record) => ({ record, annotations: {} }));
}

function withEntries(head: Pick<Instruction, 'kind' | 'run'>, entries: Entry[]): Instruction {
  const records = entries.map(({ record }) => record);
  return { ...head, entries, records, record: records[0] } as Instruction;
}

/** A message may be larger than a record, so it goes in parts, under the key of the partition that sends it. */
export function encodeMessage(
  { spans, instructions, notes = [], ...rest }: RepartitionMessage,
  source: number,
  keyring: Keyring,
): Pick<ProducerRecord, 'key' | 'value'>[] {
  const entries = instructions?.map(entriesIn) ?? [];
  const log = Buffer.from(
    writeLog([...entries.flat(), ...notes.map((record) => ({ record, annotations: {} }))], keyring),
    'latin1',
  );
  const bare = { entries: undefined, records: undefined, record: undefined };
  const errands = instructions?.map((each, i) => ({ ...each, ...bare, count: entries[i]!.length }));
  const head: Head = { ...rest, errands, logBytes: log.length };
  return partsOf(logEnvelope(head, log, spans)).map((value, part, { length }) => ({
    key: `${source} ${part} ${length}`,
    value,
  }));
}

export interface AssembledMessage extends RepartitionMessage {
  /** The offsets of its first part and its last. */
  offset: number;
  lastOffset: number;
}

/** Puts messages together from their parts, between which those of other senders may come. */
export class MessageAssembler {
  private readonly begun = new Map<string, ConsumerRecord[]>();

  constructor(
    private readonly topic: string,
    private readonly keyring: Keyring,
    private readonly onUnreadable: (record: ConsumerRecord) => void,
    private readonly onLocked: (keys: Set<string>) => void,
  ) {}

  /** Where the oldest message that is not yet whole began. */
  get oldest(): number {
    return Math.min(...[...this.begun.values()].map((parts) => parts[0]!.offset));
  }

  take(record: ConsumerRecord): AssembledMessage | undefined {
    const [, source = '', part, count] = /^(\d+) (\d+) (\d+)$/.exec(String(record.key)) ?? [];
    if (!count || !record.value) return this.reject([record]);
    const parts = part === '0' ? [] : this.begun.get(source);
    // Reading went on from the middle of a message, which had been dealt with.
    if (!parts) return undefined;
    if (parts.push(record) < Number(count)) return void this.begun.set(source, parts);
    this.begun.delete(source);
    const whole = parts.length > 1 ? Buffer.concat(parts.map(({ value }) => value!)) : record.value;
    const { head, rest } = openEnvelope<Head>(whole, this.topic) ?? {};
    if (!head || !rest) return this.reject(parts);
    const log = rest.toString('latin1', 0, head.logBytes);
    const { lines, fault } = readAnyLog(log, this.keyring);
    if (fault) return this.reject(parts);
    const entries = lines as Entry[];
    if (entries.some(({ record }) => record.locked)) this.onLocked(missingKeys(log, this.keyring));
    const { time, trace, start, errands, logBytes } = head;
    const instructions = errands?.map(({ count, ...each }) => withEntries(each, entries.splice(0, count)));
    const spans = rest.subarray(logBytes);
    const notes = entries.length > 0 ? entries.map(({ record }) => record) : undefined;
    return { time, trace, start, instructions, notes, spans, offset: parts[0]!.offset, lastOffset: record.offset };
  }

  private reject(parts: ConsumerRecord[]): undefined {
    for (const part of parts) this.onUnreadable(part);
  }
}
