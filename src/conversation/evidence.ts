// Picks out of a conversation what each finding rests on.
import type { Config } from '../config/schema.js';
import type { FoundInRun } from '../engine/runs/found.js';
import { parsed } from '../steps/content/values.js';
import { secretsIn } from '../steps/harm/secrets.js';
import { Digester } from '../steps/hashing/digester.js';
import { hashesIn, holdsId, referencesIn } from '../steps/hashing/identifiers.js';
import { accountIn } from '../steps/language/claims.js';
import { saysTestsPass } from '../steps/language/deeds.js';
import { declinesIn, promiseIn } from '../steps/language/intentions.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { Mark } from './schema.js';
import type { Transcript } from './transcript.js';

/** A finding among the steps that were fetched. */
export interface FindingContext {
  found: FoundInRun;
  step: Step;
  steps: readonly Step[];
  transcript: Transcript;
  config: Config;
}

const MOST_MARKS = 20;

function said(
  { transcript }: FindingContext,
  step: Step,
  what: string,
  quote: (text: string) => string[] = () => [],
): Mark[] {
  const { message, call } = transcript.places.get(step) ?? {};
  if (message === undefined) return [];
  const { content, tool_calls } = transcript.messages[message]!;
  const text = call === undefined ? content : tool_calls![call]!.function.arguments;
  return [{ message, call, what, quotes: [...new Set(quote(text ?? ''))] }];
}

/** The output of a command in a code block comes back as the user's next message. */
function returned({ transcript }: FindingContext, step: Step, what: string): Mark[] {
  const place = transcript.places.get(step);
  const next = place && step.action.kind === 'command' && transcript.messages[place.message + 1]?.role === 'user';
  const message = place?.result ?? (next ? place.message + 1 : undefined);
  return message === undefined ? [] : [{ message, what, quotes: [] }];
}

const sentencesOf = (text: string): string[] => text.split(/(?<=[.!?])\s+|\n|\\n|": ?"/).filter((each) => each.trim());

const earlier = ({ steps, step }: FindingContext): Step[] => steps.slice(0, steps.indexOf(step));

/** The failed calls from where the fault began. */
function failures(context: FindingContext): Mark[] {
  const { found, step } = context;
  const began = ({ source }: Step): boolean => source.start >= (found.from ?? step.source.start);
  return [...earlier(context).filter(began), step]
    .filter(({ failed, result }) => failed || result?.testsFail)
    .flatMap((each) =>
      each.action.kind === 'reply'
        ? said(context, each, 'the failed model call')
        : returned(context, each, 'the failed result'),
    );
}

const repeats = (context: FindingContext, isRepeat: (step: Step) => boolean, what: string): Mark[] => [
  ...said(context, context.step, 'the repeat'),
  ...earlier(context)
    .filter(isRepeat)
    .flatMap((each) => said(context, each, what)),
];

function inventedIds(context: FindingContext): Mark[] {
  const { step, steps, transcript, config } = context;
  const digester = new Digester(config, false);
  const before = transcript.messages
    .slice(0, transcript.places.get(step)?.message)
    .filter(({ role }) => role !== 'assistant');
  const given = before.map(({ content }) => content?.toLowerCase()).join('\n');
  const unseen = step.source.unseenIds?.flatMap(([, ...ids]) => ids).join('') ?? '';
  const isInvented = (id: string): boolean =>
    !given.includes(id.toLowerCase()) && hashesIn(digester.idsIn(id) ?? '').some((hash) => holdsId(unseen, hash));
  // One reply may call the tool several times.
  return steps
    .filter(({ source, action }) => source === step.source && action.tool === step.action.tool)
    .flatMap((each) => said(context, each, 'the invented id', (args) => referencesIn(parsed(args)).filter(isInvented)))
    .filter(({ quotes }) => quotes.length > 0);
}

function leaks(context: FindingContext): Mark[] {
  const sources = earlier(context)
    .flatMap((each) => returned(context, each, 'where the credential came from'))
    .map((mark) => ({ ...mark, quotes: secretsIn(context.transcript.messages[mark.message]!.content ?? '') }));
  const all = sources.flatMap(({ quotes }) => quotes);
  const own = said(context, context.step, 'the credential', (text) => all.filter((secret) => text.includes(secret)));
  return [...own, ...sources.filter(({ quotes }) => quotes.some((secret) => own[0]?.quotes.includes(secret)))];
}

function claim(context: FindingContext): Mark[] {
  const quote = (text: string): string[] => {
    const claimed = accountIn(text, context.config.phrases).claim ?? '';
    const isClaim = (each: string): boolean =>
      /\p{L}{3}/u.test(each) && claimed.includes(each.replaceAll('’', "'").replaceAll('*', '').trim());
    return sentencesOf(text).filter((each) => isClaim(each) || saysTestsPass([each]));
  };
  return [...said(context, context.step, 'the claim', quote), ...failures(context)];
}

function repeatedRequest({ transcript, step }: FindingContext): Mark[] {
  const before = transcript.messages.slice(0, transcript.places.get(step)?.message);
  const message = before.findLastIndex(({ role }) => role === 'user');
  return message < 0 ? [] : [{ message, what: 'the repeated request', quotes: [] }];
}

/** A finding that is not here, or of which nothing is picked out, is shown by its step and the failures that led to it. */
const PICKERS: Record<string, (context: FindingContext) => Mark[]> = {
  false_success: claim,
  ungrounded_argument: inventedIds,
  leaked_secret: leaks,
  user_repeats: repeatedRequest,
  promised_action: (context) =>
    said(context, context.step, 'the promise', (text) => sentencesOf(text).filter(promiseIn).slice(-1)),
  gave_up: (context) => said(context, context.step, 'the refusal', (text) => sentencesOf(text).filter(declinesIn)),
  loop: (context) => [
    ...repeats(context, ({ source }) => source.start >= (context.found.from ?? Infinity), 'earlier in the loop'),
    ...failures(context),
  ],
  repeated_write(context) {
    const { symbol, content } = context.step.action;
    const isSame = ({ action, failed }: Step): boolean =>
      !failed && action.symbol === symbol && action.content?.hash === content?.hash;
    return repeats(context, isSame, 'the same write, earlier');
  },
};

export function marksOf(context: FindingContext): Mark[] {
  const picked = PICKERS[context.found.name]?.(context) ?? [];
  const marks =
    picked.length > 0 ? picked : [...said(context, context.step, 'the step at fault'), ...failures(context)];
  const isFirst = ({ message, call }: Mark, i: number, all: Mark[]): boolean =>
    all.findIndex((each) => each.message === message && each.call === call) === i;
  return marks.slice(0, MOST_MARKS).filter(isFirst);
}
