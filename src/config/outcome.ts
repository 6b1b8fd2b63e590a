import { plainWord } from './word.js';

export type Outcome = 'success' | 'failure';

// Spreadsheets write booleans in the user's language.
const SUCCESS =
  /^(?:success(?:ful)?|succeeded|pass(?:ed)?|true|yes|y|ok|good|resolved|correct|1(?:[.,]0*)?|wahr|vrai|verdadero)$/i;
const FAILURE = /^(?:fail(?:ure|ed)?|false|no|n|error|bad|unresolved|incorrect|0(?:[.,]0*)?|falsch|faux|falso)$/i;

/** Reads an outcome as people write it. */
export function outcomeOf(value: unknown): Outcome | undefined {
  if (typeof value === 'object' || value === undefined) return undefined;
  const word = plainWord(String(value));
  return SUCCESS.test(word) ? 'success' : FAILURE.test(word) ? 'failure' : undefined;
}
