import { InputError } from '../config/input-error.js';

/** The version of every record in a group's own topics. It is the first byte of the value. */
const VERSION = 1;

/** Leaves room under the least limit that our topics may have. */
export const PART_BYTES = 900_000;

export class LaterFormat extends InputError {}

/** A value of JSON and bytes: the version, the JSON's length in four bytes, the JSON, and the rest. */
export function stamp(head: unknown, ...rest: Buffer[]): Buffer {
  const json = JSON.stringify(head);
  const length = Buffer.byteLength(json);
  const value = Buffer.allocUnsafe(rest.reduce((sum, part) => sum + part.length, 5 + length));
  value[0] = VERSION;
  let at = value.writeUInt32BE(length, 1);
  at += value.write(json, at);
  for (const part of rest) at += part.copy(value, at);
  return value;
}

/** Nothing, for a value that is not ours. One from a later release throws, since to skip it would lose it. */
export function unstamp<Head>(value: Buffer | null, topic: string): { head: Head; rest: Buffer } | undefined {
  if (!value || value.length < 5) return undefined;
  const end = 5 + value.readUInt32BE(1);
  let head: unknown;
  try {
    head = end <= value.length && JSON.parse(value.toString('utf8', 5, end));
  } catch {
    return undefined;
  }
  if (!head) return undefined;
  if (value[0]! > VERSION)
    throw new LaterFormat(`the topic ${topic} has format version ${value[0]}; upgrade agent-fsm to read it`);
  return { head: head as Head, rest: value.subarray(end) };
}

/** Bytes in parts that fit a record. There is always one. */
export const partsOf = (bytes: Buffer): Buffer[] =>
  Array.from({ length: Math.max(1, Math.ceil(bytes.length / PART_BYTES)) }, (_, i) =>
    bytes.subarray(i * PART_BYTES, (i + 1) * PART_BYTES),
  );
