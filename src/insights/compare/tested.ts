// The changes that are beyond chance.
import { groupBy } from '../../ml/collections.js';
import { type Design, maxT } from '../../ml/permutation.js';
import type { Work } from '../../otlp/work.js';
import { byCause } from './causes.js';
import { type Change, changeOf, countBelow } from './change.js';
import { type DirectionContext, harmfulSign, withDirections } from './directions.js';
import { eachSide, type Runs, type Sides } from './sides.js';
import { type Trait, type TraitKind, traitsOf } from './traits.js';

export interface TestOptions {
  /** The chance of any false claim. The work grows with 1/alpha, and nothing is significant below 0.00001. */
  alpha: number;
  /** Compare runs only with those of the same `group`, and leave out the groups that one side lacks. */
  paired?: boolean | undefined;
  /** Count a rise in cost as worse. */
  failOnCost?: boolean | undefined;
}

/** This share of alpha goes to a one-sided test of the few traits that say most about harm, which hundreds of others would dull. */
const FOR_HARM = 0.6;
/** The load on a machine or a provider alone makes all runs of one side take this much longer. */
const BUSIER = 1.25;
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

/** Gives the baseline's runs the candidate's mix of tasks. */
function weightsOf({ split, strata }: Design): number[] {
  const weights = new Array<number>(split);
  for (const rows of strata) {
    const own = rows.filter((row) => row < split);
    for (const row of own) weights[row] = (rows.length - own.length) / own.length;
  }
  return weights;
}

/** Where tasks have uneven numbers of trials, the figures can point against the score, and would mislead. */
const agreesWithScore = ({ kind, baseline, candidate }: Change, score: number): boolean =>
  (candidate - baseline) * score > 0 &&
  (kind !== 'duration' || Math.max(candidate / baseline, baseline / candidate) > BUSIER);

export function* testedChanges(
  sides: Runs,
  { alpha, paired = false, failOnCost }: TestOptions,
  given: Pick<DirectionContext, 'blindSpots' | 'lacksEvidence'>,
): Work<{ changes: Change[]; detectable?: number }> {
  const counts = eachSide(sides, ({ length }) => length);
  if (counts.baseline === 0 || counts.candidate === 0) return { changes: [] };
  const [runs, split] = [[...sides.baseline, ...sides.candidate], counts.baseline];
  const traits = yield* traitsOf(runs, split);
  const strata = [...groupBy(runs.keys(), (row) => paired && runs[row]!.group).values()];
  const design = { size: runs.length, split, strata };
  const cost = failOnCost ? costIn(traits, counts) : undefined;
  const primary = traits.filter((trait) => harmfulSign(trait, cost));
  const signs = primary.map((trait) => harmfulSign(trait, cost));
  const harm = yield* maxT(primary, design, FOR_HARM * alpha, signs);
  const { scores, critical } = yield* maxT(traits, design, (1 - FOR_HARM) * alpha);
  const weights = weightsOf(design);
  const found = traits.flatMap((trait, i) => {
    const score = scores[i]!;
    if (Math.abs(score) <= critical && harmfulSign(trait, cost) * score <= harm.critical) return [];
    const change = changeOf(trait, { runs, weights });
    return agreesWithScore(change, score) ? { trait, score, change } : [];
  });
  const scoreOf = (kind: TraitKind): number =>
    scores[traits.findIndex((trait) => trait.kind === kind && !trait.names[0])] ?? 0;
  const faults = traits.find(({ kind }) => kind === 'faults');
  const { baseline = 0, candidate = 0 } = faults ? changeOf(faults, { runs, weights }) : {};
  const directed = withDirections(
    found.map(({ change }) => change),
    { ...given, scoreOf, fewerFaults: baseline - candidate, cost, paired },
  );
  const differences = found.map((each, i) => ({ ...each, change: directed[i]! }));
  return {
    changes: yield* byCause(differences, runs.length, split),
    detectable: detectableRate(counts, harm.critical, FOR_HARM * alpha),
  };
}
