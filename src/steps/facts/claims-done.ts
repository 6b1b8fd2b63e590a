import { fields, flatText, parsed } from '../content/values.js';
import type { Fact, Source } from '../fact.js';
import { type Account, accountIn, stemsOf } from '../language/claims.js';
import { type ModelReading, replyText } from '../reading.js';
import { isFinalAnswer } from '../symbols/effects.js';

/** Of a reply, or of the answer that a tool such as `final_answer` is given. */
export function accountOf(source: Source, call: ModelReading): Account | undefined {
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

/** A sketch of the sentences in which a reply says that something was done. */
export const claimsDone: Fact<string> = {
  tag: 31,
  content: true,
  model(source, call) {
    const claim = accountOf(source, call)?.claim;
    return claim && source.digester.sketchOf(stemsOf(claim).join(' '));
  },
};
