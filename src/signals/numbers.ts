import { sum } from '../ml/data.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { SignalState } from './state.js';

/** Most counts and sizes are small whole numbers. */
const LOGS = Float64Array.from({ length: 4096 }, (_, value) => Math.log1p(value));
export const log1p = (value: number): number => ((value & 4095) === value ? LOGS[value & 4095]! : Math.log1p(value));

// Three ways to read a slot as a feature.
export const plain = (slot: number) => (state: SignalState) => state.values[slot]!;
export const logged = (slot: number) => (state: SignalState) => log1p(state.values[slot]!);
export const perStep = (slot: number) => (state: SignalState) => state.values[slot]! / state.count;

/** The mean over a run's agents, each weighted by its steps. */
export function meanOver(states: readonly SignalState[], read: (state: SignalState) => number): number {
  const steps = sum(states.map(({ count }) => count));
  return sum(states.map((state) => read(state) * (state.count / steps)));
}

export const highest = (values: readonly (number | undefined)[]): number | undefined =>
  values.reduce((most, value) => (value === undefined ? most : Math.max(most ?? value, value)), undefined);

/** The size of the agent's own message for a step, in characters. */
export const messageSize = ({ outputTokens, reply, action }: Step): number =>
  4 * outputTokens || (reply?.size ?? 0) + (action.kind === 'reply' ? 0 : (action.content?.size ?? 0));

export const times = (count: number): string => (count === 1 ? 'once' : `${count} times`);
