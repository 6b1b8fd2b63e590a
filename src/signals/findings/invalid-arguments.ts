import type { Step } from '../../steps/timeline/timeline.js';
import { before, firstOf, NO } from '../finding.js';
import { lacksResult } from '../lacks.js';
import type { Reason } from '../reasons.js';
import { awaited, repeatShare } from '../sameness.js';
import { defineFinding } from '../signal.js';

const rejected = ({ failed, result }: Step): boolean => failed && result?.cause === 'invalid_arguments';

/** Why it is not known whether a call was rejected. */
const hidden = (step: Step): Reason | undefined =>
  step.result?.cause === 'redacted' ? 'error_redacted' : lacksResult(step);

/** Counts the rejections of one tool's arguments in a row. Calls that one model turn asked for count once. */
export const invalidArguments = defineFinding({
  name: 'invalid_arguments',
  revision: 1,
  tag: 42,
  about: "A tool's arguments are rejected twice in a row.",
  title: 'A tool rejects its arguments',
  advice:
    "Compare the tool's schema and description with what the model sent, and make the error say which argument is wrong.",
  needs: ['results'],
  alarms: true,
  detect(state, step, index) {
    if (!step.action.tool || awaited(step)) return NO;
    const doubt = hidden(step);
    if (!rejected(step) && !doubt) return NO;
    let [later, count] = [step, 1];
    for (const earlier of before(state, index)) {
      if (earlier.action.tool !== step.action.tool) continue;
      const either = doubt ?? hidden(earlier);
      if (either && count === 1 && (rejected(earlier) || hidden(earlier))) return either;
      if (!rejected(earlier)) break;
      if (repeatShare(earlier, later) === 1) [later, count] = [earlier, count + 1];
    }
    return count > 1 ? count : NO;
  },
  explain: (state, step, count) => ({
    tool: step.action.tool,
    from: firstOf(state, step, count, (each) => each.action.tool === step.action.tool),
    reason: `${step.action.tool} rejected its arguments ${count} times in a row`,
  }),
});
