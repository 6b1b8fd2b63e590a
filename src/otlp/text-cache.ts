// The same few names and ids come on every span, and comparing bytes is far cheaper than decoding them. A string that
// comes back from here has also been hashed already, which speeds every Map that it is looked up in.

const SLOTS = 4096;
const LONGEST = 64;
const texts: string[] = new Array(SLOTS).fill('');

export function textAt(bytes: Buffer, from: number, to: number): string {
  const length = to - from;
  if (length > LONGEST) return bytes.toString('utf8', from, to);
  let hash = length;
  for (let i = from; i < to; i++) hash = (Math.imul(hash, 31) + bytes[i]!) | 0;
  const slot = (hash ^ (hash >>> 12)) & (SLOTS - 1);
  const known = texts[slot]!;
  if (spells(bytes, from, to, known)) return known;
  const text = bytes.toString('utf8', from, to);
  texts[slot] = text;
  return text;
}

/** Whether these bytes are this text, in ASCII. */
export function spells(bytes: Buffer, from: number, to: number, text: string): boolean {
  if (text.length !== to - from) return false;
  for (let i = 0; i < text.length; i++) {
    const byte = bytes[from + i]!;
    if (byte !== text.charCodeAt(i) || byte > 127) return false;
  }
  return true;
}

const DIGITS = Buffer.from('0123456789abcdef');
const high = (bytes: Buffer, at: number): number => DIGITS[bytes[at]! >> 4]!;
const low = (bytes: Buffer, at: number): number => DIGITS[bytes[at]! & 15]!;

/** An id in hex, or empty if it is all zeros. */
export function hexAt(b: Buffer, from: number, to: number): string {
  let at = from;
  while (at < to && b[at] === 0) at++;
  if (at === to) return '';
  if (to - from !== 8) return b.toString('hex', from, to);
  // A span id is too short to be worth a call into Node.
  // biome-ignore format: a byte to a pair
  return String.fromCharCode(
    high(b, from), low(b, from), high(b, from + 1), low(b, from + 1),
    high(b, from + 2), low(b, from + 2), high(b, from + 3), low(b, from + 3),
    high(b, from + 4), low(b, from + 4), high(b, from + 5), low(b, from + 5),
    high(b, from + 6), low(b, from + 6), high(b, from + 7), low(b, from + 7),
  );
}

/** The trace and parent ids of one request, which many of its spans share. */
export class SharedIds {
  /** By an id's last byte: where it lay, and its hex. */
  private readonly places: number[] = new Array(2 * 256).fill(0);
  private readonly ids: string[] = new Array(256).fill('');

  constructor(private readonly bytes: Buffer) {}

  at(from: number, to: number): string {
    if (from === to) return '';
    const { bytes, places } = this;
    const slot = bytes[to - 1]!;
    const known = places[2 * slot]!;
    let same = places[2 * slot + 1]! - known === to - from;
    for (let i = 0; same && i < to - from; i++) same = bytes[known + i] === bytes[from + i];
    if (!same) {
      places[2 * slot] = from;
      places[2 * slot + 1] = to;
      this.ids[slot] = hexAt(bytes, from, to);
    }
    return this.ids[slot]!;
  }
}
