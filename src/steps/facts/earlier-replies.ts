import { historyOf } from '../content/history.js';
import type { Fact } from '../fact.js';

/** How many of the model's own replies a call's history holds. More than the run has seen means that spans are missing. */
export const earlierReplies: Fact<number> = {
  tag: 35,
  content: true,
  model: (source, call) => historyOf(source, call)?.replies || undefined,
};
