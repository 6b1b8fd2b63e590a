import { groupBy } from '../ml/collections.js';
import { maxT } from '../ml/permutation.js';
import type { Work } from '../otlp/work.js';
import { type Behaviour, onEqualTerms } from './behaviour.js';
import { byCause } from './causes.js';
import { type Change, changeOf, countBelow, type Direction } from './change.js';
import { traitsOf } from './traits.js';

export type Verdict = Direction | 'same' | 'too_few_runs';

export interface Comparison {
  verdict: Verdict;
  /** The worst first. */
  changes: Change[];
  /** How many runs were compared. */
  runs: { baseline: number; candidate: number };
  /** A fault that the baseline never has is seen four times in five once this share of the candidate's runs has it. */
  detectable?: number | undefined;
  /** With `too_few_runs`: how many each side needs. */
  needed?: number | undefined;
}

export interface ComparisonOptions {
  /** The chance of any false claim. The work grows with 1/alpha, and nothing is significant below 0.00001. */
  alpha?: number | undefined;
  /** Compare runs only with those of the same `group`, and leave out the groups that one side lacks. */
  paired?: boolean | undefined;
}

/** The promise is 5%. The rest is room for what shuffling treats only roughly, such as limits learned from one side. */
export const ALPHA = 0.04;
/** With fewer runs on a side, `same` would say next to nothing. */
const RUNS_NEEDED = 20;
/** The normal quantile of four in five. */
const Z80 = 0.84;

function shared(runs: readonly Behaviour[], others: readonly Behaviour[]): Behaviour[] {
  const groups = new Set(others.map(({ group }) => group));
  return runs.filter(({ group }) => groups.has(group));
}

/** The least rate at which the candidate, four times in five, has enough faulty runs for the G statistic to pass. */
function detectableRate(baseline: number, candidate: number, critical: number): number {
  const entropy = (p: number): number => (p > 0 && p < 1 ? -p * Math.log(p) - (1 - p) * Math.log(1 - p) : 0);
  const size = baseline + candidate;
  let faulty = 3;
  const g = (): number => 2 * (size * entropy(faulty / size) - candidate * entropy(faulty / candidate));
  while (faulty < candidate && g() <= critical ** 2) faulty++;
  return Math.min(1, (faulty + Z80 * Math.sqrt(faulty * (1 - faulty / candidate))) / candidate);
}

/**
 * Tests whether a candidate release behaves as its baseline does. Input and result are plain JSON.
 *
 * @example const { verdict, changes } = finish(compare(before.map(behaviourOf), after.map(behaviourOf)));
 */
export function* compare(
  baseline: readonly Behaviour[],
  candidate: readonly Behaviour[],
  { alpha = ALPHA, paired = false }: ComparisonOptions = {},
): Work<Comparison> {
  const [before, after] = paired ? [shared(baseline, candidate), shared(candidate, baseline)] : [baseline, candidate];
  const counts = { baseline: before.length, candidate: after.length };
  const tooFew: Comparison = { verdict: 'too_few_runs', changes: [], runs: counts, needed: RUNS_NEEDED };
  if (before.length === 0 || after.length === 0) return tooFew;

  const [runs, split] = [onEqualTerms([...before, ...after]), before.length];
  const traits = yield* traitsOf(runs, split);
  const strata = [...groupBy(runs.keys(), (row) => paired && runs[row]!.group).values()];
  const { scores, critical } = yield* maxT(traits, { size: runs.length, split, strata }, alpha);
  const hasTokens = traits.some(({ kind, rows }) => kind === 'tokens' && countBelow(rows, split) % rows.length > 0);
  const weights = new Array<number>(split);
  for (const rows of strata) {
    const own = rows.filter((row) => row < split);
    for (const row of own) weights[row] = (rows.length - own.length) / own.length;
  }
  const differences = traits.flatMap((trait, i) => {
    const score = scores[i]!;
    if (Math.abs(score) <= critical) return [];
    const change = changeOf(trait, { runs, weights, cost: hasTokens ? 'tokens' : 'steps' });
    // Where tasks have uneven numbers of trials, the figures can point the other way, and would mislead.
    return (change.candidate - change.baseline) * score > 0 ? { trait, score, change } : [];
  });
  const changes = yield* byCause(differences, runs.length, split);
  const verdict = changes[0]?.direction ?? 'same';
  // Few runs can show harm, but cannot clear a release.
  if (verdict !== 'worse' && Math.min(before.length, after.length) < RUNS_NEEDED) return { ...tooFew, changes };
  return { verdict, changes, runs: counts, detectable: detectableRate(before.length, after.length, critical) };
}
