// The ids in a text, as keyed hashes, whatever their case.
import type { Value } from '../../otlp/span.js';
import { isFields } from '../content/values.js';
import { wordsOf } from '../language/verbs.js';

/** Characters of six bits for each hash. Two different ids share one with a chance of 1 in 260,000. */
const WIDTH = 3;
const ZERO = 48;
/** A text with more ids than this, or a longer one, counts as one that may hold any. */
const MOST_IDS = 200;
const LONGEST_TEXT = 50_000;

const out = Buffer.alloc(WIDTH * MOST_IDS);
const seen = new Set<number>();
const [DIGIT, LOWER, UPPER] = [1, 2, 4];
const KINDS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /\d/.test(character) ? DIGIT : /[a-z]/.test(character) ? LOWER : /[A-Z]/.test(character) ? UPPER : 0;
});
const shortened = (hash: number): number => Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) >>> (32 - 6 * WIDTH);

/** A read past the end of the text or of the table would make V8 give up its fast code. */
function kindAt(text: string, at: number): number {
  const code = at < text.length ? text.charCodeAt(at) : 0;
  return code < KINDS.length ? KINDS[code]! : 0;
}

/**
 * The hashes of a text's ids, end to end. Nothing, if there are too many to keep. An id is a word of three or more
 * characters with a digit in it, or one of five or more in capitals or after a short prefix, as in `ord-twtbgar`. Letters
 * before a number are dropped, so that `W1234` and `#1234` are the same.
 */
export function identifiersIn(text: string, seed: number): string | undefined {
  if (text.length > LONGEST_TEXT) return undefined;
  if (seen.size > 0) seen.clear();
  for (let at = 0, lastLength = 0; at < text.length; at++) {
    let [from, kinds, number] = [at, 0, at];
    for (let kind = kindAt(text, at); kind !== 0; kind = kindAt(text, ++at)) {
      kinds |= kind;
      if (kind !== DIGIT) number = at + 1;
    }
    const length = at - from;
    const prefixed = lastLength >= 2 && lastLength <= 4 && text[from - 1] === '-';
    lastLength = length;
    if (kinds & DIGIT ? length < 3 : length < 5 || (kinds !== UPPER && !prefixed)) continue;
    if (at - number >= 3 && number - from <= 4) from = number;
    let hash = seed;
    for (; from < at; from++) hash = Math.imul(hash ^ (text.charCodeAt(from) | 32), 0x01000193);
    const short = shortened(hash);
    if (seen.has(short)) continue;
    if (seen.size === MOST_IDS) return undefined;
    for (let k = 0; k < WIDTH; k++) out[WIDTH * seen.size + k] = ZERO + ((short >> (6 * k)) & 63);
    seen.add(short);
  }
  return out.toString('latin1', 0, WIDTH * seen.size);
}

export const hashesIn = (ids: string): string[] =>
  Array.from({ length: ids.length / WIDTH }, (_, i) => ids.slice(WIDTH * i, WIDTH * (i + 1)));

export function holdsId(ids: string, id: string): boolean {
  let at = ids.indexOf(id);
  while (at > 0 && at % WIDTH !== 0) at = ids.indexOf(id, at + 1);
  return at >= 0;
}

/** Whether two calls may be about the same thing: they share an id, or one has none. */
export const mayShareId = (a: string | undefined, b: string | undefined): boolean =>
  !a || !b || hashesIn(a).some((id) => holdsId(b, id));

const ID_KEY = /(?:^|[_-]|[a-z](?=[A-Z]))(?:[iI][dD]s?|[nN]umbers?|[nN]o|[rR]ef(?:erence)?|[sS]kus?|[uU]uid|[cC]ode)$/;
/** Ids and names that a caller is meant to make up, or to write in a standard form. */
const FRESH_KEY =
  /idempot|^request_?id|nonce|^new_?id|client_?(?:req|tok|ref)|external|correlation|unique|session|phone|mobile|(?:line|page|row|col(?:umn)?|seq(?:uence)?|step|week|port|build)_?n(?:o|umbers?)$|(?:exit|source|python|js|html)_?code|(?:post(?:al)?|airport|iata|colou?r|reason|error)_?code|zip|country|currency|status|language|(?:name|title|subject|branch|path|file|label|tag|slug|version|password|model|region|zone|type|format|encoding)s?$|^(?:code|key)$/i;
const ID_FORM = /^#?[A-Za-z]{1,8}[-_][A-Za-z\d-]{4,60}$/;

/** A call's arguments without the id that it gives to what it creates, such as `ticket_id` in `create_ticket`. */
export function withoutNewId(args: Value | undefined, tool: string): Value | undefined {
  const words = wordsOf(tool);
  if (!isFields(args) || !words.some((word) => /^(?:create|register|new|upsert)$/.test(word))) return args;
  const names = (key: string): boolean => key === 'id' || wordsOf(key).slice(0, -1).join() === words.at(-1);
  return Object.fromEntries(Object.entries(args).filter(([key]) => !names(key)));
}

/** The values among a call's arguments that name something which must already exist: by their key, or by their form. */
export function referencesIn(value: Value | undefined, key = '', depth = 0): string[] {
  if (depth > 6) return [];
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, key, depth + 1));
  if (typeof value === 'object')
    return Object.entries(value ?? {}).flatMap(([name, inner]) => referencesIn(inner, name, depth + 1));
  const text = String(value ?? '');
  if (text.length > 80 || /\s/.test(text) || FRESH_KEY.test(key.slice(0, 100))) return [];
  return ID_KEY.test(key.slice(-20)) || (ID_FORM.test(text) && /\d{3}|\d[A-Z]|[A-Z]\d/.test(text)) ? [text] : [];
}

/** No more of a call's arguments are kept by name. */
const MOST_NAMED = 4;

/** The arguments that each name one thing, as `Action.references` has them. A key that is no plain word may be content. */
export function namedReferences(args: Value, seed: number): (string | number)[] | undefined {
  let named: (string | number)[] | undefined;
  if (!isFields(args)) return undefined;
  for (const key in args) {
    const value = args[key];
    if (typeof value === 'object' || !/^[A-Za-z_]{1,40}$/.test(key) || referencesIn(value, key).length === 0) continue;
    let hash = seed;
    for (const character of String(value)) hash = Math.imul(hash ^ character.charCodeAt(0), 0x01000193);
    named ??= [];
    if (named.push(key, shortened(hash)) === 2 * MOST_NAMED) break;
  }
  return named;
}
