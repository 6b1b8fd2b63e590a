import type { Fact } from '../fact.js';
import { offersAgain } from '../language/phrases.js';
import { replyText } from '../reading.js';

/** A reply asks whether to do something once more. */
export const offersRepeat: Fact<true> = {
  tag: 42,
  content: true,
  model: (_, call) => offersAgain(replyText(call).trimEnd()) || undefined,
};
