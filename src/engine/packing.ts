// Values as a few bytes each. A value begins with a varint: one of these tags, a small integer, or a word seen before.
const TAG = { none: 0, false: 1, true: 2, double: 3, text: 4, hex: 5, sixBits: 6, once: 7 } as const;
const FIRST_NUMBER = 8;
/** The characters of a sketch are the 64 from this one on. */
const ZERO = 48;

export type Plain = string | number | boolean | undefined;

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

  count(value: number): void {
    this.reserve(16);
    let rest = value;
    for (; rest >= 128; rest >>>= 7) this.bytes[this.at++] = rest | 128;
    this.bytes[this.at++] = rest;
  }

  int32(value: number): void {
    this.reserve(4);
    this.view.setInt32(this.at, value, true);
    this.at += 4;
  }

  value(value: Plain): void {
    if (typeof value === 'string') this.word(value);
    else if (typeof value === 'number') this.number(value);
    else this.count(value === undefined ? TAG.none : value ? TAG.true : TAG.false);
  }

  number(value: number): void {
    if ((value & 0xfffffff) === value && (value !== 0 || 1 / value > 0)) {
      this.count(FIRST_NUMBER + 2 * value);
      return;
    }
    this.count(TAG.double);
    this.view.setFloat64(this.at, value, true);
    this.at += 8;
  }

  word(text: string): void {
    if (this.repeats(text) || this.hex(text, TAG.hex)) return;
    const size = Buffer.byteLength(text);
    this.count(TAG.text);
    this.count(size);
    this.reserve(size);
    if (size !== text.length) this.at += this.bytes.write(text, this.at);
    else for (let i = 0; i < size; i++) this.bytes[this.at++] = text.charCodeAt(i);
  }

  /** An id that will not come again, and so is not worth a place among the words. */
  once(id: string): void {
    if (!this.hex(id, TAG.once)) this.word(id);
  }

  sketch(text: string): void {
    if (this.repeats(text)) return;
    this.count(TAG.sixBits);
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

  private hex(text: string, tag: number): boolean {
    if (text.length !== 16 && text.length !== 32) return false;
    this.reserve(18);
    const { bytes } = this;
    let at = this.at;
    bytes[at++] = tag;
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
  private readonly bytes: Buffer;
  private at = 0;

  constructor(packed: string) {
    this.bytes = Buffer.from(packed, 'latin1');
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

  int32(): number {
    return this.bytes.readInt32LE(this.skip(4));
  }

  value<Type extends Plain>(): Type {
    return this.read(this.count()) as Type;
  }

  private read(tag: number): Plain {
    if (tag >= FIRST_NUMBER) return tag & 1 ? this.words[(tag - FIRST_NUMBER) >>> 1] : (tag - FIRST_NUMBER) >>> 1;
    if (tag < TAG.double) return tag === TAG.none ? undefined : tag === TAG.true;
    if (tag === TAG.double) return this.bytes.readDoubleLE(this.skip(8));
    const size = this.count();
    if (tag === TAG.once) return this.bytes.toString('hex', this.skip(size), this.at);
    const word =
      tag === TAG.sixBits
        ? this.sketch(size)
        : this.bytes.toString(tag === TAG.hex ? 'hex' : 'utf8', this.skip(size), this.at);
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
