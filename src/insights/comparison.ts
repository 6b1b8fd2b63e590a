import { groupBy } from '../ml/collections.js';
import { maxT } from '../ml/permutation.js';
import type { Work } from '../otlp/work.js';
import type { Behaviour } from './behaviour.js';
import { byCause, worstFirst } from './causes.js';
import { type Change, changeOf, countBelow, type Direction } from './change.js';
import { type Grounds, harmfulSign, withDirections } from './directions.js';
import { eachSide, ofSharedTasks, onEqualTerms, type Runs, type Sides } from './equal-terms.js';
import { compareTasks, type Tasks } from './tasks.js';
import { type Trait, type TraitKind, traitsOf } from './traits.js';
import { untestedChanges } from './untested.js';

export type Verdict = Exclude<Direction, 'unknown'> | 'same' | 'too_few_runs';

export interface Comparison {
  verdict: Verdict;
  /** The worst first. */
  changes: Change[];
  /** How many runs were compared, and how many were left out because they may still be going. */
  runs: Sides<number>;
  running: Sides<number>;
  /** A fault that the baseline never has is seen four times in five once this share of the candidate's runs has it. */
  detectable?: number | undefined;
  /** With `too_few_runs`: how many each side needs. */
  needed?: number | undefined;
  /** Only if the runs are paired. */
  tasks?: Tasks | undefined;
}

export interface ComparisonOptions {
  /** The chance of any false claim. The work grows with 1/alpha, and nothing is significant below 0.00001. */
  alpha?: number | undefined;
  /** Compare runs only with those of the same `group`, and leave out the groups that one side lacks. */
  paired?: boolean | undefined;
  /** Count a rise in cost as worse. */
  failOnCost?: boolean | undefined;
}

/** The promise is 5%. The rest is room for what shuffling treats only roughly, such as limits learned from one side. */
export const ALPHA = 0.04;
/** This share of it goes to a one-sided test of the few traits that say most about harm, which hundreds of others would dull. */
const FOR_HARM = 0.6;
/** With fewer runs on a side, `same` would say next to nothing. */
const RUNS_NEEDED = 20;
/** The normal quantile of four in five. */
const Z80 = 0.84;

/** The least rate at which the candidate, four times in five, has enough faulty runs for the G statistic to pass. */
function detectableRate({ baseline, candidate }: Sides<number>, critical: number, alpha: number): number {
  const entropy = (p: number): number => (p > 0 && p < 1 ? -p * Math.log(p) - (1 - p) * Math.log(1 - p) : 0);
  const size = baseline + candidate;
  // Fewer would too often all fall on the candidate's side by chance.
  let faulty = Math.max(3, Math.ceil(Math.log(alpha) / Math.log(candidate / size)));
  if (faulty >= candidate) return 1;
  const g = (): number => 2 * (size * entropy(faulty / size) - candidate * entropy(faulty / candidate));
  while (faulty < candidate && g() <= critical ** 2) faulty++;
  return Math.min(1, (faulty + Z80 * Math.sqrt(faulty * (1 - faulty / candidate))) / candidate);
}

/** The best measure of what a run costs that most runs of both sides have. */
function costIn(traits: readonly Trait[], runs: Sides<number>): TraitKind {
  const isKnown = ({ rows }: Trait): boolean => {
    const before = countBelow(rows, runs.baseline);
    return 2 * before > runs.baseline && 2 * (rows.length - before) > runs.candidate;
  };
  const kinds = ['dollars', 'tokens'] as const;
  return kinds.find((kind) => traits.some((trait) => trait.kind === kind && isKnown(trait))) ?? 'steps';
}

/** The changes that are beyond chance. */
function* test(
  sides: Runs,
  { alpha = ALPHA, paired = false, failOnCost }: ComparisonOptions,
  given: Pick<Grounds, 'unjudged' | 'doubted'>,
): Work<Pick<Comparison, 'changes' | 'detectable'>> {
  const counts = eachSide(sides, ({ length }) => length);
  if (counts.baseline === 0 || counts.candidate === 0) return { changes: [] };
  const [runs, split] = [[...sides.baseline, ...sides.candidate], counts.baseline];
  const traits = yield* traitsOf(runs, split);
  const strata = [...groupBy(runs.keys(), (row) => paired && runs[row]!.group).values()];
  const design = { size: runs.length, split, strata };
  const cost = failOnCost ? costIn(traits, counts) : undefined;
  const chief = traits.filter((trait) => harmfulSign(trait, cost));
  const harm = yield* maxT(
    chief,
    design,
    FOR_HARM * alpha,
    chief.map((trait) => harmfulSign(trait, cost)),
  );
  const { scores, critical } = yield* maxT(traits, design, (1 - FOR_HARM) * alpha);
  const weights = new Array<number>(split);
  for (const rows of strata) {
    const own = rows.filter((row) => row < split);
    for (const row of own) weights[row] = (rows.length - own.length) / own.length;
  }
  const found = traits.flatMap((trait, i) => {
    const score = scores[i]!;
    if (Math.abs(score) <= critical && harmfulSign(trait, cost) * score <= harm.critical) return [];
    const change = changeOf(trait, { runs, weights });
    // Where tasks have uneven numbers of trials, the figures can point the other way, and would mislead.
    return (change.candidate - change.baseline) * score > 0 ? { trait, score, change } : [];
  });
  const scoreOf = (kind: TraitKind): number =>
    scores[traits.findIndex((trait) => trait.kind === kind && !trait.names[0])] ?? 0;
  const directed = withDirections(
    found.map(({ change }) => change),
    { ...given, scoreOf, cost, paired },
  );
  const differences = found.map((each, i) => ({ ...each, change: directed[i]! }));
  return {
    changes: yield* byCause(differences, runs.length, split),
    detectable: detectableRate(counts, harm.critical, FOR_HARM * alpha),
  };
}

/**
 * Tests whether a candidate release behaves as its baseline does. Input and result are plain JSON.
 *
 * @example const { verdict, changes } = finish(compare(before.map(behaviourOf), after.map(behaviourOf)));
 */
export function* compare(
  baseline: readonly Behaviour[],
  candidate: readonly Behaviour[],
  options: ComparisonOptions = {},
): Work<Comparison> {
  const all = onEqualTerms({ baseline, candidate });
  const over = eachSide(all, (runs) => runs.filter(({ running }) => !running));
  const sides = options.paired ? ofSharedTasks(over) : over;
  const { changes: untested, unjudged } = untestedChanges(all);
  const doubted = untested.some(({ direction }) => direction === 'unknown');
  const { changes: tested, detectable } = yield* test(sides, options, { unjudged, doubted });
  const isTested = (change: Change): boolean =>
    tested.some(({ kind, names }) => kind === change.kind && names[0] === change.names[0]);
  const changes = [...untested.filter((each) => !isTested(each)), ...tested].sort(worstFirst);
  const runs = eachSide(sides, ({ length }) => length);
  const running = eachSide(all, (own) => own.filter((run) => run.running).length);
  const facts = { changes, runs, running, tasks: options.paired ? compareTasks(over) : undefined };
  const verdict = changes[0]?.direction ?? 'same';
  // Few runs can show harm, but cannot clear a release.
  if (verdict === 'unknown' || (verdict !== 'worse' && Math.min(runs.baseline, runs.candidate) < RUNS_NEEDED))
    return { verdict: 'too_few_runs', ...facts, needed: RUNS_NEEDED };
  return { verdict, ...facts, detectable };
}
