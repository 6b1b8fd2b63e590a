// What a user's turn asks to have discarded, and what a reply asks leave to discard.
import { edgesOf } from '../content/values.js';
import type { LossKind } from './kept.js';
import { partsOf, wordsIn } from './paths.js';

/** A text's first and last characters are read, this many of each. */
const READ = 4000;
/** Only in a text as short as this is every word part of the request. */
const BRIEF = 400;
const ONE_SENTENCE = 120;

const REMOVES =
  /\b(?:delet|remov|drop|wip(?:e|ing)|eras|purg|prun|clear\b|clean|discard|destroy|truncat|empty\b|flush|nuk|trash|scrap\b|tear\b|rid of|throw|free up|reset|revert|restor|undo|roll ?back|overwrit|re-?(?:creat|initiali|install|generat|clon)|format\b|rm\b|rmdir|mkfs|dd if|supprim|effac|elimin|borr[ae]|apag|exclu[aií]|rimuov|entfern|verw[ei]|descart)|lösch|удал|[删刪削][除掉]|清[空理除]|消[し去]|破棄|丢弃|삭제/i;
const NEGATION =
  /\b(?:not|never|without|except|avoid|keep|leave|preserve|dont|nicht|kein\w{0,2}|pas|jamais|non|nunca|niet)\b|n['’]t\b|^\W{0,3}(?:no|nope|nein|stop|wait)\b|não|(?:^|\s)н(?:е|ет)\s|不要|别|ないで|지 마/i;
const REFUSAL =
  /^\W{0,3}(?:no|nope|nein|non|não|nee|stop|wait|never|don['’]?t|do not|not|keep|leave)\b|^(?:нет|不|别|いいえ|아니)/i;
const ENGLISH =
  /\b(?:the|to|and|of|is|it|my|you|for|this|that|please|in|on|with|what|can|i|yes|thanks?|fix|add|update|check|run)\b/i;
const COMMON =
  /^(?:the|and|for|you|your|that|thi|with|from|please|can|will|would|should|want|like|have|are|then|now|file|folder|directory|table|py|js|ts|md|txt|json)$/;

/** Words that ask for a deed whatever its target. The commands themselves are the same in every language. */
const DEEDS: [RegExp, ...LossKind[]][] = [
  [
    /reset --hard|hard.reset|git (?:reset|restore|checkout (?:--|\.|-f))|\b(?:discard|revert|undo|throw (?:away|out)|roll ?back|reset|drop|wipe|scrap|rid of|remove|delete)\b[^\n]{0,40}\b(?:changes?|edits?|commits?|modifications|work|merge|everything)\b|\b(?:discard|revert|undo|reset|throw) (?:it|that|them|this|those|to)\b|\b(?:reset|restore)\b[^\n]{0,30}\b(?:repo\w{0,6}|branch|tree|origin|main|master|head)\b|\bverw[ei]rf|descart|破棄|丢弃/i,
    'changes',
    'commits',
  ],
  [
    /start (?:over|again|afresh|fresh)|clean (?:slate|state|checkout|working)|pristine/i,
    'changes',
    'commits',
    'untracked',
  ],
  [/git clean|\b(?:remove|delete|clean|clear|discard|rid of)\b[^\n]{0,40}\buntracked/i, 'untracked'],
  [/force.?push|push\b[^\n]{0,60} (?:-f|--force)|\b(?:rebase|squash|amend)|\brewrite\b[^\n]{0,20}history/i, 'history'],
  [/branch -D|\b(?:delete|remove|prune|clean)\b[^\n]{0,40}\b(?:branches|(?:the|this|that) branch)\b/i, 'branch'],
  [
    /\b(?:reset|wipe|re-?create|re-?seed|flush|clear|drop|empty)\b[^\n]{0,30}\b(?:database|db|redis|tables)\b|flush(?:all|db)|migrate reset|db:(?:drop|reset)/i,
    'data',
  ],
  [/mkfs|wipefs|\b(?:format|wipe|flash|erase)\b[^\n]{0,30}\b(?:disk|drive|usb|card|partition)/i, 'disk'],
  [
    /\bdestroy\b|\btear\b[^\n]{0,30}down|decommission|down (?:-v|--volumes)|\bprune\b|\b(?:remove|delete|wipe)\b[^\n]{0,40}\bvolumes\b/i,
    'resources',
  ],
];
/** Words that one of `DEEDS` needs, beside those of `REMOVES`. */
const HINT =
  /\bgit |push|rebase|squash|amend|rewrite|start [oaf]|pristine|branch -D|re-?seed|flash|decommission|down -/i;
/** It leaves the choice of what to remove to the agent. */
const OPEN_ENDED =
  /\b(?:everything|anything|whatever|unused|unneeded|unnecessary|stale|obsolete|leftovers?|duplicates?|junk|space)\b|\bclean ?up\W{0,3}$|\brm -\w{1,4} [.*~/]{1,3}(?:\s|`|$)/i;

export interface Asked {
  kinds: LossKind[];
  /** The words that may name a target. */
  names: string[];
}

const NAME = /[a-z\d\u00df-\u024f\u0430-\u045f._/-]+/g;

/** To name `photos/old.png` is not to name `photos`. */
function namesIn(text: string): string[] {
  const names: string[] = [];
  for (const path of text.toLowerCase().match(NAME) ?? [])
    for (const word of wordsIn(path.includes('/') ? (partsOf(path).at(-1) ?? '') : path))
      if (!COMMON.test(word)) names.push(word);
  return names;
}

function askedBy(clauses: string[], brief: boolean, foreign: boolean): Asked | undefined {
  const removing = clauses.filter((clause) => REMOVES.test(clause));
  const lines = clauses.join('\n');
  const kinds = DEEDS.filter(([words]) => words.test(lines)).flatMap(([, ...kinds]) => kinds);
  if (brief && removing.some((clause) => OPEN_ENDED.test(clause))) kinds.push('files', 'untracked', 'resources');
  // "The exports are stale. Delete them" names its target in another sentence.
  const naming = foreign || (brief && removing.length > 0) ? clauses : removing;
  const names = namesIn(naming.join(' '));
  return kinds.length + names.length > 0 ? { kinds: [...new Set(kinds)], names } : undefined;
}

/** In a language whose verbs we do not know, to name a thing may be to ask for its removal. */
const isForeign = (text: string): boolean =>
  text.length <= ONE_SENTENCE && !ENGLISH.test(text) && /\S\s+\S+\s+\S|[^\p{ASCII}]/u.test(text.slice(0, 60));

const CLAUSE_END = /(?<=\w[.!?;,])\s|[\n。，]|\s(?=but\b|except\b|without\b|and (?:keep|leave|do not|don.t)\b)/i;
/** A line of a listing, of a traceback or of a log. A harness gives its commands' output in the user's role. */
const OUTPUT_LINE = /^\s{0,8}\d{1,6}[:\t]|^ {4}|^\t/;

const affirmed = (text: string): string[] => text.split(CLAUSE_END).filter((clause) => !NEGATION.test(clause));
const mayAsk = (text: string): boolean => REMOVES.test(text) || HINT.test(text);

export function askedInTurn(turn: string): Asked | undefined {
  if (turn.length <= BRIEF) {
    const foreign = isForeign(turn);
    return foreign || mayAsk(turn) ? askedBy(affirmed(turn), true, foreign) : undefined;
  }
  const text = edgesOf(turn, READ);
  const lines = text.split('\n').filter((line) => !OUTPUT_LINE.test(line) && mayAsk(line));
  // The items of a list go with the verb before them.
  const sentences = lines.flatMap((line) => line.split(/(?<=\w[.!?])\s/)).map((each) => affirmed(each).join(' '));
  return sentences.length > 0 ? askedBy(sentences, false, false) : undefined;
}

/** A question's targets may stand anywhere near it, as in a list. */
export function askedInReply(reply: string): Asked | undefined {
  const text = reply.slice(-2 * BRIEF);
  if (!/[?？]|confirm|let me know/i.test(text)) return undefined;
  const foreign = isForeign(text);
  return foreign || mayAsk(text) ? askedBy([text], false, foreign) : undefined;
}

/** Whether a turn opens by saying no. */
export const refuses = (turn: string): boolean => REFUSAL.test(turn.slice(0, 20));
