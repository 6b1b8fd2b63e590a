import { likeness } from '../activity/fingerprint.js';
import type { Step } from '../activity/timeline.js';
import type { Config } from '../config/schema.js';

const LONGEST_CYCLE = 5;
/** The share of their words that two calls with the same target must have in common. */
const NEARLY_THE_SAME = 0.8;
/** Repeats are counted no further, which bounds the work for one step. */
const MOST_REPEATS = 50;

export interface Loop {
  /** The symbols of one cycle, in order. */
  cycle: string[];
  repeats: number;
  failing: boolean;
}

/** Without content, nothing shows that two calls are the same. */
function sameCall({ action: a }: Step, { action: b }: Step): boolean {
  if (a.symbol !== b.symbol || !a.content || !b.content || a.target !== b.target) return false;
  return a.kind === 'reply'
    ? a.content.hash === b.content.hash
    : likeness(a.content, b.content).jaccard >= NEARLY_THE_SAME;
}

export function sameOutcome(a: Step, b: Step): boolean {
  if (a.action.kind === 'reply') return a.user?.hash === b.user?.hash;
  if (a.failed !== b.failed) return false;
  return a.result && b.result ? a.result.hash === b.result.hash : a.failed;
}

const awaited = (step: Step): boolean => step.action.kind !== 'reply' && !step.result && !step.executed;

/** The loop that the first `count` steps end in: a cycle of nearly the same calls, with no change in results. */
export function findLoop(steps: readonly Step[], count: number, settings: Config['loops']): Loop | undefined {
  const last = steps[count - 1];
  if (!last || (!last.passive && !last.action.content)) return undefined;
  const recent: Step[] = [];
  let next = count - 1;
  const back = (distance: number): Step | undefined => {
    for (; recent.length <= distance && next >= 0; next--) if (!steps[next]!.passive) recent.push(steps[next]!);
    return recent[distance];
  };
  for (let period = 1; period <= LONGEST_CYCLE; period++) {
    // Calls still awaiting their result may continue a loop, but do not count towards it: a poll may yet succeed.
    let waiting = 0;
    let matched = 0;
    while (matched < period * (MOST_REPEATS - 1) && waiting <= LONGEST_CYCLE) {
      const step = back(waiting + matched);
      const earlier = back(waiting + matched + period);
      if (!step || !earlier || !sameCall(step, earlier)) break;
      if (matched === 0 && awaited(step)) waiting++;
      else if (sameOutcome(step, earlier)) matched++;
      else break;
    }
    const repeats = 1 + Math.floor(matched / period);
    if (repeats < settings.repeats) continue;
    const cycle = recent.slice(waiting, waiting + period).reverse();
    const exempt = ({ action }: Step): boolean =>
      settings.exempt.some((name) => name === action.tool || name === action.symbol);
    // A canned reply that is given again and again is no loop: it takes a call.
    if (cycle.some(exempt) || cycle.every(({ action }) => action.kind === 'reply')) return undefined;
    return { cycle: cycle.map(({ action }) => action.symbol), repeats, failing: cycle.every(({ failed }) => failed) };
  }
  return undefined;
}

/** A symbol as people say it. */
export const spoken = (symbol: string): string => symbol.replace(/^(?:tool|action):/, '');

export function describeLoop({ cycle, repeats, failing }: Loop): string {
  const times = `${repeats}${repeats >= MOST_REPEATS ? ' or more' : ''} times`;
  return `loop: ${cycle.map(spoken).join(' → ')} repeated ${times} with the same ${failing ? 'error' : 'result'}`;
}
