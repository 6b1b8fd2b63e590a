import { cycleRate, distinctStates } from '../signals/path.js';
import type { SignalState } from '../signals/state.js';
import { stepsInState } from '../signals/stay.js';
import { spoken } from '../steps/symbols/symbols.js';
import { type Explanation, signOf } from './unusual.js';

const WARM_UP = 0.1;

/** The monitor of Cho et al.: why it fires on this step, if it does. It keeps to no budget. */
export function paperMonitor(state: SignalState, meanSteps: number): Explanation | undefined {
  const { cycle_rate, min_states, same_state } = state.context.config.alarm;
  if (state.count <= WARM_UP * meanSteps) return undefined;
  if (cycleRate(state) > cycle_rate && distinctStates(state) >= min_states)
    return { reason: `the cycle rate is ${cycleRate(state).toFixed(3)}, above ${cycle_rate}`, sign: 'cycle_rate' };
  const stay = stepsInState(state);
  if (stay < same_state) return undefined;
  return { reason: `${spoken(state.symbol)} came ${stay} times in a row`, sign: signOf('stay', state.symbol) };
}
