import type { Fact } from '../fact.js';

/** A model's reply was not captured or is empty, so only a following tool span can show that it was a request. */
export const uncaptured: Fact<true> = {
  tag: 17,
  content: false,
  mask: (_, { kind, actions, failed }) => (kind === 'model' && actions.length > 0 && !failed) || undefined,
  clear: (uncaptured) => uncaptured,
  model: ({ record }, { output }) => (!output?.length && record.actions.length > 0 && !record.failed) || undefined,
};
