import { createHash } from 'node:crypto';

/** All that is kept of a text. */
export interface Fingerprint {
  size: number;
  hash: number;
  /** Which words occur: a Bloom filter of one hash, six bits to a character. */
  sketch: string;
}

const SKETCH_CHARS = 42;
const SKETCH_BITS = 6 * SKETCH_CHARS;
const ZERO = 48;
/** A long text is sketched by this many characters of each end, before its words fill the filter. */
const SKETCHED = 600;
const ONES = Uint8Array.from({ length: 64 }, (_, bits) => bits.toString(2).replaceAll('0', '').length);
/** Distinct words for a number of set bits (Swamidass and Baldi). */
const WORDS = Float64Array.from(
  { length: SKETCH_BITS + 1 },
  (_, ones) => -SKETCH_BITS * Math.log(1 - Math.min(ones, SKETCH_BITS - 1) / SKETCH_BITS),
);

const isWordCharacter = (code: number): boolean =>
  (code >= 48 && code <= 57) || ((code | 32) >= 97 && (code | 32) <= 122) || code > 127;

/** Hashes and sketches under one key. */
export class Fingerprinter {
  private readonly seed: number;
  private readonly bits = Buffer.alloc(SKETCH_CHARS);

  constructor(private readonly key: string) {
    this.seed = this.hash('') | 0;
  }

  hash(text: string): number {
    return createHash('sha256').update(this.key).update(text).digest().readInt32LE(0);
  }

  of(text: string): Fingerprint {
    const ends = text.length > 2 * SKETCHED ? `${text.slice(0, SKETCHED)} ${text.slice(-SKETCHED)}` : text;
    return { size: text.length, hash: this.hash(text), sketch: this.sketch(ends) };
  }

  private sketch(text: string): string {
    const bits = this.bits.fill(0);
    let word = this.seed;
    let length = 0;
    for (let i = 0; i <= text.length; i++) {
      const code = i < text.length ? text.charCodeAt(i) : 32;
      const letter = isWordCharacter(code);
      if (letter) {
        word = Math.imul(word ^ (code < 128 ? code | 32 : code), 0x01000193);
        length++;
      }
      // Chinese and Japanese have no spaces, so each of their characters counts as a word.
      if (length > 0 && (!letter || code >= 0x2e80)) {
        const bit = (Math.imul(word ^ (word >>> 15), 0x85ebca6b) >>> 8) % SKETCH_BITS;
        bits[(bit / 6) | 0]! |= 1 << (bit % 6);
        word = this.seed;
        length = 0;
      }
    }
    for (let i = 0; i < SKETCH_CHARS; i++) bits[i]! += ZERO;
    return bits.toString('latin1');
  }
}

/** How alike the word sets of two texts are, from 0 to 1, as estimated from their sketches. */
export function likeness(a: Fingerprint, b: Fingerprint): { jaccard: number; cosine: number } {
  if (a.hash === b.hash) return { jaccard: 1, cosine: 1 };
  let inA = 0;
  let inB = 0;
  let inEither = 0;
  for (let i = 0; i < SKETCH_CHARS; i++) {
    const x = a.sketch.charCodeAt(i) - ZERO;
    const y = b.sketch.charCodeAt(i) - ZERO;
    inA += ONES[x]!;
    inB += ONES[y]!;
    inEither += ONES[x | y]!;
  }
  if (inA === 0 || inB === 0) return { jaccard: 0, cosine: 0 };
  const shared = Math.max(0, WORDS[inA]! + WORDS[inB]! - WORDS[inEither]!);
  return { jaccard: shared / WORDS[inEither]!, cosine: shared / Math.sqrt(WORDS[inA]! * WORDS[inB]!) };
}

const MAX_NAME = 200;

/**
 * A name or id of bounded length; long ones stay distinct through a digest. It is a copy, since V8 would otherwise
 * keep the whole text that it was cut from.
 */
export function bounded(name: string): string {
  const digest = (): string => createHash('sha256').update(name).digest('hex').slice(0, 16);
  return Buffer.from(name.length <= MAX_NAME ? name : `${name.slice(0, MAX_NAME - 17)}~${digest()}`).toString();
}
