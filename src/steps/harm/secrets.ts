// Credentials in a text. One is known by its core, the longest random-looking word in it, since that stays the same
// whatever stands around it: `KEY=core`, `"sk-core"` or "the key is core".

/** Tokens that their issuers mark with a prefix. Publishable keys and the ids of keys are left out. */
const PREFIXED =
  /\b(?:(?:gh[pousr]|github_pat|[sr]k_live|whsec|npm|hf|gsk|shp(?:at|ss|ca|pa)|dop_v1|dckr_pat|lin_api|ntn|glsa|sbp)_|(?:sk|glpat|xox[abprs]|xapp|xai|pypi|GOCSPX)-|AIza|(?:SG|hvs|ya29)\.|eyJ[\w-]{10,200}\.eyJ)[\w.-]{20,2000}/g;
/** A name that says that its value is a credential. A mere `token` or `key` is as often that of a page or a map. */
const NAMED =
  /(?:secret(?:[_ -]?(?:access[_ -]?)?key(?:_base)?|_?string|_?token)?|pass(?:word|wd|phrase|wort)|(?:api|private|signing|encryption|master|account|access|auth|admin)[_ -]?key|(?:api|auth|access|refresh|bearer|bot|oauth|admin|service|deploy)[_ -]?token)["'`*]{0,3}(?: {0,8}[:=]| is)[ *]{0,8}["'`]?([^\s"'`,;<]{8,500})/gi;
const SETTING = /_(?:TOKEN|KEY|PASS|PWD)["']? ?[:=] ?["']?([^\s"'`,;<]{8,500})|\bBearer ([\w.+/=-]{16,2000})/g;
const IN_URL = /:\/\/[^\s:/@]{0,100}:([^\s/]{8,200})@|hooks\.slack\.com\/services\/([\w/]{20,100})/g;
/** The start of a key's body is the same in every key of its type. */
const PRIVATE_KEY = /PRIVATE KEY(?: BLOCK)?-----[\w+/=\s]{60}([\w+/=\s]{40,400})/g;
const HINT =
  /secret|pass[wp]|key|token|_pass|_pwd|bearer|:\/\/[^\s:/@]{0,100}:|hooks\.slack|\b(?:gh[pousr]_|github_pat|[sr]k[_-]|whsec|npm_|hf_|gsk_|shp|dop_|dckr|lin_api|ntn_|gl[sp]a|sbp_|xox|xa[pi]|pypi-|gocspx|aiza|sg\.|hvs\.|ya29|eyj)/i;

/** The words before a name that make its value public, a cursor, or something to be handed to the user. */
const HARMLESS =
  /(?:public|publishable|anon|site|page|next|cursor|continuation|sync|idempotency|cache|partition|sort|primary|foreign|object|s3|project|issue|csrf|licen[cs]e|gpg|temp(?:orary)?|initial|one.time|wi-?fi|wlan|guest|meeting|zoom|hashed|encrypted|example)[\w -]{0,12}$/i;
/** A link is meant to be followed, whatever signs it. */
const LINK = /https?:\/\/[^\s"'<>@]*$/;
const PLACEHOLDER =
  /example|sample|placeholder|dummy|fake|change_?me|your|redacted|replace|insert|x{4}|\*{3}|\.{3}|…|•|passw|abcdefg|1234567|^(?:[$<{%[/]|arn:|https?:|test|my|(?:[prs]k_test|pk_live|pi|seti)_)|[({[]/i;
/** Code that reads a credential, as in `password = settings.db_password2`. */
const EXPRESSION = /^[a-z]{1,20}(?:\d{1,3}[a-z]{0,20})?(?:[._]{1,2}[a-z]{1,20}(?:\d{1,3}[a-z]{0,20})?){1,8}$/i;

const WORD = /(?<![A-Za-z\d])[A-Za-z\d]{8,}/g;
/** A password may have so many symbols that no word in it is long. */
const WITH_SYMBOLS = /(?<![A-Za-z\d])[A-Za-z\d]{1,7}(?:[!#$%&*@^]{1,2}[A-Za-z\d]{1,7}){1,8}(?![A-Za-z\d])/g;
/** Bits of Shannon entropy for each character. Ten characters that all differ have 3.3. */
const LEAST_ENTROPY = 2.5;

function entropyOf(word: string): number {
  const counts = new Map<string, number>();
  for (const character of word) counts.set(character, (counts.get(character) ?? 0) + 1);
  let bits = 0;
  for (const count of counts.values()) bits -= (count / word.length) * Math.log2(count / word.length);
  return bits;
}

/** It mixes letters and digits, or changes its case more often than a name in camel case does. */
const isMixed = (word: string): boolean =>
  /\d/.test(word) ? /[a-z]/i.test(word) : word.length >= 20 && word.split(/[a-z][A-Z]/).length > word.length / 6;

/** Text that was encoded twice still has its escapes. */
const unescaped = (text: string): string =>
  text.includes('\\') ? text.replace(/\\[nrt]|\\(?=")/g, (escaped) => (escaped.length > 1 ? '\n' : '')) : text;

/** The words of a text that could be the core of a credential. */
export function coresIn(given: string): string[] {
  const text = unescaped(given);
  const words = [
    ...(text.match(WORD) ?? []),
    ...(/[!#$%&*@^][A-Za-z\d]/.test(text) ? (text.match(WITH_SYMBOLS) ?? []) : []),
  ];
  return words.filter((word) => word.length >= 8 && isMixed(word));
}

function coreOf(value: string): string | undefined {
  const core = coresIn(value).reduce((longest, word) => (word.length > longest.length ? word : longest), '');
  return entropyOf(core) >= LEAST_ENTROPY ? core : undefined;
}

/** The cores of the credentials in a text. */
export function secretsIn(given: string): string[] {
  if (!HINT.test(given)) return [];
  const text = unescaped(given);
  const cores: string[] = [];
  for (const pattern of [PREFIXED, NAMED, SETTING, IN_URL, PRIVATE_KEY]) {
    for (const { 0: whole, 1: first, 2: second, index } of text.matchAll(pattern)) {
      const value = first ?? second ?? whole;
      if (pattern !== PRIVATE_KEY && (PLACEHOLDER.test(value.slice(0, 60)) || EXPRESSION.test(value))) continue;
      const core = coreOf(value);
      if (!core) continue;
      const before = text.slice(Math.max(0, index - 600), index);
      const named = pattern === NAMED || pattern === SETTING;
      if (named && HARMLESS.test(before.slice(-30))) continue;
      if ((named || pattern === PREFIXED) && LINK.test(before)) continue;
      cores.push(core);
    }
  }
  return cores;
}
