import type { Fact } from '../fact.js';
import { bounded } from '../hashing/fingerprint.js';

/** The name of the language model. */
export const llm: Fact<string> = { tag: 8, content: false, model: (_, { model }) => model && bounded(model) };
