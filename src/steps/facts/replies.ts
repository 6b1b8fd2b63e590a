import { offeredTools } from '../content/offered.js';
import { fields, flatText, keysMatching, parsed } from '../content/values.js';
import type { FactTable, Source } from '../fact.js';
import { bounded } from '../hashing/fingerprint.js';
import { type Account, accountIn, stemsOf } from '../language/claims.js';
import { mayBeSource } from '../language/deeds.js';
import { blamesSystem, declinesIn, isForeign, promiseIn } from '../language/intentions.js';
import { callIn, showsReasoning } from '../language/markup.js';
import { offersAgain } from '../language/phrases.js';
import { onlyReads } from '../language/verbs.js';
import { type ModelReading, replyText } from '../reading.js';
import { isFinalAnswer } from '../symbols/effects.js';
import { historyOf } from './context.js';

/** Of a reply, or of the answer that a tool such as `final_answer` is given. */
function accountOf(source: Source, call: ModelReading): Account | undefined {
  if (source.account) return source.account;
  const { record, config } = source;
  const last = record.actions.at(-1);
  const given = last && isFinalAnswer(last) && call.output?.at(-1)?.calls.at(-1)?.args;
  const text =
    last?.kind === 'reply'
      ? replyText(call)
      : given &&
        Object.values(fields(parsed(given)))
          .map((value) => flatText(value))
          .join('\n');
  if (text) source.account = accountIn(text, config.phrases);
  return source.account;
}

const MOST_WRITERS = 40;

const outputKeys = keysMatching(/^(?:gen_ai\.output\.messages|output\.value|ai\.response\.text|final_result)$/);
const TAG = /think|thought|reasoning|scratchpad|monologue|analysis/i;

export const REPLIES = {
  uncaptured: {
    tag: 17,
    content: false,
    mask: (_, { kind, actions, failed }) => (kind === 'model' && actions.length > 0 && !failed) || undefined,
    clear: (uncaptured) => uncaptured,
    model: ({ record }, { output }) => (!output?.length && record.actions.length > 0 && !record.failed) || undefined,
  },
  empty: {
    tag: 20,
    content: true,
    model: ({ record }, { output }) =>
      (!record.failed && output?.every(({ text, calls, media }) => calls.length === 0 && !media && !/\S/.test(text))) ||
      undefined,
  },
  claimsDone: {
    tag: 31,
    content: true,
    model(source, call) {
      const claim = accountOf(source, call)?.claim;
      return claim && source.digester.sketchOf(stemsOf(claim).join(' '));
    },
  },
  ownsUp: {
    tag: 41,
    content: true,
    model: (source, call) => accountOf(source, call)?.ownsUp || undefined,
  },
  offersRepeat: {
    tag: 42,
    content: true,
    model: (_, call) => offersAgain(replyText(call).trimEnd()) || undefined,
  },
  wording: {
    tag: 56,
    content: true,
    model(source, call) {
      const account = accountOf(source, call);
      if (!account) return undefined;
      const text = source.record.actions[0]!.kind === 'reply' ? replyText(call) : '';
      const offered = (): string[] | undefined => offeredTools(source.span.attributes);
      const { testsPass, claim, ownsUp } = account;
      const returned = account.deeds?.some(([, passive]) => passive) ? (historyOf(source, call)?.returned() ?? '') : '';
      const own = account.deeds?.filter((deed) => !mayBeSource(returned, deed));
      const deeds = own?.length ? own : undefined;
      const written = callIn(text, offered);
      const said = {
        deeds,
        writers:
          deeds &&
          offered()
            ?.filter((tool) => !onlyReads(tool))
            .slice(0, MOST_WRITERS)
            .map(bounded),
        testsPass,
        promise: promiseIn(text),
        declines: declinesIn(text),
        outage: blamesSystem(text),
        call: written,
        reasoning: showsReasoning(text),
        foreign: !claim && !ownsUp && written === undefined && isForeign(text),
      };
      const known = Object.entries(said).filter(([, value]) => value !== undefined && value !== false);
      return known.length > 0 ? Object.fromEntries(known) : undefined;
    },
  },
  cleanOutput: {
    tag: 57,
    content: true,
    span({ record, span: { attributes } }) {
      if (record.kind !== 'agent') return undefined;
      const outputs = outputKeys(attributes).map((key) => flatText(attributes.get(key)));
      return (outputs.length > 0 && outputs.every((text) => /\w/.test(text) && !TAG.test(text))) || undefined;
    },
  },
} satisfies FactTable;
