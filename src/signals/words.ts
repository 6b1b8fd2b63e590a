import { hashText } from '../ml/random.js';
import { type Fingerprint, WORD_BITS, wordAt } from '../steps/hashing/fingerprint.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { WordWeights } from './baseline.js';
import { defineSignal } from './signal.js';
import { type SignalState, slots } from './state.js';

/** The texts of a step. Each has a block of bits to itself: the user's turn, the reply, the arguments and the result. */
export const textsOf = ({ user, reply, action, result }: Step): (Fingerprint | undefined)[] => [
  user,
  reply,
  action.kind === 'reply' ? undefined : action.content,
  result,
];

export const BLOCKS = 4;
export const WORD_COLUMNS = BLOCKS * WORD_BITS;
/** The length of the vector of all bits seen so far, and the recent vector's update: h ← decay·h + step·(unit vector). */
export const WORD_SCALES = { seen: 0.5, decay: 0.6, step: 0.316 };

/** Enough to notice that the key has changed, and too little to give it away. */
export const keyCheck = (key: string): number => hashText(key) & 0xffff;

/** The score is linear, so each vector is kept only as its product with the weights. A slot holds 32 of the bits. */
const slot = slots('unreadable', 'recent', ['sums', BLOCKS], ['counts', BLOCKS], ['bits', WORD_COLUMNS / 32]);

/** Whether the model's weights apply: every text has words, under the model's key, and from an LLM that it knows. */
export const readsWords = ({ values, context }: SignalState): boolean =>
  Boolean(context.baseline?.words) && values[slot.unreadable] === 0;

export function wordScore({ values }: SignalState): number {
  let score = values[slot.recent]!;
  for (let block = 0; block < BLOCKS; block++)
    score += (WORD_SCALES.seen * values[slot.sums + block]!) / Math.sqrt(values[slot.counts + block] || 1);
  return score;
}

function take(values: Float64Array, { seen, recent }: WordWeights, block: number, words: string): void {
  const count = words.length / 2;
  let sum = 0;
  for (let i = 0; i < count; i++) {
    const column = block * WORD_BITS + wordAt(words, i);
    const at = slot.bits + (column >> 5);
    sum += recent[column]!;
    if (values[at]! & (1 << column)) continue;
    values[at]! |= 1 << column;
    values[slot.sums + block]! += seen[column]!;
    values[slot.counts + block]!++;
  }
  values[slot.recent]! += (WORD_SCALES.step * sum) / Math.sqrt(count || 1);
}

/** Which words a run has used, as far as their hashes tell, weighed by the model. */
export const words = defineSignal({
  name: 'words',
  revision: 1,
  needs: 'baseline',
  step({ values, context: { baseline, config } }, step, index) {
    const weights = baseline!.words;
    if (!weights) return;
    const { llm } = step.source;
    if ((llm && !weights.llms.includes(llm)) || (index === 0 && weights.key !== keyCheck(config.hash_key)))
      values[slot.unreadable] = 1;
    values[slot.recent]! *= WORD_SCALES.decay;
    textsOf(step).forEach((text, block) => {
      if (text?.words) take(values, weights, block, text.words);
      else if (text && text.words === undefined) values[slot.unreadable] = 1;
    });
  },
});
