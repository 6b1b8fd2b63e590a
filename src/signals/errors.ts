import { spoken } from '../steps/symbols/symbols.js';
import { errorOf } from './failures.js';
import { logged, perStep, plain } from './numbers.js';
import { defineSignal } from './signal.js';
import { slots } from './state.js';

/** A streak is of failures in a row of one symbol, up to the last step whose outcome is known. */
const slot = slots('errors', 'streak', 'longestStreak', 'recent', 'lastFailed');

export const errors = defineSignal({
  name: 'errors',
  revision: 1,
  step({ values, steps }, { action, failed, executed, result }, index) {
    if (index === 0 || steps[index - 1]!.action.symbol !== action.symbol) values[slot.streak] = 0;
    if (action.kind !== 'reply' && !executed && !result) return;
    if (failed) values[slot.lastFailed] = index;
    values[slot.errors]! += Number(failed);
    values[slot.streak] = failed ? values[slot.streak]! + 1 : 0;
    values[slot.longestStreak] = Math.max(values[slot.longestStreak]!, values[slot.streak]!);
    values[slot.recent]! += 0.25 * (Number(failed) - values[slot.recent]!);
  },
  attributes: {
    failed: { tag: 33, type: 'bool', when: 'only ever true', about: 'This step failed, whatever its status says.' },
    error_class: {
      tag: 64,
      type: 'string',
      when: 'the step failed',
      about: 'Why: `timeout`, `rate_limit`, `unavailable`, `auth`, `not_found`, `invalid`, `refused` or `other`.',
    },
  },
  annotate({ steps, count }, out) {
    const error = errorOf(steps[count - 1]!);
    if (error) [out.failed, out.error_class] = [true, error.class];
  },
  features: {
    errors: ['The number of failed steps', logged(slot.errors)],
    error_rate: ['The share of steps that fail', perStep(slot.errors)],
    error_streak: ['Failures in a row at the end', logged(slot.streak)],
    longest_error_streak: ['The most failures in a row', logged(slot.longestStreak)],
    recent_errors: ['Failures in the last few steps', plain(slot.recent)],
  },
  symptoms: () => ({
    error_streak: {
      priority: 1,
      now: ({ values }) => (values[slot.streak]! > 1 ? values[slot.streak]! : 0),
      peak: ({ values }) => (values[slot.longestStreak]! > 1 ? values[slot.longestStreak]! : 0),
      say: (count, { symbol }) => `${spoken(symbol)} failed ${count} times in a row`,
    },
    errors: {
      priority: 4,
      now: plain(slot.errors),
      say(failed, { count, steps, values }) {
        const last = spoken(steps[values[slot.lastFailed]!]!.action.symbol);
        return failed === 1
          ? `${last} failed once in ${count} steps`
          : `${failed} of ${count} steps failed, the last being ${last}`;
      },
    },
  }),
});
