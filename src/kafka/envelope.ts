import { InputError } from '../config/input-error.js';

/** A record's version is the first byte of its value. Those that hold a run log have 3 if it is sealed, and had 2 before. */
const VERSION = 3;

/** Leaves room under the least limit that our topics may have. */
export const PART_BYTES = 900_000;

/** A value of JSON and bytes: the version, the JSON's length in four bytes, the JSON, and the rest. */
export function envelope(head: unknown, ...rest: Buffer[]): Buffer {
  const json = JSON.stringify(head);
  const length = Buffer.byteLength(json);
  const value = Buffer.allocUnsafe(rest.reduce((sum, part) => sum + part.length, 5 + length));
  value[0] = 1;
  let at = value.writeUInt32BE(length, 1);
  at += value.write(json, at);
  for (const part of rest) at += part.copy(value, at);
  return value;
}

/** The same, for a value with a run log in it. A worker that cannot read the log then stops, and loses nothing. */
export const logEnvelope = (head: unknown, ...rest: Buffer[]): Buffer => envelope(head, ...rest).fill(VERSION, 0, 1);

/** Nothing, for a value that is not ours. One from a later release throws, since to skip it would lose it. */
export function openEnvelope<Head>(value: Buffer | null, topic: string): { head: Head; rest: Buffer } | undefined {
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
    throw new InputError(`the topic ${topic} has format version ${value[0]}; upgrade agent-fsm to read it`);
  return { head: head as Head, rest: value.subarray(end) };
}

/** The JSON of a value that has nothing else, unparsed. */
export const jsonIn = (value: Buffer, topic: string): string =>
  value[0]! > VERSION ? JSON.stringify(openEnvelope(value, topic)?.head ?? null) : value.toString('utf8', 5);

/** Bytes in parts that fit a record. There is always one. */
export const partsOf = (bytes: Buffer): Buffer[] =>
  Array.from({ length: Math.max(1, Math.ceil(bytes.length / PART_BYTES)) }, (_, i) =>
    bytes.subarray(i * PART_BYTES, (i + 1) * PART_BYTES),
  );
