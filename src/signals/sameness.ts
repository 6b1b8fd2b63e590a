// When two steps are the same to an engineer, and when the second could have learned from the first.
import type { Config } from '../config/schema.js';
import { likeness } from '../steps/hashing/fingerprint.js';
import { verbOf } from '../steps/language/verbs.js';
import type { Action, Answer } from '../steps/record.js';
import { isHandOff } from '../steps/symbols/effects.js';
import { CLOCK_SLACK, differ } from '../steps/timeline/overlap.js';
import type { Step } from '../steps/timeline/timeline.js';

/** The share of their words that two calls with the same target must have in common. */
const NEARLY_THE_SAME = 0.8;
/** A pause this long before another trace, in microseconds, means that something outside the agent began it. */
const SCHEDULED = 60e6;

export const isReply = ({ action }: Step): boolean => action.kind === 'reply';

/** A reply that gave the user something, and so ended a turn. */
export const answersUser = (step: Step): boolean =>
  isReply(step) && !step.passive && !step.failed && !step.source.empty;

/** It has been asked for, and nothing shows yet how it went. */
export const isOpen = (step: Step): boolean => !isReply(step) && !step.result && !step.executed;

export const awaited = (step: Step): boolean => isOpen(step) && !isHandOff(step.action);

export const isExempt = ({ action }: Step, { loops }: Config): boolean =>
  loops.exempt.some((name) => name === action.tool || name === action.symbol);

/**
 * Whether two calls are alike in what their words as a whole hide: what they search for, which argument has a value, and
 * which request they are about. A fresh request id or time on a read is only noise.
 */
export function alike(a: Action, b: Action, share: number): boolean {
  if (a.query && b.query && likeness(a.query, b.query).cosine < share) return false;
  if (differ(a.stamp, b.stamp) && (a.effect === 'write' || verbOf(a.tool ?? '') || /request/i.test(a.tool ?? '')))
    return false;
  return !differ(a.keys, b.keys) || a.target !== b.target;
}

/** Without content, nothing shows that two calls are the same. */
export function sameCall(first: Step, second: Step): boolean {
  const [a, b] = [first.action, second.action];
  if (a.symbol !== b.symbol) return false;
  // One tool may serve for every hand-off, with the next agent as its argument.
  if (isHandOff(a) && a.tool?.endsWith('_to_agent')) return a.target !== undefined && a.target === b.target;
  if (isHandOff(a)) return !a.ids || !b.ids || a.ids === b.ids;
  if (a.kind === 'reply') {
    const [x, y] = [first.source, second.source];
    const error = x.modelError;
    if (error) return !error.stopped && error.hash !== undefined && error.hash === y.modelError?.hash;
    return x.empty ? y.empty === true : a.content !== undefined && a.content.hash === b.content?.hash;
  }
  if (!a.content || !b.content || a.target !== b.target) return false;
  return likeness(a.content, b.content).jaccard >= NEARLY_THE_SAME && alike(a, b, NEARLY_THE_SAME);
}

const sameText = (a: Answer, b: Answer): boolean => a.hash === b.hash || (a.stable ?? a.hash) === (b.stable ?? b.hash);

/** With `exactly`, a clock or a request id in a result makes it another. */
export function sameOutcome(a: Step, b: Step, exactly = false): boolean {
  if (a.failed !== b.failed) return false;
  if (!a.result || !b.result) return a.failed || (!exactly && (isReply(a) || isHandOff(a.action)));
  return exactly ? a.result.hash === b.result.hash : sameText(a.result, b.result);
}

/**
 * How much of a repeat the later of two equal steps is. It is none if one model call asked for both, or if they overlap
 * in time. Where the request was not captured, calls that follow one model call are most likely a batch.
 */
export function repeatShare(earlier: Step, later: Step): number {
  if (earlier.source === later.source) return 0;
  const { start, end } = earlier.source;
  if (later.source.start < end - Math.min(CLOCK_SLACK, (end - start) / 2)) return 0;
  return earlier.modelCalls > 0 && earlier.modelCalls === later.modelCalls ? 0.25 : 1;
}

/**
 * The steps of a run's current turn, from the latest backwards, found as they are asked for. A turn begins where a user or
 * a timer prompts the agent. The steps of other copies of the agent are left out.
 */
export class Turn {
  private readonly found: Step[] = [];
  private next: number;
  /** The user's text that came with the earliest step so far that has any. */
  private prompt: number | undefined;

  constructor(
    private readonly steps: readonly Step[],
    index: number,
  ) {
    this.next = index;
  }

  back(distance: number): Step | undefined {
    const { found, steps } = this;
    for (let skipped = 0; found.length <= distance && this.next >= 0 && skipped < 200; skipped++) {
      const [step, later] = [steps[this.next--]!, found.at(-1)];
      if (step.passive || (later && differ(step.source.instance, later.source.instance))) continue;
      if (later && this.parts(step, later)) this.next = -1;
      else found.push(step);
    }
    return found[distance];
  }

  private parts(step: Step, later: Step): boolean {
    const { user } = later;
    this.prompt = user?.hash ?? this.prompt;
    if (step.source.trace !== later.source.trace) {
      if (answersUser(step) || isHandOff(step.action) || later.source.start - step.source.end > SCHEDULED) return true;
    }
    // Frameworks send the same prompt again with a hand-off or a retry. That is no new turn.
    if (user && answersUser(step)) return true;
    return differ(step.user?.hash, this.prompt);
  }
}
