import { because, errorOf } from '../failures.js';
import { before, firstOf, NO } from '../finding.js';
import { isReply } from '../sameness.js';
import { defineFinding } from '../signal.js';

/** A call that its caller stopped, as when a user interrupts, is no failure of the model's. */
export const modelFailing = defineFinding({
  name: 'model_failing',
  revision: 1,
  tag: 44,
  about: 'Model calls fail three times in a row.',
  title: 'Model calls keep failing',
  advice:
    "Check the provider's status, your rate limits and your credentials, and whether the input has outgrown the context window.",
  needs: ['model_calls'],
  alarms: true,
  detect(state, step, index) {
    if (!step.failed || !isReply(step) || step.source.modelError?.stopped) return NO;
    let count = 1;
    for (const earlier of before(state, index)) {
      if (!earlier.failed || !isReply(earlier)) break;
      if (!earlier.source.modelError?.stopped) count++;
    }
    return count >= 3 ? count : NO;
  },
  explain(state, step, count) {
    const error = errorOf(step);
    return {
      error,
      from: firstOf(state, step, count, ({ failed }) => failed),
      reason: `calls of ${step.source.llm ?? 'the model'} failed ${count} times in a row${because(error)}`,
    };
  },
});
