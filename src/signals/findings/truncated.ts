import { NO } from '../finding.js';
import { isReply } from '../sameness.js';
import { defineFinding } from '../signal.js';

/** A classifier is given a limit this low on purpose. */
const LABEL_TOKENS = 2;

export const truncated = defineFinding({
  name: 'truncated',
  revision: 1,
  tag: 46,
  about: 'A turn ends with a reply that the token limit has cut.',
  title: 'The reply was cut short',
  advice: 'Raise the limit on output tokens, shorten the input, or have the agent continue a reply that was cut.',
  needs: ['finish_reason', 'model_calls'],
  alarms: true,
  atTurnEnd: true,
  detect(_, step) {
    const { cutOff, crowded, outputTokens } = step.source;
    if (!isReply(step) || (step.failed && !cutOff) || step.source.kind !== 'model') return NO;
    if (cutOff === undefined) return crowded ? 'attributes_dropped' : 'no_finish_reason';
    return Number(cutOff && (outputTokens || Infinity) > LABEL_TOKENS);
  },
  explain: (_, { source: { outputTokens } }) => ({
    reason: `the reply was cut by the token limit${outputTokens ? ` at ${outputTokens} tokens` : ''}, and was not continued`,
  }),
});
