import { MAX_PARTS } from './limits.js';
import { spells, textAt } from './text-cache.js';

/** Thrown at anything but plain, valid JSON on one line. It is no Error, since a stack would cost more than the scan. */
export const UNUSUAL = Symbol('unusual JSON');

const [SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [0x20, 0x22, 0x2c, 0x3a, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const MAX_DEPTH = 32;

const tableOf = (pattern: RegExp): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
const PLAIN = tableOf(/[ !#-[\]-\xff]/);
const ESCAPE = tableOf(/["\\/bfnrt]/);
const HEX = tableOf(/[\da-f]/i);
const WORD = tableOf(/[\w.+-]/);
/** JSON.parse would round a longer integer. */
const LITERAL = /^(?:true|false|null|-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;

/** Steps over JSON in bytes, checking it and building nothing. */
export class JsonTokens {
  at = 0;
  /** The bounds of the last string, within its quotes, and whether it has escapes. */
  from = 0;
  to = 0;
  escaped = false;
  private parts = 0;

  constructor(readonly bytes: Buffer) {}

  /** Enters an object, and says whether it has a member. If so, its key is the last string. */
  enterObject(): boolean {
    return this.enter(OPEN_OBJECT, CLOSE_OBJECT) && this.key();
  }

  nextMember(): boolean {
    return this.more(CLOSE_OBJECT) && this.key();
  }

  enterList(): boolean {
    return this.enter(OPEN_LIST, CLOSE_LIST);
  }

  nextItem(): boolean {
    return this.more(CLOSE_LIST);
  }

  is(text: string): boolean {
    return spells(this.bytes, this.from, this.to, text);
  }

  string(): void {
    this.expect(QUOTE);
    const { bytes } = this;
    const { length } = bytes;
    let at = this.at;
    this.from = at;
    this.escaped = false;
    for (;;) {
      while (at < length && PLAIN[bytes[at]!] === 1) at++;
      if (at >= length - 1) throw UNUSUAL;
      if (bytes[at] === QUOTE) break;
      at = this.escape(at);
    }
    this.to = at;
    this.at = at + 1;
  }

  /** A string that means what its bytes spell. */
  plainString(): void {
    this.string();
    if (this.escaped) throw UNUSUAL;
  }

  /** A whole number of up to nine digits, such as an enum. */
  smallNumber(): number {
    this.peek();
    const { bytes, at: from } = this;
    let value = 0;
    for (; bytes[this.at]! >= 0x30 && bytes[this.at]! <= 0x39; this.at++) value = 10 * value + bytes[this.at]! - 0x30;
    const digits = this.at - from;
    if (digits === 0 || digits > 9 || (digits > 1 && bytes[from] === 0x30)) throw UNUSUAL;
    return value;
  }

  skip(depth = 0): void {
    const first = this.peek();
    if (depth > MAX_DEPTH) throw UNUSUAL;
    if (first === QUOTE) this.string();
    else if (first === OPEN_OBJECT)
      for (let more = this.enterObject(); more; more = this.nextMember()) this.skip(depth + 1);
    else if (first === OPEN_LIST) for (let more = this.enterList(); more; more = this.nextItem()) this.skip(depth + 1);
    else {
      const { bytes, at: from } = this;
      while (WORD[bytes[this.at]!] === 1) this.at++;
      if (!LITERAL.test(textAt(bytes, from, this.at))) throw UNUSUAL;
    }
  }

  /** The next byte that is not a space. */
  peek(): number | undefined {
    while (this.bytes[this.at] === SPACE) this.at++;
    return this.bytes[this.at];
  }

  private escape(at: number): number {
    const { bytes } = this;
    this.escaped = true;
    if (bytes[at] !== BACKSLASH) throw UNUSUAL;
    if (ESCAPE[bytes[at + 1]!] === 1) return at + 2;
    if (bytes[at + 1] !== 0x75) throw UNUSUAL;
    for (let i = 2; i < 6; i++) if (HEX[bytes[at + i]!] !== 1) throw UNUSUAL;
    return at + 6;
  }

  private expect(byte: number): void {
    if (this.peek() !== byte) throw UNUSUAL;
    this.at++;
  }

  private enter(open: number, close: number): boolean {
    this.expect(open);
    if (++this.parts > MAX_PARTS) throw UNUSUAL;
    if (this.peek() !== close) return true;
    this.at++;
    return false;
  }

  private more(close: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== close) throw UNUSUAL;
    this.at++;
    return byte === COMMA;
  }

  private key(): true {
    this.plainString();
    this.expect(COLON);
    return true;
  }
}
