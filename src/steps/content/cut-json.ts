import { Allow, parse } from 'partial-json';
import type { Value } from '../../otlp/span.js';

const MAX_LENGTH = 1_000_000;
/** The most levels of nesting, and the most lists and objects that are read past a syntax error. */
const MAX_BRACKETS = 64;

const STRING = /"[^"\\\p{Cc}]*(?:(?:\\["\\/bfnrt]|\\u[\dA-Fa-f]{4}|[\x7f-\x9f])[^"\\\p{Cc}]*)*"/uy;
const LITERAL = /(?:true|false|null|NaN|-?Infinity|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)/y;

/** How much of a text is the beginning of valid JSON that is not too deep. */
function validLength(text: string): number {
  const closers: string[] = [];
  let wanted: 'value' | 'key' | ':' | ',' = 'value';
  let previous = '';
  for (let at = 0; at < text.length; at++) {
    const char = text[at]!;
    if (' \n\r\t'.includes(char)) continue;
    if (char === closers.at(-1) && (wanted === ',' || previous === '[' || previous === '{')) {
      closers.pop();
      wanted = ',';
    } else if (wanted === ':' || wanted === ',') {
      if (char !== wanted) return at;
      wanted = char === ',' && closers.at(-1) === '}' ? 'key' : 'value';
    } else if (wanted === 'value' && (char === '[' || char === '{')) {
      if (closers.push(char === '[' ? ']' : '}') > MAX_BRACKETS) return at;
      wanted = char === '[' ? 'value' : 'key';
    } else {
      const token = wanted === 'key' || char === '"' ? STRING : LITERAL;
      token.lastIndex = at;
      if (!token.test(text)) return at;
      at = token.lastIndex - 1;
      wanted = wanted === 'key' ? ':' : ',';
    }
    previous = char;
  }
  return text.length;
}

/**
 * Parses JSON that was cut short, and throws if nothing can be saved. At each syntax error `partial-json` searches the
 * whole text and gives up one list or object, so it is shown only a few of those past the first error.
 */
export function parseCutJson(whole: string): Value {
  const text = whole.slice(0, MAX_LENGTH).trim();
  let end = validLength(text);
  for (let brackets = 0; end < text.length; end++) {
    if ('[{'.includes(text[end]!) && ++brackets > MAX_BRACKETS) break;
  }
  return parse(text.slice(0, end), Allow.OBJ | Allow.ARR) as Value;
}
