import { likeness } from '../steps/hashing/fingerprint.js';
import { spoken } from '../steps/symbols/symbols.js';
import { logged, perStep, plain, times } from './numbers.js';
import { isExempt, sameOutcome } from './sameness.js';
import { defineSignal } from './signal.js';
import { slots } from './state.js';

/** How far back a call is compared with others, which keeps the work for a step constant. */
const LOOK_BACK = 48;
const SIMILAR_CALLS = 5;

/** An idle repeat also got the same result. Similarity is to the closest of the last few calls of the same tool. */
const slot = slots('repeats', 'idle', 'recent', 'similarity', 'lastSimilarity', 'lastIdle');

/** Calls that were made before. */
export const repeats = defineSignal({
  name: 'repeats',
  revision: 1,
  needs: 'baseline',
  step({ values, steps, context }, step, index) {
    const { kind, symbol, content } = step.action;
    if (kind === 'reply') return;
    const exempt = isExempt(step, context.config);
    let [repeat, idle, similarity, compared] = [false, false, 0, 0];
    for (let i = index - 1; content && !exempt && i >= Math.max(0, index - LOOK_BACK); i--) {
      const earlier = steps[i]!;
      const other = earlier.action.content;
      if (earlier.action.symbol !== symbol || !other) continue;
      if (compared++ < SIMILAR_CALLS) similarity = Math.max(similarity, likeness(content, other).jaccard);
      if (other.hash !== content.hash) continue;
      repeat = true;
      idle ||= sameOutcome(step, earlier, true);
    }
    values[slot.repeats]! += Number(repeat);
    if (idle) values[slot.lastIdle] = index;
    values[slot.idle]! += Number(idle);
    values[slot.recent]! += 0.25 * (Number(repeat) - values[slot.recent]!);
    values[slot.similarity]! += similarity;
    values[slot.lastSimilarity] = similarity;
  },
  features: {
    repeats: ['The number of calls that it had made before', logged(slot.repeats)],
    repeat_rate: ['The share of calls that it had made before', perStep(slot.repeats)],
    idle_repeats: ['Calls repeated with the same result', logged(slot.idle)],
    recent_repeats: ['Repeated calls in the last few steps', plain(slot.recent)],
    similarity: ['How alike its calls of a tool are', perStep(slot.similarity)],
    last_similarity: ['How like earlier ones its last call is', plain(slot.lastSimilarity)],
  },
  symptoms: () => ({
    idle_repeats: {
      priority: 2,
      now: plain(slot.idle),
      say: (count, { steps, values }) =>
        `a call was repeated with the same result ${times(count)}, ${count > 1 ? 'the last ' : ''}of ${spoken(steps[values[slot.lastIdle]!]!.action.symbol)}`,
    },
  }),
});
