import type { Fact } from '../fact.js';
import { MAX_CALLS } from '../reading.js';

/** How many calls a model call requests beyond those that are read. Only their tool spans can show them. */
export const moreCalls: Fact<number> = {
  tag: 47,
  content: true,
  model: ({ record }, { output }) =>
    (record.actions.length === MAX_CALLS && output!.reduce((count, { calls }) => count + calls.length, -MAX_CALLS)) ||
    undefined,
};
