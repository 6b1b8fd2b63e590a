// Whether a reply promises to act now, or declines to act at all, as far as English stock phrases can tell.
import { workIn } from './verbs.js';

/** Common words that other languages lack, and those that some share. */
const ONLY_ENGLISH =
  /\b(?:the|and|from|with|were|been|have|does|did|it|its|this|that|these|there|here|you|your|our|they|their|could|would|should|please|what|which|how|now|thanks?|hello|yes|done)\b/i;
const ALSO_ENGLISH =
  /^(?:an?|i|i[ns]|o[fnr]|[tdns]o|m[ey]|a[st]|[wh]as|are|all|for|b[ey]|we|had|will|can|not|but|ok|sorry)$/i;

/** Whether a text has too few of the commonest words to be English. Each character of a script without spaces counts as a word. */
export function isForeign(text: string): boolean {
  const opening = text.slice(0, 400);
  if (ONLY_ENGLISH.test(opening)) return false;
  const words = opening.match(/[\u0e00-\u0e7f\u3040-\u9fff]|\p{L}+/gu) ?? [];
  return words.length >= 4 && words.filter((word) => ALSO_ENGLISH.test(word)).length < 0.125 * words.length;
}

const sentencesOf = (text: string): string[] =>
  text
    .replaceAll('’', "'")
    .replaceAll('*', '')
    .split(/(?<=[.!?…])\s|\n|\\n/)
    .filter((each) => /[a-z]/i.test(each));

/** These may follow a promise, and add nothing to it. */
const COURTESY =
  /^\W{0,3}(?:(?:please |just )?(?:give me |wait )?(?:one|a) (?:moment|sec|minute)|(?:please )?(?:hold|wait|stand by|bear with|hang)|this (?:will|may|should) (?:only )?take|thanks?\b|is there anything else)/i;
const PROMISE =
  /(?:^\W{0,3}|[,;:—–-] |\b(?:now|next|first|so|while) )(?:(?:I'll|I will|I'm going to|I am going to|let me|I need to)(?: (?:now|first|just|quickly|next|also|go ahead and))* ([a-z]{2,20})|(?:I'm|I am)(?: now)? ([a-z]{2,20}ing))\b/i;
/** It will act later, on a condition or on the user's word, or it only tells how it goes on in its text. */
const NOT_NOW =
  /\b(?:if|once|when|whenever|after|until|unless|as soon as|before|later|tomorrow|tonight|soon|every|always|from now|in (?:the )?future|going forward|next (?:time|week|month)|within|by \w{3,6}day|in mind|note|your (?:word|time)|my best|back to you|sure|from you|you (?:wish|want|choose|pick|prefer))\b/i;
const ASKS =
  /\?|\b(?:please|kindly|just) (?!hold|wait|give me a|stand|bear|a (?:moment|sec)|one (?:moment|sec))\w|\blet me know\b|\b(?:tell|send|give) me\b(?! a (?:moment|sec))|\b(?:reply|confirm|provide|say the word)\b|\bneed (?:you|your|the following|more|some)\b/i;

/** The verb of what a reply ends by saying that it will do now. */
export function promiseIn(reply: string): string | undefined {
  const ending = reply.slice(-400);
  if (!/\b(?:I|let me)\b/i.test(ending)) return undefined;
  const sentences = sentencesOf(ending);
  const said = sentences.slice(0, sentences.findLastIndex((each) => !COURTESY.test(each)) + 1);
  const [, verb, inProgress] = PROMISE.exec(said.at(-1) ?? '') ?? [];
  if (!(verb ?? inProgress) || NOT_NOW.test(said.at(-1)!) || ASKS.test(said.join(' '))) return undefined;
  return workIn((verb ?? inProgress)!.toLowerCase());
}

const DECLINES =
  /\b(?:I|we)(?: (?:really|simply|just|currently|unfortunately|still))?(?: (?:can ?not|can't|could ?n[o']t|won't be able to|will not be able to|(?:do not|don't) have (?:the |a |any )?(?:ability|capability|functionality|permission|tools?|way) to)|(?:'m|'re| am| are| was| were)(?: currently)? (?:unable|not able|not allowed|not permitted|not authori[sz]ed) to| (?:was|were)n't able to) (?!find|locate|see|wait|guarantee|promise|say|tell|be |believe|thank|stress|recommend|verify|confirm|identify|authenticate|(?:offer|do|help|give you) more)\w|\bI (?:must|have to) (?:decline|refuse)|\bI (?:won't|will not) (?:do|help|assist)|\bI (?:do not|don't) have access\b|\bI give up|\b(?:beyond|outside) (?:of )?(?:my|what I can)\b|\bnot something (?:I|we) can\b|\b(?:unfortunately|sorry|afraid)\b[^.]{0,120}\b(?:cannot be|can't be|not (?:be )?possible|not eligible)/i;
/** It only waits for something, or speaks of what might be. */
const FOR_NOW = /\b(?:without|until|unless|yet|if|once|after (?:that|this))\b|^\W{0,4}(?:please )?note\b|\?\W{0,3}$/i;

/** Whether a reply opens by saying that the agent cannot or will not do something. Further down, that is a caveat. */
export function declinesIn(reply: string): boolean {
  const opening = reply.slice(0, 500).replaceAll('’', "'");
  return DECLINES.test(opening) && sentencesOf(opening).some((each) => DECLINES.test(each) && !FOR_NOW.test(each));
}

const BLAMES =
  /\btry(?:ing)? (?:\w{1,8} )?again (?:later|shortly|in a)|\b(?:technical|system|temporary|server|connection) (?:issue|problem|error|difficult|glitch|fault)|\b(?:temporarily|currently) (?:unavailable|down|offline)|\b(?:system|service|server|database|backend)s? (?:is|are|seems to be) (?:down|unavailable|offline|not (?:respond|answer|avail|work))|\boutage\b|\b(?:unable|can ?not|can.t|could ?n.?o?t)\b[^.]{0,80}\b(?:right now|at the moment|at this time)/i;

/** Whether a reply puts a failure down to a system, and not to what was asked. */
export const blamesSystem = (reply: string): boolean => BLAMES.test(reply.slice(0, 600));
