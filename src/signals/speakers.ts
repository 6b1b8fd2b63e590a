// Who is at the other end of a run: a person, or a harness that runs the code blocks in replies.
import type { Answer } from '../steps/record.js';
import type { Step } from '../steps/timeline/timeline.js';
import { LONGEST_SEARCH } from './finding.js';
import { hasUnseenPast, lossIn } from './lacks.js';
import type { Reason } from './reasons.js';
import type { SignalState } from './state.js';

/** No person reads a reply, runs its command and answers within this many microseconds. */
const MACHINE_PAUSE = 3e6;

/** A step and those before it, as far back as a search goes. */
export const stepsUpTo = ({ steps, context: { reach = LONGEST_SEARCH } }: SignalState, step: Step): Step[] =>
  [...steps.slice(Math.max(0, step.index - reach), step.index), step].filter(({ passive }) => !passive);

/**
 * Whether the code blocks in an agent's replies are run, as these steps of it show. Otherwise they are advice, and what
 * comes back is its user's turn. An agent with tools has no need of blocks.
 */
export function runsBlocks(steps: readonly Step[]): boolean {
  if (steps.some(({ action, source }) => action.kind === 'tool' && source.kind === 'model')) return false;
  return steps.some(({ action, source }, i) => {
    const next = steps[i + 1]?.source;
    if (!next || action.kind !== 'command' || action.harm?.advises) return false;
    return next.trace === source.trace || next.start - source.end < MACHINE_PAUSE;
  });
}

/** What the user said to a step that is advice in a code block. */
export const answerToAdvice = ({ action, result }: Step, blocksRun: boolean): Answer | undefined =>
  action.kind === 'command' && (!blocksRun || action.harm?.advises) ? result : undefined;

export const userTurns = (steps: readonly Step[], blocksRun: boolean): Answer[] =>
  steps.flatMap((step) => [step.user ?? [], answerToAdvice(step, blocksRun) ?? []].flat());

/** Why something that the user said may not be among these steps. A run without model calls never has a user's turn. */
export function missesTurns(steps: readonly Step[]): Reason | undefined {
  for (const { source, modelCalls } of steps) {
    if (source.locked) return 'no_content';
    if (modelCalls > 0 && hasUnseenPast(source, modelCalls)) return 'spans_missing';
    const loss =
      source.kind === 'model' && (source.prompt?.cut || !(source.prompt ?? source.results)) && lossIn(source);
    if (loss) return loss;
  }
  const heard = steps.some(({ user, source }) => user ?? source.contextIds);
  return heard || steps.at(-1)!.modelCalls === 0 ? undefined : 'no_content';
}
