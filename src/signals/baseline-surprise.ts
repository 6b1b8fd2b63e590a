import { spoken } from '../steps/symbols/symbols.js';
import { perStep, plain, times } from './numbers.js';
import { defineSignal } from './signal.js';
import { type SignalState, slots } from './state.js';

/** A step above this many bits is one that about 3% or fewer of the reference runs would take there. */
const HIGH_SURPRISE = 5;

/** A second walk follows at half the pace, and so has the bits of the run's first half. */
const slot = slots('context', 'bits', 'halfContext', 'halfBits', 'largest', 'high', 'lastHigh');

/** Moves a walk on by one step, and gives its surprise. */
function walk({ values, steps, context: { baseline } }: SignalState, at: number, index: number): number {
  const { reference } = baseline!;
  const [context, symbol] = [reference.contexts[values[at]!]!, reference.indexOf(steps[index]!.action.symbol)];
  values[at] = reference.after(context, symbol).id;
  return context.surprises[symbol]!;
}

/** The second half's cross-entropy less the first's. */
function drift({ values, count }: SignalState): number {
  const [half, first] = [count >> 1, values[slot.halfBits]!];
  return half === 0 ? 0 : (values[slot.bits]! - first) / (count - half) - first / half;
}

/** Surprise under the automaton of the reference runs. */
export const baselineSurprise = defineSignal({
  name: 'baseline_surprise',
  revision: 1,
  needs: 'baseline',
  step(state, _, index) {
    const { values } = state;
    // From a state that the reference runs never left, every symbol is equally likely and none surprising.
    const uncharted = state.context.baseline!.reference.contexts[values[slot.context]!]!.total === 0;
    const surprise = walk(state, slot.context, index);
    values[slot.bits]! += surprise;
    if (index % 2 === 1) values[slot.halfBits]! += walk(state, slot.halfContext, index >> 1);
    values[slot.largest] = Math.max(values[slot.largest]!, surprise);
    if (surprise <= HIGH_SURPRISE && !uncharted) return;
    values[slot.high]!++;
    values[slot.lastHigh] = index;
  },
  features: {
    cross_entropy: ["How unlike a good run's path it is, on average", perStep(slot.bits), 'paper'],
    largest_surprise: ['How unusual its oddest step is', plain(slot.largest), 'paper'],
    surprise_drift: ['How much odder its second half is than its first', drift, 'paper'],
    least_probability: ['How common its oddest step is', ({ values }) => 2 ** -values[slot.largest]!, 'paper'],
    high_surprise_share: ['The share of its steps that are unusual', perStep(slot.high), 'paper'],
  },
  symptoms: () => ({
    odd_transitions: {
      priority: 5,
      surprise: true,
      now: plain(slot.high),
      say(count, { values, steps }) {
        const [from, to] = [1, 0].map((back) => spoken(steps[values[slot.lastHigh]! - back]?.action.symbol ?? 'init'));
        return `the run took an unusual turn ${times(count)}, ${count > 1 ? 'last ' : ''}at ${from} → ${to}`;
      },
    },
  }),
});
