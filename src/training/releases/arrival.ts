import { FEWEST_RUNS } from './looks.js';

/** Something is new if, had it been there all along, it would so seldom have come this late. */
const CHANCE = 1e-4;

/** Whether a version or an LLM was there from the start, from its `count` of `total` runs and the runs `before` its first. */
export function arrivalOf(before: number, count: number, total: number): 'early' | 'late' | 'unknown' {
  if (before < FEWEST_RUNS) return 'early';
  if ((1 - before / total) ** count < CHANCE) return 'late';
  return count >= FEWEST_RUNS ? 'early' : 'unknown';
}
