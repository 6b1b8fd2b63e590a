import { hashText } from '../../ml/random.js';
import { nameOf } from '../content/values.js';
import type { Fact } from '../fact.js';
import { boundedId } from '../hashing/fingerprint.js';

/** A hash of the id that the provider gave to a model's response. */
export const response: Fact<number> = {
  tag: 22,
  content: false,
  model({ span }) {
    const id = nameOf(span.attributes, 'gen_ai.response.id', 'ai.response.id');
    return id ? hashText(boundedId(id)) : undefined;
  },
};
