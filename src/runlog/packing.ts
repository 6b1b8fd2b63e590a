// Values as a few bytes each. A value begins with a varint: one of these types, a small integer, or a word seen before.
// biome-ignore format: a table
const TYPE = { none: 0, false: 1, true: 2, double: 3, text: 4, hex: 5, sixBits: 6, once: 7, int32: 8, list: 9, object: 10 };
/** Where the small integers and words begin. */
const FIRST_NUMBER = 16;
/** The characters of a sketch are the 64 from this one on. */
const ZERO = 48;

const FINGERPRINT = ['size', 'hash', 'sketch', 'words'];
const ANSWER = [...FINGERPRINT, 'failed', 'callId', 'cause', 'stable', 'ids', 'denies', 'failsFor'];
/** The keys of the commonest objects, by their number. Any other object has its keys spelt out. */
const SHAPES: Record<number, string[]> = {
  4: FINGERPRINT,
  9: ['symbol', 'rank', 'kind', 'tool', 'callId', 'content', 'target', 'ids', 'effect'],
  11: ANSWER,
  15: [...ANSWER, 'gist', 'figures', 'scheduled', 'continues'],
};

/** A record's kind is stored as its place in this list. */
export const KINDS = ['model', 'tool', 'agent', 'wrapper'] as const;

/** The words that a log has spelt out, by their place in it. Later they take a byte or two. */
export type Words = Map<string, number>;

/** A packed string in a form that JSON holds cheaply, and back. */
export const toBase64 = (packed: string): string => Buffer.from(packed, 'latin1').toString('base64');
export const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString('latin1');

const NIBBLES = Int8Array.from({ length: 128 }, (_, code) => '0123456789abcdef'.indexOf(String.fromCharCode(code)));

/** Writes values into a buffer that is used again for the next piece. */
export class Packer {
  private bytes = Buffer.allocUnsafe(64 * 1024);
  private view = new DataView(this.bytes.buffer);
  private at = 0;
  private words: Words = new Map();

  begin(words: Words): void {
    this.words = words;
    this.at = 0;
  }

  /** The piece, a byte to a character: a string costs less memory than a Buffer, and joins for free. */
  end(): string {
    return this.bytes.toString('latin1', 0, this.at);
  }

  /** What has been written, until the next `begin`. */
  get written(): Buffer {
    return this.bytes.subarray(0, this.at);
  }

  get size(): number {
    return this.at;
  }

  /** Bytes as they are, after their length. */
  raw(bytes: Buffer): void {
    this.count(bytes.length);
    this.reserve(bytes.length);
    this.bytes.set(bytes, this.at);
    this.at += bytes.length;
  }

  count(value: number): void {
    this.reserve(16);
    let rest = value;
    for (; rest >= 128; rest >>>= 7) this.bytes[this.at++] = rest | 128;
    this.bytes[this.at++] = rest;
  }

  /** A value under its tag. One that is unknown is left out. */
  field(tag: number, value: unknown): void {
    if (value === undefined) return;
    this.count(tag);
    this.value(value);
  }

  /** Any plain data. */
  value(value: unknown): void {
    if (typeof value === 'string') this.word(value);
    else if (typeof value === 'number') this.number(value);
    else if (typeof value === 'boolean') this.count(value ? TYPE.true : TYPE.false);
    else if (!value) this.count(TYPE.none);
    else if (Array.isArray(value)) {
      this.count(TYPE.list);
      this.count(value.length);
      for (const item of value) this.value(item);
    } else this.object(value as Record<string, unknown>);
  }

  /** A start and a duration. An absurd end can be too far from its start to be told by the difference. */
  interval(start: number, end: number): void {
    this.number(start);
    if (start + (end - start) !== end) this.value(undefined);
    this.number(start + (end - start) === end ? end - start : end);
  }

  private object(fields: Record<string, unknown>): void {
    const keys = Object.keys(fields);
    const shape = SHAPES[keys.length];
    const common = shape?.every((key, i) => key === keys[i]);
    this.count(TYPE.object);
    this.value(common ? keys.length : keys);
    for (const key in fields) {
      if (key === 'sketch' || (common && key === 'words' && fields[key])) this.sketch(fields[key] as string);
      else this.value(fields[key]);
    }
  }

  private number(value: number): void {
    const whole = (value | 0) === value && (value !== 0 || 1 / value > 0);
    const small = whole && value >= 0 && value < 1 << 27;
    this.count(small ? FIRST_NUMBER + 2 * value : whole ? TYPE.int32 : TYPE.double);
    if (small) return;
    if (whole) this.view.setInt32(this.at, value, true);
    else this.view.setFloat64(this.at, value, true);
    this.at += whole ? 4 : 8;
  }

  word(text: string): void {
    if (this.repeats(text) || this.hex(text, TYPE.hex)) return;
    const size = Buffer.byteLength(text);
    this.count(TYPE.text);
    this.count(size);
    this.reserve(size);
    if (size !== text.length) this.at += this.bytes.write(text, this.at);
    else for (let i = 0; i < size; i++) this.bytes[this.at++] = text.charCodeAt(i);
  }

  /** An id that will not come again, and so is not worth a place among the words. */
  once(id: string): void {
    if (!this.hex(id, TYPE.once)) this.word(id);
  }

  private sketch(text: string): void {
    if (this.repeats(text)) return;
    this.count(TYPE.sixBits);
    this.count(text.length);
    this.reserve(text.length);
    let held = 0;
    let bits = 0;
    for (let i = 0; i < text.length; i++) {
      held |= (text.charCodeAt(i) - ZERO) << bits;
      bits += 6;
      if (bits < 8) continue;
      this.bytes[this.at++] = held;
      held >>= 8;
      bits -= 8;
    }
    if (bits > 0) this.bytes[this.at++] = held;
  }

  private repeats(text: string): boolean {
    const place = this.words.get(text);
    if (place === undefined) this.words.set(text, this.words.size);
    else this.count(FIRST_NUMBER + 2 * place + 1);
    return place !== undefined;
  }

  private hex(text: string, type: number): boolean {
    if (text.length !== 16 && text.length !== 32) return false;
    this.reserve(18);
    const { bytes } = this;
    let at = this.at;
    bytes[at++] = type;
    bytes[at++] = text.length / 2;
    for (let i = 0; i < text.length; i += 2) {
      const byte = ((NIBBLES[text.charCodeAt(i)] ?? -1) << 4) | (NIBBLES[text.charCodeAt(i + 1)] ?? -1);
      if (byte < 0) return false;
      bytes[at++] = byte;
    }
    this.at = at;
    return true;
  }

  private reserve(size: number): void {
    if (this.at + size <= this.bytes.length) return;
    const larger = Buffer.allocUnsafe(2 * (this.at + size));
    this.bytes.copy(larger, 0, 0, this.at);
    this.bytes = larger;
    this.view = new DataView(larger.buffer);
  }
}

/** Reads back what a Packer wrote. It throws a RangeError at damage. */
export class Unpacker {
  readonly words: string[] = [];
  /** A migration lowers it for a format that had fewer types. */
  firstNumber = FIRST_NUMBER;
  private readonly bytes: Buffer;
  private at = 0;

  constructor(packed: string | Buffer) {
    this.bytes = typeof packed === 'string' ? Buffer.from(packed, 'latin1') : packed;
  }

  get done(): boolean {
    return this.at >= this.bytes.length;
  }

  count(): number {
    let value = 0;
    for (let shift = 0; shift < 32; shift += 7) {
      const byte = this.bytes[this.skip(1)]!;
      value |= (byte & 127) << shift;
      if (byte < 128) return value >>> 0;
    }
    throw new RangeError('a stored run is damaged');
  }

  raw(): Buffer {
    return this.bytes.subarray(this.skip(this.count()), this.at);
  }

  int32(): number {
    return this.bytes.readInt32LE(this.skip(4));
  }

  value<Type>(): Type {
    return this.read(this.count()) as Type;
  }

  list<Item>(read: () => Item): Item[] {
    const items: Item[] = [];
    for (let left = this.count(); left > 0; left--) items.push(read());
    return items;
  }

  interval(into: { start: number; end: number }): object {
    into.start = this.value();
    const duration = this.value<number | undefined>();
    into.end = duration === undefined ? this.value() : into.start + duration;
    return into;
  }

  private object(): object {
    const keys = this.value<number | string[]>();
    const fields: Record<string, unknown> = {};
    for (const key of typeof keys === 'number' ? SHAPES[keys]! : keys) fields[key] = this.value();
    return fields;
  }

  private read(tag: number): unknown {
    const beyond = tag - this.firstNumber;
    if (beyond >= 0) return beyond & 1 ? this.words[beyond >>> 1] : beyond >>> 1;
    if (tag < TYPE.double) return tag === TYPE.none ? undefined : tag === TYPE.true;
    if (tag === TYPE.double) return this.bytes.readDoubleLE(this.skip(8));
    if (tag === TYPE.int32) return this.int32();
    if (tag === TYPE.list) return this.list(() => this.value());
    if (tag === TYPE.object) return this.object();
    const size = this.count();
    if (tag === TYPE.once) return this.bytes.toString('hex', this.skip(size), this.at);
    const word =
      tag === TYPE.sixBits
        ? this.sketch(size)
        : this.bytes.toString(tag === TYPE.hex ? 'hex' : 'utf8', this.skip(size), this.at);
    this.words.push(word);
    return word;
  }

  private sketch(length: number): string {
    const { bytes } = this;
    const first = this.skip(Math.ceil((6 * length) / 8));
    const characters = Buffer.allocUnsafe(length);
    for (let i = 0; i < length; i++) {
      const at = first + ((6 * i) >> 3);
      characters[i] = ZERO + (((bytes[at]! | ((bytes[at + 1] ?? 0) << 8)) >> ((6 * i) & 7)) & 63);
    }
    return characters.toString('latin1');
  }

  private skip(size: number): number {
    const from = this.at;
    this.at += size;
    if (this.at > this.bytes.length) throw new RangeError('a stored run is damaged');
    return from;
  }
}
