import type { Fact } from '../fact.js';
import { accountOf } from './claims-done.js';

/** A reply names a failure or an obstacle. */
export const ownsUp: Fact<true> = {
  tag: 41,
  content: true,
  model: (source, call) => accountOf(source, call)?.ownsUp || undefined,
};
