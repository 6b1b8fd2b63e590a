// Which of a run's replies its own calls show to be claims of success, and which cannot rightly be.
import type { Config } from '../config/schema.js';
import { isHandOff, isRead, isWrite, isWritingCommand } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import { succeeded } from './finding.js';
import { hasUnseenPast } from './lacks.js';
import { answersUser, isReply } from './sameness.js';

/** The bits of their words. `claims` end a turn in which a write worked, and `others` come before any may have. */
export type Replies = Record<'claims' | 'others', string[]>;

const MOST_REPLIES = 12;

/** Whether a step may have changed something. A command that fails may have done a part of its work. */
export function mayHaveWritten(step: Step, config: Config): boolean {
  const { action, failed, result } = step;
  if (isReply(step) || isRead(action, config)) return false;
  // Where each agent has a cursor of its own, the next one's writes are not among these steps.
  if (isHandOff(action)) return step.source.agent !== undefined;
  return !failed || result?.already !== undefined || !isWrite(action, config);
}

export function repliesIn(steps: readonly Step[], config: Config): Replies {
  const replies: Replies = { claims: [], others: [] };
  let [inRun, inTurn] = [false, false];
  for (const step of steps) {
    const { action, source, modelCalls } = step;
    inRun ||= mayHaveWritten(step, config) || hasUnseenPast(source, modelCalls);
    inTurn ||= succeeded(step) && (isWrite(action, config) || isWritingCommand(action));
    if (!answersUser(step)) continue;
    const own = inTurn ? replies.claims : inRun ? undefined : replies.others;
    if (own && own.length < MOST_REPLIES && source.reply?.words) own.push(source.reply.words);
    inTurn = false;
  }
  return replies;
}
