import type { Config } from '../config/schema.js';
import { spoken } from './loop.js';
import type { Tally } from './tally.js';

const WARM_UP = 0.1;

/** The monitor of Cho et al.: why it fires on this step, if it does. It keeps to no budget. */
export function paperMonitor(
  tally: Tally,
  meanSteps: number,
  { cycle_rate, min_states, same_state }: Config['alarm'],
): string | undefined {
  if (tally.steps <= WARM_UP * meanSteps) return undefined;
  if (tally.cycleRate > cycle_rate && tally.distinct >= min_states) {
    return `the cycle rate is ${tally.cycleRate.toFixed(3)}, above ${cycle_rate}`;
  }
  return tally.habits.stay >= same_state
    ? `${spoken(tally.symbol)} came ${tally.habits.stay} times in a row`
    : undefined;
}
