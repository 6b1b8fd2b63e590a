import type { Fact } from '../fact.js';

/** A model's reply was captured, and holds neither text nor a call. */
export const empty: Fact<true> = {
  tag: 20,
  content: true,
  model: ({ record }, { output }) =>
    (!record.failed && output?.every(({ text, calls, media }) => calls.length === 0 && !media && !/\S/.test(text))) ||
    undefined,
};
