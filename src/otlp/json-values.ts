import { decodeValue } from './json-batch.js';
import { type JsonTokens, UNUSUAL } from './json-tokens.js';
import { LazyAttributes, type ValueSource } from './lazy-attributes.js';
import type { Value } from './span.js';
import { spells, textAt } from './text-cache.js';

const MAX_DEPTH = 8;
const TEXT = '{"stringValue":"';
const NUMBER = '{"intValue":"';
const [BACKSLASH, QUOTE] = [0x5c, 0x22];
/** The longest escape is `\uXXXX`. */
const ESCAPE_BYTES = 6;
const SHORT = 64;

/** The attributes of one request in JSON. */
export class JsonValues implements ValueSource {
  readonly bytes: Buffer;
  /** Short lists, such as finish reasons, come again and again. */
  private readonly known = new Map<string, Value>();

  constructor(private readonly json: JsonTokens) {
    this.bytes = json.bytes;
  }

  /** Reads the list of attributes that the tokens are at. */
  list(): LazyAttributes {
    const { json } = this;
    const attributes = new LazyAttributes(this);
    for (let more = json.enterList(); more; more = json.nextItem()) {
      if (!json.enterObject() || !json.is('key')) throw UNUSUAL;
      json.plainString();
      const { from: keyFrom, to: keyTo } = json;
      if (!json.nextMember() || !json.is('value')) throw UNUSUAL;
      json.peek();
      const from = json.at;
      this.check(0);
      attributes.add(keyFrom, keyTo, from, json.at);
      if (json.nextMember() || attributes.shape.endsOurs) throw UNUSUAL;
    }
    return attributes;
  }

  decode(from: number, to: number): Value {
    const { bytes } = this;
    if (this.opens(from, to, TEXT)) {
      const start = from + TEXT.length;
      if (to - start > SHORT) return JSON.parse(bytes.toString('utf8', start - 1, to - 1)) as string;
      const text = textAt(bytes, start, to - 2);
      return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
    }
    if (this.opens(from, to, NUMBER) && to - from < SHORT) {
      const number = Number(textAt(bytes, from + NUMBER.length, to - 2));
      if (!Number.isNaN(number)) return number;
    }
    const text = textAt(bytes, from, to);
    const value = this.known.get(text) ?? decodeValue(JSON.parse(text), 0);
    if (text.length <= SHORT) this.known.set(text, value);
    return value;
  }

  ending(from: number, to: number, size: number): string | undefined {
    if (!this.opens(from, to, TEXT) || to - from < size + TEXT.length + ESCAPE_BYTES) return undefined;
    // It must not begin in the middle of an escape.
    let start = to - size;
    for (let at = start - ESCAPE_BYTES; at < start && start < to; at++)
      if (this.bytes[at] === BACKSLASH) start = Math.max(start, at + ESCAPE_BYTES);
    return start < to - 1 ? (JSON.parse(`"${this.bytes.toString('utf8', start, to - 1)}`) as string) : '';
  }

  /** Whether a value is this opening, a string, and its brace, without spaces. */
  private opens(from: number, to: number, opening: string): boolean {
    return this.bytes[to - 2] === QUOTE && spells(this.bytes, from, from + opening.length, opening);
  }

  /** An AnyValue of one member, which `decodeValue` will not refuse. */
  private check(depth: number): void {
    const { json } = this;
    if (depth > MAX_DEPTH) throw UNUSUAL;
    if (!json.enterObject()) return;
    const list = json.is('arrayValue');
    if (!list && !json.is('kvlistValue')) json.skip();
    else if (json.enterObject()) {
      if (!json.is('values')) throw UNUSUAL;
      for (let more = json.enterList(); more; more = json.nextItem()) {
        if (list) this.check(depth + 1);
        else
          for (let member = json.enterObject(); member; member = json.nextMember()) {
            if (json.is('value')) this.check(depth + 1);
            else json.skip();
          }
      }
      if (json.nextMember()) throw UNUSUAL;
    }
    if (json.nextMember()) throw UNUSUAL;
  }
}
