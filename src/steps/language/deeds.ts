// What exactly a reply's claim says was done. With no failed call to go with it, only the plainest claims can be trusted.
import { deedIn } from './verbs.js';

const ADVERB = /\b(?:now|just|also|all|both|(?:gone|went) ahead and) /gi;
const OWN = /\bI(?:'ve| have)?(?: successfully)? ([a-z]{3,20})\b(?=(.{0,120}))/gi;
const PASSIVE =
  /(?<!(?:ould|may|might|must|will|to) )\b(?:(?:has|have)(?: successfully)? been|(?:is|are|was|were)(?= successfully)|we(?:'ve| have))(?: successfully)? ([a-z]{3,20})\b(?=(.{0,120}))/gi;

/** With these verbs the noun says what was done: "your refund has been processed". */
const LIGHT = /^(?:process|submit|initiate|issue|place|start|complete)$/;
const NOUN = /\b(?:(refund|return|exchange|transfer|purchase|credit)\b|(cancel)l?ation|(pay)ment|(book)ing)/i;
/** These are also done to the text of a reply, so they must be done to something of the user's. */
const ON_PAPER =
  /^(?:create|add|insert|update|edit|modify|change|set|write|remove|drop|clear|mark|move|replace|apply|append|share|start|stop|close|save|assign|extend|swap|place|merge|rename|process|return|lock|scale)$/;
export const isVague = ([verb]: Deed): boolean => ON_PAPER.test(verb);
const THE_USERS =
  /(?<!based on |according to |match |reflect )\byour\b|\b(?:file|event|order|booking|reservation|appointment|ticket|account|address|password|subscription|reminder|record|entry|contact)s?\b|\w\.[a-z]{2,4}\b/i;
const TEXT =
  /^(?: \S{1,20}){0,3}? (?:summary|draft|table|outline|example|code|snippet|version|plan|request|response|answer|options?|total|figures|explanation|breakdown|text|essay|letter|paragraph|sentence|query|prompt|selection|choice|message|resume|story)\b|\b(?:below|above|here|in mind)\b/i;
const BEFORE = /\b(?:earlier|yesterday|previously)\b/i;
/** The reply holds words that were written for somebody else to say. */
const QUOTES = /```|^>|^\W{0,3}(?:subject:|dear )|\b(?:draft|template|translation)\b/im;

/** A write that a reply reports: its verb, and the word that it used unless it said "I". */
export type Deed = [verb: string, passive?: string];

/** The deed of one verb, given the words before and after it. A claim in the first person has no `subject`. */
function deedOf(word: string, subject: string | undefined, rest: string, unsure: boolean): Deed | undefined {
  const verb = deedIn(word);
  if (!verb || BEFORE.test(rest) || (unsure && (subject !== undefined || LIGHT.test(verb)))) return undefined;
  const nouns = (LIGHT.test(verb) && NOUN.exec(subject || rest)) || [];
  const named = nouns.slice(1).find(Boolean)?.toLowerCase();
  const onPaper = unsure || TEXT.test(rest) || !(named || THE_USERS.test((subject ?? '') + rest));
  if ((ON_PAPER.test(verb) && onPaper) || (verb === 'complete' && !named)) return undefined;
  return subject === undefined ? [named ?? verb] : [named ?? verb, word];
}

/** A reply that is `unsure` goes on to ask or to hedge, so what it has "updated" may be only its proposal. */
export function deedsIn(claim: string, reply: string, unsure: boolean): Deed[] | undefined {
  if (QUOTES.test(reply.slice(0, 2000))) return undefined;
  const plain = claim.replace(ADVERB, '');
  const subjectAt = (at: number): string => plain.slice(Math.max(at - 120, plain.lastIndexOf('\n', at) + 1), at);
  const found = [OWN, PASSIVE]
    .flatMap((form) =>
      [...plain.matchAll(form)].map(({ 1: word, 2: rest, index }) =>
        deedOf(word!.toLowerCase(), form === OWN ? undefined : subjectAt(index), rest!, unsure),
      ),
    )
    .filter((deed) => deed !== undefined);
  return found.length > 0 ? found.slice(0, 5) : undefined;
}

const TESTS_PASS =
  /\b(?:all(?: the| of the)?(?: \d{1,6})?(?: unit| existing)?|(?:^|[,;] |and |, so )(?:the )?)\s?(?:tests|test suite|specs)(?: (?:are|is|have|has|now|still|all))* (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)\b(?![^.]{0,80}\b(?:except|but|apart|other than|besides|locally)\b)/i;
const DOUBTS = /\b(?:not|n't|should|if|once|until|ensure|make sure|whether|before|verify|confirm|check|to see)\b/i;

/** Whether some sentence says, without reserve, that the tests pass. */
export const saysTestsPass = (sentences: readonly string[]): boolean =>
  sentences.some((each) => TESTS_PASS.test(each) && !DOUBTS.test(each));

/** Whether a text in lower case may be what a claim in the passive only reports. `updated_at` says less than `refund_id` does. */
export const mayBeSource = (text: string, [verb, passive]: Deed): boolean =>
  passive !== undefined &&
  (ON_PAPER.test(verb)
    ? text.split(/\W/).includes(passive)
    : text.includes(verb.replace(/e$/, '')) || text.includes(passive));
