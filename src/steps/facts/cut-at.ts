import { cutLength, longestContent } from '../content/cuts.js';
import type { Fact } from '../fact.js';

/**
 * The length at which a limit has cut a span's content, or 0 if that is not known. Looking takes all of its content, so it is done only where
 * something could not be read, or where an id was not found in it.
 */
export const cutAt: Fact<number> = {
  tag: 43,
  content: true,
  model({ record: { actions, uncaptured, prompt, results, unseenIds }, span }, { cut }) {
    if (cut) return 0;
    const unread =
      uncaptured || !(prompt ?? results) || actions.length === 0 || actions.some(({ content }) => !content);
    return unread || unseenIds || prompt?.cut || results?.some(({ cut }) => cut)
      ? cutLength(longestContent(span))
      : undefined;
  },
  tool: ({ record: { actions, result }, span }) =>
    result?.cut || actions[0]!.keys === undefined ? cutLength(longestContent(span)) : undefined,
};
