import { isOutage } from '../../steps/failures/error-class.js';
import { isEscalation, isRead, isShellCommand, isWrite, passesOn } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { because, errorOf, repairs } from '../failures.js';
import { before, NO, succeeded } from '../finding.js';
import { lacksResult } from '../lacks.js';
import type { Reason } from '../reasons.js';
import { answersUser, awaited, isReply, repeatShare, sameCall } from '../sameness.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';
import { callsInTurn, leftToUser } from '../turns.js';

/** To pass the matter on, or to tell the user, does not get the work done. */
const works = (step: Step): boolean => succeeded(step) && !passesOn(step.action);

/** Whether the turn got by without a call that failed. `calls` are those of the turn that worked. */
function repaired({ context: { config } }: SignalState, failure: Step, calls: Step[], last: Step): boolean {
  const after = calls.filter((each) => each.index > failure.index && repeatShare(failure, each) > 0);
  if (isWrite(failure.action, config))
    return after.some((each) => repairs(each, failure) && !isRead(each.action, config));
  if (after.some(({ action }) => action.symbol === failure.action.symbol)) return true;
  // Another way, or what the same tool gave for other questions, has served unless the reply says otherwise.
  const { ownsUp, wording } = last.source;
  if (!answersUser(last) || wording?.declines) return false;
  return (
    after.length > 0 ||
    (!ownsUp && calls.some((each) => each !== failure && each.action.symbol === failure.action.symbol))
  );
}

/** The calls of a turn that failed or may have, and that nothing made up for, the latest first. */
function unrepaired(state: SignalState, last: Step): Step[] {
  const calls = callsInTurn(state, last.index);
  const doubtful = calls.filter((each) => each.failed || (lacksResult(each) && !awaited(each)));
  const worked = doubtful.length > 0 ? calls.filter(works) : [];
  return doubtful.filter((each) => !repaired(state, each, worked, last));
}

const isUnclear = (step: Step): boolean =>
  !step.failed || (errorOf(step)!.class === 'other' && !isShellCommand(step.action));

/**
 * The failures that are outages. Where an error does not say, the agent's conduct may: it blames a system in its reply,
 * or repeats a call whose error was hidden from it too. Otherwise, three failures are more surely `tool_failing`.
 */
const outagesAmong = (failures: Step[], last: Step): Step[] =>
  failures.filter((step) => {
    if (!step.failed || !isUnclear(step)) return isOutage(errorOf(step));
    const again = failures.filter((each) => each.failed && each !== step && each.action.tool === step.action.tool);
    const blames = last.source.wording?.outage;
    if (step.result?.cause === 'redacted') return blames || again.some((each) => sameCall(each, step));
    return blames && again.length < 2;
  });

const whyUnclear = (step: Step): Reason =>
  lacksResult(step) ?? (step.result?.cause === 'redacted' ? 'error_redacted' : 'unknown_error');

const modelFailed = (step: Step): boolean =>
  isReply(step) && step.failed && !step.source.cutOff && !step.source.modelError?.stopped;

/** A failure that is an answer, such as "not found" or "not eligible", is no outage. */
export const endedOnError = defineFinding({
  name: 'ended_on_error',
  revision: 1,
  tag: 56,
  about:
    'A turn ends after a failed model call, or after a call failed for a cause outside the agent, with nothing repaired.',
  title: 'The turn ends on an error',
  advice:
    'Check the service behind the tool or the model, its rate limits and your credentials. Then give the agent a retry or another way.',
  needs: ['results'],
  alarms: true,
  atTurnEnd: true,
  detect(state, step, _, end) {
    // A sub-agent's turn ends with its reply to the agent that called it.
    const over = end?.of === 'part' ? isReply(step) : leftToUser(state, step, end);
    if (!over || step.paused || step.source.modelError?.stopped) return NO;
    if (modelFailed(step)) return 1;
    // A call that is still to be answered may be the retry.
    if (awaited(step) && end?.halt !== 'error' && end?.halt !== 'limit') return NO;
    const failures = unrepaired(state, step);
    return outagesAmong(failures, step).length || (failures.filter(isUnclear).map(whyUnclear)[0] ?? NO);
  },
  explain(state, step) {
    const failure = modelFailed(step) ? step : outagesAmong(unrepaired(state, step), step).at(-1)!;
    const [error, tool] = [errorOf(failure)!, isReply(failure) ? undefined : spoken(failure.action.symbol)];
    const name = tool ?? `the call of ${step.source.llm ?? 'the model'}`;
    let from = failure;
    for (const earlier of before(state, failure.index)) {
      if (!modelFailed(from) || !modelFailed(earlier)) break;
      from = earlier;
    }
    // Its user is looked after, so it wakes nobody until its rate rises.
    const marks = callsInTurn(state, step.index).some(
      (each) => each.index > failure.index && isEscalation(each.action) && succeeded(each),
    );
    const outcome = marks ? 'the matter went to a person' : 'the turn ended with nothing repaired';
    return { tool, error, from, marks, reason: `${name} failed${because(error)}, and ${outcome}` };
  },
});
