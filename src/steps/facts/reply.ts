import type { Fact } from '../fact.js';
import type { Fingerprint } from '../hashing/fingerprint.js';
import { replyText } from '../reading.js';

/** The text that a model wrote, apart from its calls. */
export const reply: Fact<Fingerprint> = {
  tag: 13,
  content: true,
  model({ digester }, call) {
    const text = replyText(call);
    return text ? digester.of(text) : undefined;
  },
};
