import crypto from 'node:crypto';
import type { Attributes } from '../../otlp/span.js';
import { nameOf } from '../content/values.js';

/** All that is kept of a text. */
export interface Fingerprint {
  size: number;
  hash: number;
  /** Which words occur: a Bloom filter of one hash, six bits to a character. */
  sketch: string;
  /** Which of 1,024 bits its words without digits set, in the order of the bits. Read them with `wordAt`. */
  words?: string | undefined;
}

const SKETCH_CHARS = 42;
const SKETCH_BITS = 6 * SKETCH_CHARS;
const ZERO = 48;
export const WORD_BITS = 1024;

/** A set bit takes two characters. */
export const wordAt = (words: string, index: number): number =>
  ((words.charCodeAt(2 * index) - ZERO) << 6) | (words.charCodeAt(2 * index + 1) - ZERO);

/** A long text is sketched by this many characters of each end, before its words fill the filter. */
const SKETCHED = 600;
const ONES = Uint8Array.from({ length: 64 }, (_, bits) => bits.toString(2).replaceAll('0', '').length);
/** For two characters side by side, a byte each: the bits set in the first, in the second and in either. */
const PAIRS = Int32Array.from({ length: 64 * 64 }, (_, both) => {
  const x = both >> 6;
  const y = both & 63;
  return ONES[x]! | (ONES[y]! << 8) | (ONES[x | y]! << 16);
});
/** Distinct words for a number of set bits (Swamidass and Baldi). */
const WORDS = Float64Array.from(
  { length: SKETCH_BITS + 1 },
  (_, ones) => -SKETCH_BITS * Math.log(1 - Math.min(ones, SKETCH_BITS - 1) / SKETCH_BITS),
);

/** An ASCII letter or digit in lower case, and 0 for any other ASCII character. */
const FOLDED = Uint8Array.from({ length: 128 }, (_, code) =>
  /[a-z\d]/i.test(String.fromCharCode(code)) ? code | 32 : 0,
);

// The one-shot form, which takes half the time, came with Node 20.12.
const sha256 = (text: string): string =>
  crypto.hash ? crypto.hash('sha256', text, 'binary') : crypto.createHash('sha256').update(text).digest('binary');

/** 48 bits, for values whose equality a rule rests on. */
export const wideHash = (key: string, text: string): number =>
  Buffer.from(sha256(key + text), 'latin1').readUIntLE(0, 6);

/** Hashes and sketches under one key. */
export class Fingerprinter {
  protected readonly seed: number;
  private readonly bits = Buffer.alloc(SKETCH_CHARS);

  private readonly wordBits = new Int32Array(WORD_BITS / 32);
  private readonly spelt = Buffer.alloc(2 * WORD_BITS);

  constructor(
    private readonly key: string,
    private readonly keepsWords = false,
  ) {
    this.seed = this.hash('') | 0;
  }

  hash(text: string): number {
    const digest = sha256(this.key + text);
    return (
      digest.charCodeAt(0) | (digest.charCodeAt(1) << 8) | (digest.charCodeAt(2) << 16) | (digest.charCodeAt(3) << 24)
    );
  }

  of(text: string): Fingerprint {
    const sketch = this.sketchOf(text);
    return {
      size: text.length,
      hash: this.hash(text),
      sketch,
      words: this.keepsWords ? this.sketchedWords() : undefined,
    };
  }

  sketchOf(text: string): string {
    const { bits } = this;
    for (let i = 0; i < SKETCH_CHARS; i++) bits[i] = 0;
    this.wordBits.fill(0);
    if (text.length > 2 * SKETCHED) {
      this.sketch(text, 0, SKETCHED);
      this.sketch(text, text.length - SKETCHED, text.length);
    } else this.sketch(text, 0, text.length);
    for (let i = 0; i < SKETCH_CHARS; i++) bits[i]! += ZERO;
    return bits.toString('latin1');
  }

  /** Those of the text that was last sketched. */
  private sketchedWords(): string {
    const { wordBits, spelt } = this;
    let size = 0;
    for (let i = 0; i < wordBits.length; i++) {
      for (let rest = wordBits[i]!; rest !== 0; rest &= rest - 1) {
        const bit = 32 * i + 31 - Math.clz32(rest & -rest);
        spelt[size++] = ZERO + (bit >> 6);
        spelt[size++] = ZERO + (bit & 63);
      }
    }
    return spelt.toString('latin1', 0, size);
  }

  private sketch(text: string, from: number, to: number): void {
    const { bits, wordBits, seed } = this;
    let word = seed;
    let begun = false;
    let digits = false;
    for (let i = from; i <= to; i++) {
      const code = i < to ? text.charCodeAt(i) : 32;
      const letter = code < 128 ? FOLDED[code]! : code;
      if (letter !== 0) {
        word = Math.imul(word ^ letter, 0x01000193);
        begun = true;
        if (letter < 58) digits = true;
        // Chinese and Japanese have no spaces, so each of their characters counts as a word.
        if (code < 0x2e80) continue;
      } else if (!begun) continue;
      const mixed = Math.imul(word ^ (word >>> 15), 0x85ebca6b);
      const bit = (mixed >>> 8) % SKETCH_BITS;
      bits[(bit / 6) | 0]! |= 1 << (bit % 6);
      const wordBit = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 22;
      if (!digits) wordBits[wordBit >> 5]! |= 1 << wordBit;
      word = seed;
      begun = digits = false;
    }
  }
}

type Sketched = Pick<Fingerprint, 'hash' | 'sketch'>;

/** How alike the word sets of two texts are, from 0 to 1, as estimated from their sketches. */
export function likeness(a: Sketched, b: Sketched): { jaccard: number; cosine: number } {
  if (a.hash === b.hash) return { jaccard: 1, cosine: 1 };
  const x = a.sketch;
  const y = b.sketch;
  let counts = 0;
  for (let i = 0; i < SKETCH_CHARS; i++) counts += PAIRS[((x.charCodeAt(i) - ZERO) << 6) | (y.charCodeAt(i) - ZERO)]!;
  const inA = counts & 255;
  const inB = (counts >> 8) & 255;
  const inEither = counts >> 16;
  if (inA === 0 || inB === 0) return { jaccard: 0, cosine: 0 };
  const shared = Math.max(0, WORDS[inA]! + WORDS[inB]! - WORDS[inEither]!);
  return { jaccard: shared / WORDS[inEither]!, cosine: shared / Math.sqrt(WORDS[inA]! * WORDS[inB]!) };
}

/** Whether every word of a part is in a whole, as far as their sketches show. */
export const includesWords = (whole: Fingerprint, part: Fingerprint): boolean =>
  [...part.sketch].every((_, i) => ((part.sketch.charCodeAt(i) - ZERO) & ~(whole.sketch.charCodeAt(i) - ZERO)) === 0);

const MAX_NAME = 200;
const MAX_NAMES = 5000;

/** An id of bounded length, in valid Unicode; long ones stay distinct through a digest. */
export function boundedId(id: string): string {
  if (id.length <= MAX_NAME && id.isWellFormed()) return id;
  const digest = (): string => crypto.createHash('sha256').update(id).digest('hex').slice(0, 16);
  return Buffer.from(id.length <= MAX_NAME ? id : `${id.slice(0, MAX_NAME - 17)}~${digest()}`).toString();
}

const names = new Map<string, string>();

/** The same for a name, of which all records share one copy. V8 would otherwise keep the whole text that it was cut from. */
export function bounded(name: string): string {
  let copy = names.get(name);
  if (copy === undefined) {
    if (names.size >= MAX_NAMES) names.clear();
    copy = Buffer.from(boundedId(name)).toString();
    names.set(copy, copy);
  }
  return copy;
}

/** The first of these attributes that is set, as a bounded name. */
export function boundedName(attributes: Attributes, ...keys: string[]): string | undefined {
  const name = nameOf(attributes, ...keys);
  return name && bounded(name);
}
