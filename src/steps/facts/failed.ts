import type { Fact } from '../fact.js';
import { modelFailed } from '../failures/failure.js';
import { failedBy } from '../symbols/effects.js';

/** The call failed, by its status or by its result. */
export const failed: Fact<true> = {
  tag: 3,
  content: false,
  mask: ({ failed, failedByContent }) => (failedByContent ? undefined : failed),
  clear: (failed, { failedByContent }) => (failedByContent ? undefined : failed),
  model: ({ span }, call) => modelFailed(call, span) || undefined,
  tool({ record: { actions, result } }, _, status) {
    const byResult = result !== undefined && failedBy(actions[0]!, result);
    // Many shell tools turn any exit code but 0 into an error, also that of a search which found nothing.
    return byResult || (status?.failed && result?.cause !== 'exit_1') || undefined;
  },
};
