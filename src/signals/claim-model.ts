import { wordAt } from '../steps/hashing/fingerprint.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { SignalContext } from './state.js';
import { keyCheck } from './words.js';

/** What each bit of a reply counts for, so that long and short replies weigh the same. */
export const scaleOf = (words: string): number => 1 / Math.sqrt(words.length / 2 || 1);

export function claimScore({ bias, weights }: { bias: number; weights: ArrayLike<number> }, words: string): number {
  let total = 0;
  for (let i = 0; i < words.length / 2; i++) total += weights[wordAt(words, i)]!;
  return bias + total * scaleOf(words);
}

/** What the model makes of a reply: surely a claim, more likely one than not, or none. Nothing, unless there is a model for its LLM and its key. */
export function learnedClaim(
  { norms, config }: SignalContext,
  { source: { reply, llm } }: Step,
): 'sure' | 'likely' | 'no' | undefined {
  const model = norms?.claims;
  if (!model || reply?.words === undefined || model.key !== keyCheck(config.hash_key)) return undefined;
  if (llm && !model.llms.includes(llm)) return undefined;
  const score = claimScore(model, reply.words);
  return score > model.cut ? 'sure' : score > 0 ? 'likely' : 'no';
}
