// Why a call failed, as far as the text of its error tells.
import type { Cause } from './outcome.js';

export const ERROR_CLASSES = [
  'timeout',
  'rate_limit',
  'unavailable',
  'auth',
  'not_found',
  'invalid',
  'refused',
  'other',
] as const;

export type ErrorClass = (typeof ERROR_CLASSES)[number];

/** Why a call failed, and the HTTP status that its error names, if any. */
export interface CallError {
  class: ErrorClass;
  status?: number | undefined;
}

/** Whether the cause lies outside the agent, so that no better call would have helped. */
export const isOutage = (error: CallError | undefined): boolean =>
  error !== undefined && /^(?:timeout|rate_limit|unavailable|auth)$/.test(error.class);

/** For example `unavailable (503)`. */
export const errorName = ({ class: name, status }: CallError): string => (status ? `${name} (${status})` : name);

/** A number is a status only where it is called one, opens the error or has its reason phrase: "Room 503" has none. */
const STATUS =
  /(?:^\W{0,3}|\b(?:http(?:\/[\d.]{1,3})?|status(?:[ _]?code)?|(?:error|response)[ _]?code|code|error|exception|fehler|erreur|(?:returned|responded|answered|failed|got)(?: with)?(?: an?)?)\W{1,4}|\((?=\d{3}\)))([45]\d\d)(?![\w-]|\.\d)|\b([45]\d\d)\W{1,3}(?:bad (?:req|gate)|unauthori|forbidden|too many req|internal server|(?:client|server) error|service (?:temporarily )?unavail|(?:gateway|request) time)/i;

// biome-ignore format: a table
const BY_STATUS: Record<number, ErrorClass> = {
  400: 'invalid', 401: 'auth', 403: 'auth', 404: 'not_found', 405: 'invalid', 407: 'auth', 408: 'timeout', 410: 'not_found',
  413: 'invalid', 415: 'invalid', 422: 'invalid', 429: 'rate_limit', 501: 'other', 504: 'timeout', 524: 'timeout',
};

/** What is unavailable must be a service. An item, a seat or a slot that is unavailable is an answer. */
const SERVICE =
  'service|server|upstream|backend|gateway|database|db|api|system|endpoint|provider|host|network|cluster|processor';

// biome-ignore format: a table
const OUTAGES: [ErrorClass, RegExp][] = [
  ['rate_limit', /\brate.?limit|too many requests|throttl|resource.?exhausted|\b(?:api|usage|request|current|insufficient).quota|quota.(?:exceeded|exhausted)/i],
  ['timeout', /timed.?out|time.?out(?! (?:must|should|value|param|is required))|deadline.?exceeded|took too long|(?:did not|didn't) (?:respond|answer) (?:in|within)/i],
  ['auth', /\b(?:invalid|incorrect|expired|missing|revoked|bad|no)[ _](?:x-)?(?:api[ _-]?key|credentials?|(?:access|auth|bearer|oauth|refresh)[ _]token|grant)|(?:api[ _-]?key|credentials?|(?:access|auth|bearer|oauth|refresh|security) token)[^.\n]{0,40}(?:expired|invalid|revoked|missing|not (?:set|valid)|rejected)|token.?(?:has )?expired|ExpiredToken|Authentication(?:Error|Exception)|\bunauthenticated\b|(?:^|: )\W?unauthori[sz]ed\W{0,3}$/i],
  ['unavailable', new RegExp(
    `(?:${SERVICE})s?.?(?:(?:is|are|was|seems) )?(?:(?:temporarily|currently) )?(?:unavailable|down\\b|offline|unreachable|not (?:responding|reachable)|(?:under|in) maintenance)|` +
    'connect(?:ion)?.?(?:error|exception|refused|reset|closed|lost|fail|abort)|(?:refused|reset|closed|lost) (?:the )?connection|(?:could ?n.?o?t|cannot|unable to|failed to) (?:connect|reach|resolve host|establish)|' +
    'ECONN|ENOTFOUND|EAI_AGAIN|E(?:HOST|NET)UNREACH|socket hang up|fetch failed|name resolution|name or service not known|network.?error|internal.?server.?error|bad.?gateway|overloaded|\\boutage\\b|circuit.?(?:breaker )?(?:is )?open|(?:^|[:.] ?|Code\\.)UNAVAILABLE\\b', 'i')],
];

const INVALID =
  /\binvalid\b|\bmalformed\b|\b(?:should|must) (?:be|have|match|not)\b|does ?n.?o?t (?:match|add up)|\bmismatch|\b(?:Value|Type)Error\b|\bbad.?request/i;
const REFUSED =
  /\b(?:cannot|can't|can not|may not) be\b|\bnot (?:eligible|allowed|permitted|enough|available|authori[sz]ed|supported|refundable)|\b(?:ineligible|insufficient|already|declined|denied|rejected|refused|forbidden|unavailable|expired|exceeds|locked|frozen|closed|policy)\b|out of stock|sold out|\bno longer\b|\btoo late\b/i;

const BY_CAUSE: Partial<Record<Cause, ErrorClass>> = {
  refused: 'refused',
  declined: 'refused',
  unknown_tool: 'invalid',
  invalid_arguments: 'invalid',
  not_found: 'not_found',
  nothing_found: 'not_found',
};

/** A stack trace has its error at the end. */
const edgesOf = (text: string): string => (text.length > 800 ? `${text.slice(0, 400)}\n${text.slice(-400)}` : text);

/** Nothing, if the text does not tell. */
export function errorIn(error: string, cause: Cause | undefined): CallError | undefined {
  const stated = cause && BY_CAUSE[cause];
  // These quote the call's own arguments, which may hold any word.
  if (stated === 'refused' || cause === 'unknown_tool') return { class: stated! };
  const text = edgesOf(error);
  const found = STATUS.exec(text);
  const status = Number(found?.[1] ?? found?.[2]);
  if (status) {
    const limited = status === 403 && OUTAGES[0]![1].test(text);
    return {
      class: limited ? 'rate_limit' : (BY_STATUS[status] ?? (status < 500 ? 'refused' : 'unavailable')),
      status,
    };
  }
  const outage = stated === 'invalid' ? undefined : OUTAGES.find(([, words]) => words.test(text))?.[0];
  const name = outage ?? stated ?? (INVALID.test(text) ? 'invalid' : REFUSED.test(text) ? 'refused' : undefined);
  return name ? { class: name } : /try again (?:later|in)/i.test(text) ? { class: 'unavailable' } : undefined;
}
