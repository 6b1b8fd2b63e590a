import { likeness } from '../activity/fingerprint.js';
import type { Step } from '../activity/timeline.js';
import { sameOutcome } from './loop.js';

/** How far back a call is compared with others, which keeps the work for a step constant. */
const LOOK_BACK = 48;
const SIMILAR_CALLS = 5;

/** The size of the agent's own message for a step, in characters. */
export const messageSize = ({ outputTokens, said, action }: Step): number =>
  4 * outputTokens || (said?.size ?? 0) + (action.kind === 'reply' ? 0 : (action.content?.size ?? 0));

/** What a run has done so far, as counts that need no model. */
export class Habits {
  replies = 0;
  errors = 0;
  /** Failures in a row of one symbol, up to the last step whose outcome is known. */
  errorStreak = 0;
  longestErrorStreak = 0;
  recentErrors = 0;
  /** Steps in a row in one state. */
  stay = 0;
  longestStay = 0;
  /** Calls that were made before, and those of them that also got the same result. */
  repeats = 0;
  idleRepeats = 0;
  recentRepeats = 0;
  /** Each call's likeness to the closest of the last few calls of its tool. */
  similarity = 0;
  lastSimilarity = 0;
  inputTokens = 0;
  contextTokens = 0;
  messageSize = 0;
  argumentSize = 0;
  resultSize = 0;
  userTurns = 0;
  userSize = 0;
  longestUserSize = 0;
  lastUserSize = 0;
  lastMessageSize = 0;
  lastResultSize = 0;

  add(steps: readonly Step[], index: number): void {
    const step = steps[index]!;
    const last = index > 0 ? steps[index - 1] : undefined;
    const { action, failed, user } = step;
    const stayed = last?.action.symbol === action.symbol;
    this.stay = stayed ? this.stay + 1 : 1;
    this.longestStay = Math.max(this.longestStay, this.stay);
    if (action.kind === 'reply') this.replies++;
    else this.compare(steps, index);
    if (action.kind === 'reply' || step.executed || step.result) {
      this.errors += Number(failed);
      this.errorStreak = failed ? (stayed ? this.errorStreak : 0) + 1 : 0;
      this.longestErrorStreak = Math.max(this.longestErrorStreak, this.errorStreak);
      this.recentErrors += 0.25 * (Number(failed) - this.recentErrors);
    } else if (!stayed) this.errorStreak = 0;
    this.inputTokens += step.inputTokens;
    this.contextTokens = step.inputTokens || this.contextTokens;
    this.lastMessageSize = messageSize(step);
    this.messageSize += this.lastMessageSize;
    this.lastResultSize = step.result?.size ?? this.lastResultSize;
    this.resultSize += step.result?.size ?? 0;
    if (user) {
      this.userTurns++;
      this.userSize += user.size;
      this.longestUserSize = Math.max(this.longestUserSize, user.size);
      this.lastUserSize = user.size;
    }
  }

  /** Field by field, since `Object.assign` takes ten times as long. */
  become(other: Habits): void {
    this.replies = other.replies;
    this.errors = other.errors;
    this.errorStreak = other.errorStreak;
    this.longestErrorStreak = other.longestErrorStreak;
    this.recentErrors = other.recentErrors;
    this.stay = other.stay;
    this.longestStay = other.longestStay;
    this.repeats = other.repeats;
    this.idleRepeats = other.idleRepeats;
    this.recentRepeats = other.recentRepeats;
    this.similarity = other.similarity;
    this.lastSimilarity = other.lastSimilarity;
    this.inputTokens = other.inputTokens;
    this.contextTokens = other.contextTokens;
    this.messageSize = other.messageSize;
    this.argumentSize = other.argumentSize;
    this.resultSize = other.resultSize;
    this.userTurns = other.userTurns;
    this.userSize = other.userSize;
    this.longestUserSize = other.longestUserSize;
    this.lastUserSize = other.lastUserSize;
    this.lastMessageSize = other.lastMessageSize;
    this.lastResultSize = other.lastResultSize;
  }

  private compare(steps: readonly Step[], index: number): void {
    const step = steps[index]!;
    const { symbol, content } = step.action;
    let repeat = false;
    let idle = false;
    let similarity = 0;
    let compared = 0;
    for (let i = index - 1; content && i >= Math.max(0, index - LOOK_BACK); i--) {
      const earlier = steps[i]!;
      const other = earlier.action.content;
      if (earlier.action.symbol !== symbol || !other) continue;
      if (compared++ < SIMILAR_CALLS) similarity = Math.max(similarity, likeness(content, other).jaccard);
      if (other.hash !== content.hash) continue;
      repeat = true;
      idle ||= sameOutcome(step, earlier);
    }
    this.repeats += Number(repeat);
    this.idleRepeats += Number(idle);
    this.recentRepeats += 0.25 * (Number(repeat) - this.recentRepeats);
    this.similarity += similarity;
    this.lastSimilarity = similarity;
    this.argumentSize += content?.size ?? 0;
  }
}
