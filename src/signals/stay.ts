import { spoken } from '../steps/symbols/symbols.js';
import { logged, plain } from './numbers.js';
import { isExempt } from './sameness.js';
import { defineSignal } from './signal.js';
import { slots } from './state.js';

const slot = slots('stay', 'longest');

export const stepsInState = plain(slot.stay);

/** Steps in a row in one state. */
export const stay = defineSignal({
  name: 'stay',
  revision: 1,
  step({ values, steps, context }, step, index) {
    const stayed = index > 0 && steps[index - 1]!.action.symbol === step.action.symbol;
    values[slot.stay] = stayed && !isExempt(step, context.config) ? values[slot.stay]! + 1 : 1;
    values[slot.longest] = Math.max(values[slot.longest]!, values[slot.stay]!);
  },
  features: {
    stay: ['Steps in a row of the last action', logged(slot.stay)],
    longest_stay: ['The most steps in a row of one action', logged(slot.longest)],
  },
  symptoms: () => ({
    stay: {
      priority: 3,
      now: ({ values }) => (values[slot.stay]! > 1 ? values[slot.stay]! : 0),
      peak: ({ values }) => (values[slot.longest]! > 1 ? values[slot.longest]! : 0),
      say: (count, { symbol }) => `${spoken(symbol)} came ${count} times in a row`,
    },
  }),
});
