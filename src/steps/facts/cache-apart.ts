import type { Fact } from '../fact.js';

/** A model call's span left the cache out of its input tokens, and we have added it. */
export const cacheApart: Fact<true> = {
  tag: 46,
  content: false,
  model: ({ record }, { inputTokens = 0 }) => (record.inputTokens ?? 0) > inputTokens || undefined,
};
