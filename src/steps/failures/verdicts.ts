// Whether the result of a check, such as one of identity, says no. A rule's condition need not guess so.
import type { Value } from '../../otlp/span.js';
import { isFields } from '../content/values.js';

/** It says no in a check's own words, or only in words such as `false`, which from another tool may be good news. */
export type Denial = 'verify' | 'confirm';

const PASSED = /^(?:verified|verification|authenticated|authori[sz]ed|valid|validated|allowed|approved|eligible)$/;
const MATCHED = /^(?:match|matched|matches|passed|confirmed|identified|correct)$/;
const FAILED = /^(?:denied|rejected|unverified|unauthori[sz]ed|unauthenticated|invalid|mismatch)$/;
/** A key that begins so is about the whole check, as `identity_verified` is and `email_verified` is not. */
const WHOLE = /^(?:is|was|has|identity|id|user|customer|caller|account)?$/;
const STATUS_KEY = /(?:status|state|result|outcome|decision|verdict|verification)$/i;
const FLAG = /^(?:true|false|yes|no)$/i;

const SAYS_NO =
  /^\W{0,3}(?:denied|rejected|invalid|incorrect|wrong)\b|\b(?:unverified|unauthori[sz]ed|unauthenticated|(?<!no )mismatch|(?:not|n't|cannot|never|unable to|failed to) (?:be |been |yet )?(?:verif|authenticat|authori[sz]|valid|eligible)|(?:verification|authentication|validation|check) (?:has |was )?(?:fail|unsuccessful|denied|pending|required|expired))/i;
const MAY_SAY_NO = /^\W{0,3}(?:no|false|fail(?:ed|ure)?|pending|expired|locked)\W{0,3}$|(?:\bnot?|n't) match/i;
const SAYS_YES = /^(?:verified|authenticated|authori[sz]ed|valid|confirmed|approved|passed)$/i;

const LONGEST_TEXT = 300;
const MAX_DEPTH = 3;

function denialInText(text: string): Denial | undefined {
  if (text.length > LONGEST_TEXT) return undefined;
  const [sentence = ''] = text.replaceAll('_', ' ').split(/[.;!] |\n/, 1);
  return SAYS_NO.test(sentence) ? 'verify' : MAY_SAY_NO.test(sentence) ? 'confirm' : undefined;
}

/** What one field says: no, yes, or nothing. */
function verdictOf(word: string, value: Value): Denial | true | undefined {
  if (typeof value === 'string' && STATUS_KEY.test(word)) return SAYS_YES.test(value) || denialInText(value);
  const flag = typeof value === 'string' && FLAG.test(value) ? /^[ty]/i.test(value) : value;
  if (typeof flag !== 'boolean') return undefined;
  if (FAILED.test(word)) return flag ? 'verify' : undefined;
  if (PASSED.test(word)) return flag || 'verify';
  return MATCHED.test(word) ? flag || 'confirm' : !flag && STATUS_KEY.test(word) ? 'confirm' : undefined;
}

/** The outermost fields that speak of the whole check settle it. Failing those, any part that says no does. */
function denialInFields(level: readonly Record<string, Value>[], depth: number): Denial | undefined {
  const [whole, parts]: (Denial | true)[][] = [[], []];
  const inner: Record<string, Value>[] = [];
  for (const object of level) {
    for (const key in object) {
      const value = object[key]!;
      if (isFields(value)) inner.push(value);
      const speaks =
        typeof value === 'string'
          ? value.length <= 40 && (FLAG.test(value) || STATUS_KEY.test(key))
          : typeof value === 'boolean';
      if (!speaks) continue;
      const words = key.slice(-60).split(/[_ -]|(?<=[a-z])(?=[A-Z])/);
      const verdict = verdictOf(words.at(-1)!.toLowerCase(), value);
      if (verdict) (WHOLE.test(words.at(-2)?.toLowerCase() ?? '') ? whole : parts)!.push(verdict);
    }
  }
  const verdicts = whole!.length > 0 ? whole! : parts!;
  if (verdicts.length > 0) return verdicts.includes('verify') ? 'verify' : verdicts.find((each) => each !== true);
  return inner.length > 0 && depth < MAX_DEPTH ? denialInFields(inner, depth + 1) : undefined;
}

export function denialIn(result: Value | undefined): Denial | undefined {
  if (typeof result === 'string') return denialInText(result);
  return isFields(result) ? denialInFields([result], 1) : result === false ? 'confirm' : undefined;
}
