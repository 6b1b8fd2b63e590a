import type { Fact } from '../fact.js';

/** How much was read from a model call. One that an earlier release stored has no edition, and nothing of `wording`, `halt` or harm. */
export const edition: Fact<number> = { tag: 58, content: false, model: () => 2 };
