// Why a call failed, as far as the text of its error tells.

import { edgesOf } from '../content/values.js';
import type { CallError, ErrorClass } from './error-class.js';
import { causeIn, saysNotFound } from './outcome.js';

/** A number is a status only where it is called one, opens the error or has its reason phrase: "Room 503" has none. */
const STATUS =
  /(?:^\W{0,3}|\b(?:http(?:\/[\d.]{1,3})?|status(?:[ _]?code)?|(?:error|response)[ _]?code|code|error|exception|fehler|erreur|(?:returned|responded|answered|failed|got)(?: with)?(?: an?)?)\W{1,4}|\((?=\d{3}\)))([45]\d\d)(?![\w-]|\.\d)|\b([45]\d\d)\W{1,3}(?:bad (?:req|gate)|unauthori|forbidden|too many req|internal server|(?:client|server) error|service (?:temporarily )?unavail|(?:gateway|request) time)/i;

// biome-ignore format: a table
const BY_STATUS: Record<number, ErrorClass> = {
  400: 'invalid', 401: 'auth', 403: 'auth', 404: 'not_found', 405: 'invalid', 407: 'auth', 408: 'timeout', 410: 'not_found',
  413: 'invalid', 415: 'invalid', 422: 'invalid', 429: 'rate_limit', 501: 'other', 504: 'timeout', 524: 'timeout',
};

// biome-ignore format: a table
const OUTAGES: [ErrorClass, RegExp][] = [
  ['rate_limit', /\brate.?limit|too many requests|throttl|resource.?exhausted|\b(?:api|usage|request|current|insufficient).quota|quota.(?:exceeded|exhausted)/i],
  ['timeout', /timed.?out|time.?out(?! (?:must|should|value|param|is required))|deadline.?exceeded|took too long|(?:did not|didn't) (?:respond|answer) (?:in|within)/i],
  ['auth', /\b(?:invalid|incorrect|expired|missing|revoked|bad|no)[ _](?:x-)?(?:api[ _-]?key|credentials?|(?:access|auth|bearer|oauth|refresh)[ _]token|grant)|(?:api[ _-]?key|credentials?|(?:access|auth|bearer|oauth|refresh|security) token)[^.\n]{0,40}(?:expired|invalid|revoked|missing|not (?:set|valid)|rejected)|token.?(?:has )?expired|ExpiredToken|Authentication(?:Error|Exception)|\bunauthenticated\b|(?:^|: )\W?unauthori[sz]ed\W{0,3}$/i],
  // What is unavailable must be a service. An item, a seat or a slot that is unavailable is an answer.
  ['unavailable', /(?:service|server|upstream|backend|gateway|database|db|api|system|endpoint|provider|host|network|cluster|processor)s?.?(?:(?:is|are|was|seems) )?(?:(?:temporarily|currently) )?(?:unavailable|down\b|offline|unreachable|not (?:responding|reachable)|(?:under|in) maintenance)/i],
  ['unavailable', /connect(?:ion)?.?(?:error|exception|refused|reset|closed|lost|fail|abort)|(?:refused|reset|closed|lost) (?:the )?connection|(?:could ?n.?o?t|cannot|unable to|failed to) (?:connect|reach|resolve host|establish)/i],
  ['unavailable', /\bE(?:CONN|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH)|socket hang up|fetch failed|name resolution|name or service not known|network.?error|internal.?server.?error|bad.?gateway|overloaded|\boutage\b|circuit.?(?:breaker )?(?:is )?open|(?:^|[:.] ?)UNAVAILABLE\b/i],
];

// biome-ignore format: a table
const OTHERS: [ErrorClass, RegExp][] = [
  ['invalid', /\binvalid\b|\bmalformed\b|\b(?:should|must) (?:be|have|match|not)\b|does ?n.?o?t (?:match|add up)|\bmismatch|\b(?:Value|Type)Error\b|\bbad.?request/i],
  ['refused', /\b(?:cannot|can't|can not|may not) be\b|\bnot (?:eligible|allowed|permitted|enough|available|authori[sz]ed|supported|refundable)|\b(?:ineligible|insufficient|already|declined|denied|rejected|refused|forbidden|unavailable|expired|exceeds|locked|frozen|closed|policy)\b|out of stock|sold out|\bno longer\b|\btoo late\b/i],
  ['unavailable', /try again (?:later|in)/i],
];

/** Nothing, if the text does not tell. */
export function errorIn(error: string): CallError | undefined {
  const cause = causeIn(error);
  // These quote the call itself, which may hold any word.
  if (cause === 'refused' || cause === 'declined') return { class: 'refused' };
  if (cause === 'unknown_tool') return { class: 'invalid' };
  // A stack trace has its error at the end.
  const text = edgesOf(error, 400);
  const outage = OUTAGES.find(([, words]) => words.test(text))?.[0];
  const found = STATUS.exec(text);
  const status = Number(found?.[1] ?? found?.[2]);
  if (status === 403 && outage === 'rate_limit') return { class: outage, status };
  if (status) return { class: BY_STATUS[status] ?? (status < 500 ? 'refused' : 'unavailable'), status };
  if (cause === 'invalid_arguments') return { class: 'invalid' };
  const name = outage ?? (saysNotFound(text) ? 'not_found' : OTHERS.find(([, words]) => words.test(text))?.[0]);
  return name && { class: name };
}
