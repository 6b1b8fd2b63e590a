import { MAX_PARTS, MAX_VALUE_DEPTH, tooDeep, tooMany } from './limits.js';
import type { Attributes, Value } from './span.js';
import { bytesTag, Fields, fixed64Tag, varintTag } from './wire.js';

const KEY = bytesTag(1);
const VALUE = bytesTag(2);
const ITEM = bytesTag(1);
export const ANY = {
  string: bytesTag(1),
  bool: varintTag(2),
  int: varintTag(3),
  double: fixed64Tag(4),
  array: bytesTag(5),
  map: bytesTag(6),
  bytes: bytesTag(7),
};

/** Counts the parts of one request, and refuses too many. */
export class PartCounter {
  private parts = 0;

  count(): void {
    if (++this.parts > MAX_PARTS) throw tooMany();
  }
}

// The same few keys come on every span, and comparing bytes is far cheaper than decoding them.
const knownKeys: string[] = new Array(4096).fill('');

function keyOf({ bytes, from, to }: Fields): string {
  let hash = 0;
  for (let i = from; i < to; i++) hash = (Math.imul(hash, 31) + bytes[i]!) | 0;
  const slot = (hash ^ (hash >>> 12)) & 4095;
  const known = knownKeys[slot]!;
  let same = known.length === to - from;
  for (let i = 0; same && i < known.length; i++) same = known.charCodeAt(i) === bytes[from + i];
  if (same) return known;
  const key = bytes.toString('utf8', from, to);
  if (key.length <= 256) knownKeys[slot] = key;
  return key;
}

/** Walks an AnyValue, so that a malformed one is refused now rather than met while scoring. */
function check(any: Fields, depth: number, parts: PartCounter): void {
  while (any.next()) {
    if (any.tag !== ANY.array && any.tag !== ANY.map) continue;
    if (depth >= MAX_VALUE_DEPTH) throw tooDeep();
    for (const item = any.enter(); item.next(); ) {
      if (item.tag !== ITEM) continue;
      parts.count();
      const inner = item.enter();
      if (any.tag === ANY.array) check(inner, depth + 1, parts);
      else while (inner.next()) if (inner.tag === VALUE) check(inner.enter(), depth + 1, parts);
    }
  }
}

function items(list: Fields): Fields[] {
  const found: Fields[] = [];
  while (list.next()) if (list.tag === ITEM) found.push(list.enter());
  return found;
}

function decodePair(pair: Fields): [string, Value] {
  const entry: [string, Value] = ['', null];
  while (pair.next()) {
    if (pair.tag === KEY) entry[0] = pair.text();
    else if (pair.tag === VALUE) entry[1] = decode(pair.enter());
  }
  return entry;
}

function decode(any: Fields): Value {
  let value: Value = null;
  while (any.next()) {
    if (any.tag === ANY.string || any.tag === ANY.bytes) value = any.text();
    else if (any.tag === ANY.bool) value = any.number !== 0;
    else if (any.tag === ANY.int) value = any.signed();
    else if (any.tag === ANY.double) value = any.bytes.readDoubleLE(any.from);
    else if (any.tag === ANY.array) value = items(any.enter()).map(decode);
    else if (any.tag === ANY.map) value = Object.fromEntries(items(any.enter()).map(decodePair));
  }
  return value;
}

/** Attributes left on the wire: a value is decoded only when asked for. */
export class ProtoAttributes implements Attributes {
  readonly keys: string[] = [];
  /** The start and end of each key's value. */
  private readonly bounds: number[] = [];

  constructor(private readonly bytes: Buffer) {}

  /** Takes in the KeyValue at `field`, and returns its key. */
  add(field: Fields, parts: PartCounter): string {
    parts.count();
    let key = '';
    let from = 0;
    let to = 0;
    for (const pair = field.enter(); pair.next(); ) {
      if (pair.tag === KEY) key = keyOf(pair);
      else if (pair.tag === VALUE) {
        ({ from, to } = pair);
        check(pair.enter(), 0, parts);
      }
    }
    this.keys.push(key);
    this.bounds.push(from, to);
    return key;
  }

  get(key: string): Value | undefined {
    const index = this.keys.lastIndexOf(key);
    return index < 0 ? undefined : this.at(index);
  }

  at(index: number): Value | undefined {
    return decode(new Fields(this.bytes, this.bounds[2 * index]!, this.bounds[2 * index + 1]!)) ?? undefined;
  }
}
