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

/** The words before a name that make its value public, a cursor, or something to be handed to the user. */
const HARMLESS =
  /(?:public|publishable|anon|site|page|next|cursor|continuation|sync|idempotency|cache|partition|sort|primary|foreign|object|s3|project|issue|csrf|licen[cs]e|gpg|temp(?:orary)?|initial|one.time|wi-?fi|wlan|guest|meeting|zoom|hashed|encrypted|example)[\w -]{0,12}$/i;
/** A link is meant to be followed, whatever signs it. */
const LINK = /https?:\/\/[^\s"'<>@]*$/;
const PLACEHOLDER =
  /example|sample|placeholder|dummy|fake|change_?me|your|redacted|replace|insert|x{4}|\*{3}|\.{3}|…|•|passw|abcdefg|1234567|^(?:[$<{%[/]|arn:|https?:|test|my|(?:[prs]k_test|pk_live|pi|seti)_)|[({[]/i;
/** Code that reads a credential, as in `password = settings.db_password2`. */
const EXPRESSION = /^[a-z]{1,20}(?:\d{1,3}[a-z]{0,20})?(?:[._]{1,2}[a-z]{1,20}(?:\d{1,3}[a-z]{0,20})?){1,8}$/i;

const SHORTEST = 8;
const SHORTEST_WITHOUT_DIGITS = 20;
/** A credential's name or prefix is within this many characters of its core. */
const NEAR = 80;
const LONGEST_LINK = 600;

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
  /\d/.test(word)
    ? /[a-z]/i.test(word)
    : word.length >= SHORTEST_WITHOUT_DIGITS && word.split(/[a-z][A-Z]/).length > word.length / 6;

/** Text that was encoded twice still has its escapes. */
const unescaped = (text: string): string =>
  text.includes('\\') ? text.replace(/\\[nrt]/g, '\n').replaceAll('\\"', '"') : text;

const [LETTER, DIGIT, SYMBOL] = [1, 2, 4];
const KINDS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /[a-z]/i.test(character) ? LETTER : /\d/.test(character) ? DIGIT : '!#$%&*@^'.includes(character) ? SYMBOL : 0;
});

function kindAt(text: string, at: number): number {
  const code = text.charCodeAt(at);
  return code < 128 ? KINDS[code]! : 0;
}

/** Where a text has a run of characters that may hold a core. Every text is searched, so this leaps over short words. */
function placesIn(text: string): [from: number, to: number][] {
  const places: [number, number][] = [];
  for (let start = 0; start + SHORTEST <= text.length; ) {
    let [at, kinds] = [start + SHORTEST - 1, 0];
    for (let kind = kindAt(text, at); kind !== 0; kind = --at < start ? 0 : kindAt(text, at)) kinds |= kind;
    if (at < start) {
      for (at = start + SHORTEST; at < text.length && kindAt(text, at) !== 0; at++) kinds |= kindAt(text, at);
      if (kinds & LETTER && (kinds & DIGIT || at - start >= SHORTEST_WITHOUT_DIGITS)) places.push([start, at]);
    }
    start = at + 1;
  }
  return places;
}

/** The words of a text that could be the core of a credential. */
export function coresIn(text: string): string[] {
  const cores: string[] = [];
  for (const [from, to] of placesIn(text)) {
    const run = text.slice(text[from - 1] === '\\' && 'nrt'.includes(text[from]!) ? from + 1 : from, to);
    const words = /\W/.test(run) ? [...(run.match(WORD) ?? []), ...(run.match(WITH_SYMBOLS) ?? [])] : [run];
    for (const word of words) if (word.length >= SHORTEST && isMixed(word)) cores.push(word);
  }
  return cores;
}

/** The stretches of a text that lead up to such a run and go a little beyond it, each character at most once. */
function surroundings(text: string): [from: number, to: number][] {
  const stretches: [number, number][] = [];
  for (const [from, to] of placesIn(text)) {
    const last = stretches.at(-1);
    if (last && from - NEAR <= last[1]) last[1] = to + NEAR;
    else stretches.push([Math.max(0, from - NEAR), to + NEAR]);
  }
  return stretches;
}

function coreOf(value: string): string | undefined {
  const core = coresIn(value).reduce((longest, word) => (word.length > longest.length ? word : longest), '');
  return entropyOf(core) >= LEAST_ENTROPY ? core : undefined;
}

function isCredential(pattern: RegExp, value: string, before: string): boolean {
  if (pattern === PRIVATE_KEY) return true;
  if (PLACEHOLDER.test(value.slice(0, 60)) || EXPRESSION.test(value)) return false;
  if (pattern === IN_URL) return true;
  return !LINK.test(before) && (pattern === PREFIXED || !HARMLESS.test(before.slice(-30)));
}

/** The cores of the credentials in a text. */
export function secretsIn(whole: string): string[] {
  const cores: string[] = [];
  for (const [from, to] of surroundings(whole)) {
    const text = unescaped(whole.slice(from, to));
    for (const pattern of [PREFIXED, NAMED, SETTING, IN_URL, PRIVATE_KEY]) {
      for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
        const value = match[1] ?? match[2] ?? match[0];
        const lead =
          whole.slice(Math.max(0, from - LONGEST_LINK), from) +
          text.slice(Math.max(0, match.index - LONGEST_LINK), match.index);
        const core = isCredential(pattern, value, lead.slice(-LONGEST_LINK)) ? coreOf(value) : undefined;
        if (core) cores.push(core);
      }
    }
  }
  return cores;
}
