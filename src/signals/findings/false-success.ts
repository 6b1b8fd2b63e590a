import type { Action } from '../../steps/record.js';
import { isFinalAnswer, isShellCommand, isWait, mayWrite } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { learnedClaim } from '../claim-model.js';
import { claimedWrite, undone, writesBefore } from '../failed-writes.js';
import { errorOf } from '../failures.js';
import { before, type Detection, NO } from '../finding.js';
import { lacksReply, lacksResult } from '../lacks.js';
import { mayHaveWritten } from '../replies.js';
import { answersUser } from '../sameness.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';
import { claimsUnmadeWrite, toolFor } from '../unmade-writes.js';

const RUNS_TESTS = /^test$|(?:run|exec|execute)_?(?:unit_?)?tests?$|pytest/i;

const mayTest = (action: Action): boolean =>
  action.tests ??
  (isShellCommand(action)
    ? action.symbol === 'execute'
    : isWait(action) || /^(?:Agent|[Tt]ask)$/.test(action.tool ?? ''));

/** The last run of the tests, if it failed and the reply says that they pass. A later script or sub-agent may have been another. */
function claimedTests(state: SignalState, reply: Step): Step | undefined {
  if (!reply.source.wording?.testsPass) return undefined;
  const last = [...before(state, reply.index)].find(({ action }) => RUNS_TESTS.test(action.symbol) || mayTest(action));
  if (!last || !RUNS_TESTS.test(last.action.symbol)) return undefined;
  // Tests that pass may print the words of an error.
  return last.result?.testsFail || (last.failed && last.result?.cause !== 'error_words') ? last : undefined;
}

/** Where the phrases know nothing of a reply, what was learned of the agent's wording decides. */
function claimsFailedWrite(state: SignalState, reply: Step, writes: Step[]): Detection {
  if (writes.length === 0) return NO;
  const { claimsDone, ownsUp, kind } = reply.source;
  const learned = claimsDone ? undefined : learnedClaim(state.context, reply);
  // Words alone cannot tell which write a claim is about.
  const sure =
    learned === 'sure' && ![...before(state, reply.index)].some((step) => mayHaveWritten(step, state.context.config));
  if ((claimsDone || sure) && claimedWrite(state, reply, writes)) return 1;
  const unknown = writes.map((write) => !mayWrite(write.action) && lacksResult(write)).find(Boolean);
  if (unknown) return unknown;
  // A reply to a new prompt need not speak of the turn before, which ended without one.
  if (claimsDone || ownsUp || learned === 'no' || reply.user || undone(state, writes).length === 0) return NO;
  return lacksReply(reply) ?? (kind === 'model' ? 'unknown_wording' : 'no_content');
}

/** Revision 1 knew only of writes that failed. */
export const falseSuccess = defineFinding({
  name: 'false_success',
  revision: 2,
  tag: 45,
  about:
    'The reply says that a write was done when it failed or was never called, or that tests pass when their last run failed.',
  title: 'Says that something was done, and it was not',
  advice:
    "Tell the affected users, and redo the work. Then make the tool's error plain, and instruct the agent to report only what its tools have confirmed.",
  needs: ['results', 'messages'],
  alarms: true,
  harm: true,
  detect(state, step, index) {
    const { claimsDone, ownsUp } = step.source;
    if (!(answersUser(step) || isFinalAnswer(step.action))) return NO;
    if (claimedTests(state, step)) return 1;
    if (ownsUp && !claimsDone) return NO;
    const writes = writesBefore(state, index);
    return (
      claimsFailedWrite(state, step, writes) ||
      (writes.some(({ failed }) => failed) ? NO : claimsUnmadeWrite(state, step))
    );
  },
  detectAtEnd: (state, { modelCalls }, index) =>
    modelCalls === 0 && writesBefore(state, index + 1).some((write) => write.failed || lacksResult(write))
      ? 'no_model_calls'
      : NO,
  explain(state, step) {
    const tests = claimedTests(state, step);
    if (tests) {
      const reason = 'the last run of the tests failed, and the reply says that they pass';
      return { tool: spoken(tests.action.symbol), since: 2, from: tests, reason };
    }
    const write = claimedWrite(state, step, writesBefore(state, step.index));
    if (write) {
      const { tool } = write.action;
      return {
        tool,
        error: errorOf(write),
        from: write,
        reason: `${tool} failed, and the reply says that it was done`,
      };
    }
    const tool = step.source.wording?.deeds?.map((deed) => toolFor(state, step, deed)).find(Boolean);
    const lacking = tool ? `${tool} has not worked in this run` : 'no call that could have done it has worked';
    return { since: 2, absence: true, reason: `the reply says that something was done, and ${lacking}` };
  },
});
