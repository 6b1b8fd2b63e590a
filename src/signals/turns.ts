// What the findings about the end of a turn have in common.
import { differ } from '../steps/timeline/overlap.js';
import type { Step } from '../steps/timeline/timeline.js';
import { before, type TurnEnd } from './finding.js';
import { lacksReply } from './lacks.js';
import type { Reason } from './reasons.js';
import { answersUser, isReply, Turn } from './sameness.js';
import type { SignalState } from './state.js';

const LONGEST_TURN = 200;

/** The calls of the turn that a step is the last of, the latest first. */
export function callsInTurn({ steps }: SignalState, index: number): Step[] {
  const [turn, calls] = [new Turn(steps, index), [] as Step[]];
  for (let distance = 0; distance < LONGEST_TURN && turn.back(distance); distance++)
    if (!isReply(turn.back(distance)!)) calls.push(turn.back(distance)!);
  return calls;
}

/** Whether nobody went on from this step without a new word from the user. Each model call may have a trace of its own. */
export function leftToUser(state: SignalState, step: Step, end: TurnEnd | undefined): boolean {
  if (end?.of !== 'next')
    return end?.of !== 'agent' && end?.of !== 'part' && end?.halt !== 'stopped' && end?.halt !== 'paused';
  const { user, source } = state.steps[state.count - 1]!;
  if (!user) return !source.top && !source.results && source.kind === 'model';
  for (const earlier of before(state, step.index + 1)) if (earlier.user) return differ(earlier.user.hash, user.hash);
  // The span of a call that failed may lack its prompt.
  return !step.failed || step.source.trace !== source.trace;
}

/** Whether a step is the reply that its user was left with. */
export const isLastWord = (state: SignalState, step: Step, end: TurnEnd | undefined): boolean =>
  answersUser(step) && leftToUser(state, step, end);

/** Why English phrases cannot tell what a reply says. */
export const lacksWording = (step: Step): Reason | undefined =>
  lacksReply(step) ?? (step.source.wording?.foreign && 'unknown_wording');
