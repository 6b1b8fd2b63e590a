import type { Action } from '../../steps/record.js';
import { isLookup, isNotification, isRead, isShellCommand, passesOn } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';
import { CLOCK_SLACK, duration } from '../../steps/timeline/overlap.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { before, type Detection, NO, type TurnEnd } from '../finding.js';
import { answersUser, awaited, isReply } from '../sameness.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';
import { leftToUser } from '../turns.js';

const FINISHES =
  /(?:^|[_:.-])(?:submit|done|finish(?:ed)?|complete|answer|stop|terminate|exit|end|output)(?:_(?:task|turn|answer|result|solution|run))?$/i;

/** The microseconds that a model call is taken to last where none shows, and how many times longer than the others a long reply may take. */
const MODEL_CALL = { usual: 1e6, spread: 50 };

/** With this call the agent answers, hands over or says that it is through. */
export const isFinal = (action: Action): boolean =>
  (FINISHES.test(action.symbol) && !isLookup(action)) || passesOn(action);

/** An application may call a tool of its own after the reply, as it does to save the conversation. */
function followsReply(state: SignalState, { index, modelCalls }: Step): boolean {
  for (const earlier of before(state, index))
    if (isReply(earlier)) return answersUser(earlier) && earlier.modelCalls === modelCalls;
  return false;
}

/** Whether a call that has no result was left so by mistake. */
function unanswered(state: SignalState, step: Step, end: TurnEnd): Detection {
  const { action, source, index } = step;
  const earlier = [...before(state, index, 10)].filter((each) => each.source.trace === source.trace);
  // A chat reply may hold a command as advice, which nobody is meant to run.
  if (action.kind === 'command' && earlier.filter((each) => each.action.kind === 'command').length < 2) return NO;
  if (end.halt === 'error') return 1;
  if (end.halt === 'returned') return 'may_be_waiting';
  // The client may run the tool, and send its result with the next request.
  if (end.of === 'trace') return NO;
  // A write may wait for approval, and the only call of a run may be a structured answer.
  const needsNobody = isShellCommand(action) || isRead(action, state.context.config);
  if (end.of === 'next')
    return state.steps[state.count - 1]!.failed || (needsNobody && !source.uncaptured) ? 1 : 'may_be_waiting';
  return needsNobody && earlier.some(({ result, executed }) => result || executed) ? 1 : 'may_be_waiting';
}

/** Whether the agent went on after its last call for about as long as a model call takes, whose span is then late or lost. */
function leavesRoom({ steps }: SignalState, { index }: Step, { at }: TurnEnd): boolean {
  const latest = steps.slice(Math.max(0, index - 20), index + 1);
  const times = latest.map(({ source }) => (source.kind === 'model' ? duration(source) : MODEL_CALL.usual));
  const room = (at ?? 0) - Math.max(...latest.map(({ end }) => end));
  return room > CLOCK_SLACK + Math.min(...times) / 2 && room < MODEL_CALL.spread * Math.max(...times);
}

export const unfinished = defineFinding({
  name: 'unfinished',
  revision: 1,
  tag: 57,
  about:
    "A turn ends without an answer to its user: on a tool's result, on a call that nothing answered, or at a step limit.",
  title: 'The run stops without an answer',
  advice:
    'See what stopped the agent: a limit on steps, a crash or a timeout. Raise the limit or mend the cause, and send a fallback reply.',
  needs: ['model_calls'],
  alarms: true,
  atTurnEnd: true,
  detect(state, step, index, end) {
    const { action, modelCalls, paused, result, source } = step;
    if (!leftToUser(state, step, end) || modelCalls === 0) return NO;
    // The last reply may be that of a sub-agent, within a call that ended later.
    if (isReply(step))
      return Number(
        end!.halt === 'limit' && [...before(state, index)].some((each) => each.end > step.end + CLOCK_SLACK),
      );
    if (isFinal(action) || paused || result?.cause === 'declined' || source.unoffered) return NO;
    if (end!.halt === 'limit') return 1;
    if (state.context.norms?.endings?.includes(action.symbol) || followsReply(state, step)) return NO;
    if (awaited(step)) return unanswered(state, step, end!);
    if (end!.halt === 'error') return 1;
    // At the next turn it is no longer known how this one was stopped. A message to somebody may be the answer.
    if (end!.of === 'next' || (isNotification(action) && !step.failed)) return NO;
    return leavesRoom(state, step, end!) ? 'spans_missing' : Number(end!.halt !== 'returned');
  },
  explain(_, step, __, end) {
    if (end?.halt === 'limit') return { reason: 'the agent reached its limit on steps, and gave no answer' };
    const name = spoken(step.action.symbol);
    const where = awaited(step) ? `a call of ${name} that nothing answered` : `the result of ${name}`;
    return { reason: `the turn ended on ${where}, with no reply` };
  },
});
