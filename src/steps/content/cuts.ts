// Content that has lost its end, to a limit on attributes or to the agent's own framework.
import type { Span, Value } from '../../otlp/span.js';
import { keysMatching } from './values.js';

const SHORTEST_LIMIT = 100;
const CUT_MARK = /\btruncated\b|characters omitted/i;
const ELLIPSIS = /(?:\.{3}|…)\W{0,3}$/;

const contentKeys = keysMatching(
  /messages?|content|arg(?:ument)?s|result|input|output|prompt|completion|request|response|instructions/i,
);

const isRound = (size: number): boolean =>
  size >= 250 && (size % 1024 === 0 || size % 1000 === 0 || (size & (size - 1)) === 0 || size === 4095);

/** The length at which a limit has probably cut a text: it has a round one, or is JSON with no end. */
export function cutLength(text: string): number | undefined {
  if (text.length < SHORTEST_LIMIT) return undefined;
  const round = [Buffer.byteLength(text), text.length].find(isRound);
  const unclosed = /^\s*(?:\[\s*){0,2}[{[]\s*"/.test(text) && !'}]'.includes(text.trimEnd().at(-1)!);
  return round ?? (unclosed ? text.length : undefined);
}

/**
 * Whether a text has probably lost its end. `given` is the value that it was read from, which is whole if it could be parsed.
 * People end short sentences with an ellipsis too, and whole ones have a round length now and then.
 */
export const looksCut = (text: string, given: Value | undefined): boolean =>
  CUT_MARK.test(text.slice(-80)) ||
  (text.length >= SHORTEST_LIMIT && ELLIPSIS.test(text.slice(-8))) ||
  (given === text && !/[.?!]$/.test(text) && cutLength(text) !== undefined);

/** A span's longest prompt, reply, argument or result. A limit on the length of attributes cuts that first. */
export function longestContent(span: Span): string {
  let longest = '';
  for (const { attributes } of [span, ...span.events.slice(-8)]) {
    for (const key of contentKeys(attributes).slice(-256)) {
      const value = attributes.get(key);
      if (typeof value === 'string' && value.length > longest.length) longest = value;
    }
  }
  return longest;
}
