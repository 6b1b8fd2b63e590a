// A label is stored and shown, so a tag counts only where it is the agent's own protocol, and not where a reply quotes one.
import type { Span } from '../../otlp/span.js';
import { formsOf } from '../content/input-forms.js';
import { allMessages } from '../content/messages.js';
import { flatText, parsed } from '../content/values.js';

const TAG = '[ACTION]';
/** How the reasoning before a tag begins. */
const THOUGHT = /\[(?:THOUGHT|THINK|THINKING|REASONING|PLAN|REFLECTION|OBSERVATION)\]|<think(?:ing)?>|\bThought:/;
const FENCE = /^\s*(?:```|~~~)/;
/** What follows a tag: a whole word, and then the rest of the line. */
const LABELLED = /^:?[ \t]*([\p{L}_](?:[\p{L}\p{N}_.-]{0,62}[\p{L}\p{N}_])?)[.,:!]?($|[\s([{<].*)/su;

const opensWithThought = (text: string): boolean => text.trimStart().search(THOUGHT) === 0;

/** Where the first tag is that begins a line, or else the first within a line of reasoning. Code blocks are left out. */
function placeOfTag(text: string): number | undefined {
  let [start, fenced] = [0, false];
  let within: number | undefined;
  for (const line of text.split('\n')) {
    const at = line.indexOf(TAG);
    if (FENCE.test(line)) fenced = !fenced;
    else if (at >= 0 && !fenced) {
      // Four spaces begin a code block too.
      if (/^ {0,3}$/.test(line.slice(0, at))) return start + at;
      if (opensWithThought(line) || /^\s*<\/think/.test(line)) within ??= start + at;
    }
    start += line.length + 1;
  }
  return within;
}

/** Whether the text before a tag has opened a quotation, or leads into one with a colon. */
function leadsIntoQuote(before: string, reasoned: boolean): boolean {
  const open = before.split('"').length % 2 === 0 || before.lastIndexOf('“') > before.lastIndexOf('”');
  // Reasoning has colons of its own, so there only its last words count.
  const leads = reasoned ? [before] : before.split('\n');
  return open || leads.some((lead) => /[:：][*_]{0,2}$/.test(lead.trimEnd().slice(-3)));
}

/** Whether a user or a tool gave the model this tag. Instructions name tags too, and so does a prompt that shows the protocol. */
function isEchoed(label: string, span: Span): boolean {
  const names = (text: string): boolean =>
    text
      .split(TAG)
      .slice(1)
      .some((after) => /^:?[ \t]*([\p{L}\p{N}_.-]*)/u.exec(after)![1]!.toLowerCase().startsWith(label.toLowerCase()));
  const naming = [...new Set(formsOf(span))]
    // An input that is plain text, or was cut short, has no roles to go by.
    .flatMap((form) => allMessages(typeof parsed(form) === 'string' ? { role: 'user', content: form! } : form))
    .map(({ role, text, results }) => ({ role, text: text + flatText(results.map(({ content }) => content ?? '')) }))
    .filter(({ role, text }) => role !== 'assistant' && names(text));
  const instructs = ({ role, text }: { role: string; text: string }): boolean =>
    role === 'system' || role === 'developer' || (role === 'user' && THOUGHT.test(text));
  const instructions = flatText(span.attributes.get('gen_ai.system_instructions'));
  return naming.length > 0 && !naming.some(instructs) && !names(instructions);
}

/** The label of a reply's `[ACTION]` tag. docs/reference/steps.md lists the conditions. */
export function actionLabel(text: string, span: Span): string | undefined {
  const at = text.includes(TAG) ? placeOfTag(text) : undefined;
  if (at === undefined) return undefined;
  const before = text.slice(0, at);
  const [, label, rest = ''] = LABELLED.exec(text.slice(at + TAG.length).split('\n', 1)[0]!) ?? [];
  const reasoned = opensWithThought(before);
  if (!label || label.replace(/\P{N}/gu, '').length > 3 || leadsIntoQuote(before, reasoned)) return undefined;
  // In a note, such as "Jane to call the clinic", words follow the label. So there it must look like a verb, in a tag's usual place.
  const wordy = !/^(?:[([]|\s*(?:$|[{<]|\[[A-Z/]))/.test(rest);
  const usual = !before.trim() || (reasoned && /[\n.!?>\]] {0,3}$/.test(before.slice(-4)));
  if (wordy && (!usual || /\.|^\p{Lu}\p{Ll}+$/u.test(label))) return undefined;
  return isEchoed(label, span) ? undefined : label;
}
