// Users' regular expressions. They are written as JavaScript's and run by RE2, so that no text can stall one.
import { RE2JS } from '@bufbuild/re2';
import { z } from 'zod';
import { causeOf } from './input-error.js';

export type Matcher = (text: string) => boolean;

/** A piece of an expression: a group's opening, syntax that RE2 shares, or something that matches one character. */
const TOKEN =
  /(\((?:\?(?:<?[=!]|<[^>(]*>?|.))?)|(\{\d+(?:,\d*)?\}|\\[bB1-9]|\\k<|[)|^$*+?])|\[(?:\\.|[^\]\\])*\]?|\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|c[a-zA-Z]|0[0-7]{0,2}|.)|./gs;

const NOT_LINEAR: [token: RegExp, construct: string, advice: string][] = [
  [/^\(\?=/, 'a lookahead', 'match that text itself, as in "a.*b|b.*a" for "(?=.*a)(?=.*b)"'],
  [/^\(\?!/, 'a negative lookahead', 'say what may follow instead, as in "a([^b]|$)" for "a(?!b)"'],
  [/^\(\?<=/, 'a lookbehind', 'match that text itself, as in "ab" for "(?<=a)b"'],
  [/^\(\?<!/, 'a negative lookbehind', 'say what may come before instead, as in "(^|[^a])b" for "(?<!a)b"'],
  [/^\\(?:[1-9]|k<)/, 'a backreference', 'spell out the cases, as in "aa|bb" for "(a|b)\\1"'],
];

/** Names what an expression has that only backtracking can match, and says how to do without it. */
export function backtrackingIn(source: string): string | undefined {
  for (const token of source.match(TOKEN) ?? []) {
    const [, construct, advice] = NOT_LINEAR.find(([pattern]) => pattern.test(token)) ?? [];
    if (construct) return `"${token}" is ${construct}, which cannot be matched in linear time; ${advice}`;
  }
  return undefined;
}

/** JavaScript sees the halves of a surrogate pair as two characters. So does RE2, once the first is moved up a plane. */
const PLANE = 0x10000;
const FIRST_HALF = 0xd800;
const unpaired = (text: string): string =>
  text.replace(/[\ud800-\udbff]/g, (half) => String.fromCodePoint(half.charCodeAt(0) + PLANE));

let everyCharacter: string | undefined;

/** Lists the characters that JavaScript takes a piece to match, since RE2 has other ideas of `\s`, `.` and escapes. */
function spelledOut(piece: string, flags: string): string {
  everyCharacter ??= Buffer.from(new Uint16Array(PLANE).map((_, code) => code).buffer).toString('utf16le');
  const range = (from: number, to: number): string => `\\x{${from.toString(16)}}-\\x{${to.toString(16)}}`;
  const ranges = [...everyCharacter.matchAll(new RegExp(`(?:${piece})+`, `g${flags}`))].map(({ 0: run, index }) => {
    const last = index + run.length - 1;
    return range(index, last) + (last < FIRST_HALF ? '' : range(index + PLANE, last + PLANE));
  });
  return `[${ranges.join('') || `^${range(0, 0x10ffff)}`}]`;
}

function compile(source: string, flags: '' | 'i'): RE2JS {
  const translated = source.replace(TOKEN, (token, opening?: string, shared?: string) => {
    if (opening && !/^\((?:\?[:<]|$)/.test(opening)) throw new Error('a group cannot set flags; write "[Aa]" for "a"');
    return opening ? '(?:' : (shared ?? (!flags && /^\w$/.test(token) ? token : spelledOut(token, flags)));
  });
  return RE2JS.compile(translated);
}

/** Why an expression cannot be used, if it cannot. */
export function faultIn(source: string): string | undefined {
  try {
    const fault = backtrackingIn(source);
    if (fault) return fault;
    new RegExp(source);
    compile(source, '');
    return undefined;
  } catch (error) {
    const cause = causeOf(error);
    return cause.includes('invalid repeat count')
      ? 'a count may be at most 1000, and so may the product of nested counts; use "*" or "+"'
      : `not a valid regular expression: ${cause.split(': ').at(-1)}`;
  }
}

/** A setting that holds a regular expression. Match with it through `compileExpression` or `compileName`. */
export const expressionSchema = z.string().superRefine((source, context) => {
  const message = faultIn(source);
  if (message) context.addIssue({ code: 'custom', message });
});

/** Whether a text holds a match. docs/reference/steps.md gives the costs. */
export function compileExpression(source: string): Matcher {
  const expression = compile(source, '');
  return (text) => expression.test(unpaired(text));
}

/** Whether the whole of a name matches, in any case. It compiles at first use, since most dialects never meet a span. */
export function compileName(source: string): Matcher {
  let expression: RE2JS | undefined;
  return (name) => {
    expression ??= compile(source, 'i');
    return expression.testExact(unpaired(name));
  };
}
