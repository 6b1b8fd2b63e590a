// A step's place among those of all agents. Rules span agents, since one may do what a rule requires of another's step.
import type { Rule } from '../../config/rules.js';
import { followsGap, hasUnseenPast, lossIn, missesCalls, type Seen, unread } from '../../signals/lacks.js';
import type { Reason } from '../../signals/reasons.js';
import { isReply } from '../../signals/sameness.js';
import type { Prompt } from '../../steps/record.js';
import type { Step } from '../../steps/timeline/timeline.js';
import type { Cursor } from '../score/cursor.js';

/**
 * What is known of the spans that have not come. With `turn`, the turn is over, so its spans are due. With `conversation`,
 * the run is the right one, and a model call's history may show that it is complete. A `proposal` has not run yet.
 */
export type Certainty = 'none' | 'conversation' | 'turn' | 'proposal';

/** A step, with what the run shows of the spans before it. */
export interface Placed extends Omit<Seen, 'calls'> {
  step: Step;
  rules: readonly Rule[];
  /** The user's latest turn and the step that it led to, or why it is not known. Nothing, if they have not spoken. */
  turn: { prompt: Prompt; step: Step } | Reason | undefined;
}

function turnAt(step: Step, previous: Step | undefined, before: Placed | undefined): Placed['turn'] {
  const { source } = step;
  const known = before ? before.turn : unread(source);
  // A sub-agent's prompt is written by a model, which must not consent for the user.
  if (source.subagent) return known;
  const prompt = step.user ?? source.prompt;
  if (prompt) return { prompt, step };
  if (source.locked && source.kind === 'model') return 'no_content';
  if (followsGap(step, previous) && typeof known !== 'string') return 'spans_missing';
  if (previous && isReply(previous) && previous.source !== source) return lossIn(source) ?? known;
  return !before && source.contextIds ? undefined : known;
}

/** With `asked`, the agent has model calls, so a tool span with a call id shows that there was one before it. */
export function place(step: Step, { steps, config }: Cursor, before: Placed | undefined, asked: boolean): Placed {
  const previous = steps[step.index - 1];
  const modelCalls = (before?.modelCalls ?? 0) + step.modelCalls - (previous?.modelCalls ?? 0);
  const unasked = asked && step.modelCalls === 0 && step.action.callId !== undefined;
  const gap = before?.gap || followsGap(step, previous) || unasked || hasUnseenPast(step.source, modelCalls);
  return { step, rules: config.rules, modelCalls, gap, turn: turnAt(step, previous, before) };
}

/** Why spans that come before a step may still be on their way. Nothing, if they are not. */
export function doubtOfLateSpans({ step, modelCalls }: Placed, certainty: Certainty): Reason | undefined {
  if (certainty === 'proposal' || certainty === 'turn') return undefined;
  const { earlierCalls, earlierReplies = 0 } = step.source;
  return certainty === 'conversation' && earlierCalls && earlierReplies >= modelCalls - 1 ? undefined : 'still_open';
}

/** Why more steps may fit a pattern than the `calls` that the run has seen. */
export const doubtOfMissingSpans = (
  { step, modelCalls, gap }: Placed,
  pattern: string,
  calls: number,
): Reason | undefined => (missesCalls(step, pattern, { calls, modelCalls, gap }) ? 'spans_missing' : undefined);
