// What a user's turn says, as far as English stock phrases can tell.
import type { Config } from '../../config/schema.js';
import { isWriteVerb } from './verbs.js';

const ASSENT =
  /^\W{0,3}(?:yes|yeah|yep|ok(?:ay)?|sure|thanks|thank you|great|perfect|correct|confirm(?:ed)?|i confirm|go ahead|please (?:proceed|do|go ahead)|(?:sounds|looks) good|that(?:.s| is) (?:right|correct|fine)|no,? thank|bye|goodbye)\b(?!\W{1,3}but\b)/i;
const SCHEDULED =
  /\b(?:heartbeat|cron|(?:scheduled|periodic|automated|automatic|hourly|daily) (?:check|task|run|job|prompt|message|reminder|report))\b|^\W{0,3}system\b/i;
/** A harness marks what it says in the user's role with a tag or a label, such as `<task-notification>` or `[System]`. */
const NOTICE =
  /^\s{0,8}[<[(][\w -]{0,30}?(?:system|notif|notice|remind|auto|background|event|hook|harness|environment|runtime|internal|status|(?:tool|command|task|job)[ _-])[^\n>\])]{0,200}[>\])]/i;
const TAG = /<\/?[a-z][\w-]{0,40}>/gi;
/** It asks for something to be done once more. To ask once more, or about another thing, is not that. */
const AGAIN =
  /\b(?:do|try|run|send|post|pay|add|order|book|submit|e?mail|text|ping|notify|share|forward|print|apply|restart|deploy|refund|transfer)\b[^.?!:,]{0,50} (?:again|once more|one more time|a second time)\b|\bre-?(?:send|submit|post|order|do|run|issue)\b/i;
const ANOTHER =
  /(?:^\W{0,3}(?:and )?|\b(?:add|send|order|buy|get|give|make|print|post|pay|do|want|like|have) (?:me |us |him |her |them )?)(?:another|one more|a second|an extra|the same again)\b(?! (?:thing|question|issue|problem|request|order|matter|way|look|option|time[,:]))|\bsame again\b|\bmake (?:it|that) two\b/i;
const NOT_AGAIN = /\b(?:don.?t|do not|never|why) [^.?!,]{0,50}\b(?:again|another)\b/i;
/** A harness puts this in the place of a long history. It asks for nothing afresh. */
const SUMMARY = /summar(?:y of|i[sz]ed)|compact/i;
const CONTINUES =
  /\b(?:continue|go on|carry on|keep going|resume)\b(?! my)|\b(?:cut (?:off|short)|truncated|was empty|left off|you stopped|finish (?:your|the) (?:answer|reply|response))\b/i;
/** It asks for something new in the same words. */
const MOVES_ON = /\b(?:another|one more)\b(?! time)|\bnext\b(?! (?:week|month|year|\w{3,6}day))/i;
const FILLER = new Set(
  `a an the and or but so to of for in on at with about from as by that this it its is are was were be been am do does did
  i me my we our you your he she they what which how where when why can could would will should shall have has had not no
  please just really still again only actually already simply like said say told tell asked ask asking want wanted need needed
  get give know hello hi hey sorry now all any there here if s t m d ll ve re don didn doesn isn haven listen look question
  help once more time times one second third last get got yet answer come`.split(/\s+/),
);
/** A longer text, or one of more lines, is a document or a report rather than a request. */
const LONGEST_REQUEST = 600;
const MOST_LINES = 3;

const STOP_TOKEN = /###[A-Z_-]{3,30}###/;
const FAREWELL = /\b(?:bye|goodbye|that(?:.s| is| will be) (?:all|everything)|nothing else)\b/i;

/** Whether a user's turn ends the conversation. Its words would give the outcome away, and come too late to be of use. */
export const closes = (prompt: string): boolean =>
  STOP_TOKEN.test(prompt.slice(-600)) || (prompt.length < 200 && FAREWELL.test(prompt));

const INQUIRY =
  /(?:^|[.!?,] |\n|\band )(?:has|have|did|is|are|was|were|where|what|when|why|how|which|who|any)\b|\b(?:status|check|tell me|whether|wonder\w{0,3}|summar\w{1,5}|show me|news)\b/i;
const BARE_WORD = /(?<!\b(?:my|the|an?|your|our|this|that|any|you|they|i) )\b[a-z]{3,12}\b/g;

/** Whether a user's turn asks how things stand, and asks for no change. */
export function inquires(prompt: string): boolean {
  if (prompt.length > LONGEST_REQUEST || !INQUIRY.test(prompt) || ASSENT.test(prompt)) return false;
  return !prompt
    .toLowerCase()
    .replace(/\b(?:can|could|would|will) you /g, '')
    .match(BARE_WORD)
    ?.some(isWriteVerb);
}

export interface Intent {
  /** Its words without those that any request has. Nothing, for a short answer such as "yes". */
  words: string | undefined;
  /** The numbers among them. */
  numbers: string | undefined;
  scheduled: true | undefined;
  continues: true | undefined;
  again: boolean;
}

export function intentOf(prompt: string, { filler }: Config['phrases']): Intent {
  const opening = prompt.slice(0, 200);
  const notice = NOTICE.test(opening);
  // A notice may stand before what the user really wrote, and only by itself is it like a timer's.
  const automatic = notice ? !prompt.includes('</') || prompt.trimEnd().endsWith('>') : SCHEDULED.test(opening);
  const scheduled = (automatic && !SUMMARY.test(opening)) || undefined;
  const continues = (prompt.length < 300 && CONTINUES.test(opening)) || undefined;
  const brief = prompt.length <= LONGEST_REQUEST && prompt.split(/\n+/, MOST_LINES + 1).length <= MOST_LINES;
  const request = brief && !notice && !scheduled && !continues && !ASSENT.test(opening) && !MOVES_ON.test(prompt);
  // Chinese and Japanese have no spaces, so each of their characters counts as a word.
  const all =
    (request &&
      prompt
        .replace(TAG, ' ')
        .toLowerCase()
        .match(/[\u3040-\u9fff]|[\p{L}\p{N}]+/gu)) ||
    [];
  const words = all.filter((word) => !FILLER.has(word) && !filler.includes(word));
  const enough = all.length >= 3 && words.length > 0 && all.length + words.length >= 5;
  return {
    words: enough ? words.map((word) => (/\d/.test(word) ? word : word.slice(0, 6))).join(' ') : undefined,
    numbers:
      words
        .filter((word) => /\d/.test(word))
        .sort()
        .join() || undefined,
    scheduled,
    continues,
    again: brief && !notice && (AGAIN.test(prompt) || ANOTHER.test(prompt)) && !NOT_AGAIN.test(prompt),
  };
}

/** Whether a reply ends by offering to do something once more, so that a mere "yes" asks for it. */
export const offersAgain = (reply: string): boolean =>
  reply.endsWith('?') &&
  AGAIN.test(
    reply
      .slice(-200)
      .split(/[.!\n]/)
      .at(-1)!,
  );
