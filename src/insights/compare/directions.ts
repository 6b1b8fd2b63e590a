// Which changes are for the worse, and which for the better.
import { keyOf } from '../../risk/alarm-policy.js';
import { HARMS } from '../../signals/detect.js';
import type { Change, Direction } from './change.js';
import type { Trait, TraitKind } from './traits.js';
import type { BlindSpots } from './untested.js';

/** What a change is judged by, beside its own figures. */
export interface DirectionContext {
  /** The standardised difference of the trait that sums up a kind: above 0 if the candidate has more. */
  scoreOf(kind: TraitKind): number;
  /** By how much the findings and failing tools of an average run have fallen. */
  fewerFaults: number;
  /** The kind of trait that stands for what a run costs, where that may make a release worse. */
  cost: TraitKind | undefined;
  paired: boolean;
  /** The baseline's. */
  blindSpots: BlindSpots;
  /** The candidate has not been seen well enough to be called better. */
  lacksEvidence: boolean;
}

const COSTLIER = 1.25;
/** Without tasks, a smaller fall in writes may only be other traffic. */
const FEWER_WRITES = 0.75;
/** A side that breaks an order of calls in no more runs than this has it as a precedence. Small suites have slips. */
const SELDOM = 0.1;
/** The standardised differences that chance passes in one direction once in 40 times, and once in 10. */
const [CLEAR, LEANING] = [1.96, 1.28];

const FAULTS = new Set<TraitKind>(['rule', 'finding', 'refusal', 'failure', 'write_failure', 'faults', 'outcome']);
const WORK = new Set<TraitKind>(['writing', 'writes']);

/** For the few traits that say most about harm: 1 if a rise is for the worse, and -1 if a fall is. Otherwise 0. */
export function harmfulSign({ kind, names }: Trait, cost: DirectionContext['cost']): number {
  if (WORK.has(kind)) return -1;
  return Number(kind === cost || (FAULTS.has(kind) && kind !== 'failure' && names.length < 2));
}

function byItself({ kind, baseline, candidate }: Change, { cost, paired }: DirectionContext): Direction {
  if (FAULTS.has(kind)) return candidate > baseline ? 'worse' : 'better';
  // More writes are not better, since an agent that grants every request makes the most.
  if (WORK.has(kind) && candidate < (paired ? 1 : FEWER_WRITES) * baseline) return 'worse';
  if (kind === cost && candidate > COSTLIER * baseline) return 'worse';
  // To keep an order that the baseline mostly lacked is a new habit, and no repair.
  if (kind === 'precedence' && baseline <= SELDOM) return candidate > baseline ? 'worse' : 'better';
  if (kind === 'precedence' && candidate <= SELDOM && baseline < 0.5) return 'better';
  return 'changed';
}

/** A failed write is no minor matter, and has a trait of its own. */
const isMinor = ({ kind, names: [name = ''] }: Change): boolean =>
  kind === 'failure' || (kind === 'finding' && name !== 'unfinished' && !HARMS.includes(name));

/** Whether a rise may only be that of what could be seen. */
function restsOnUnjudged(
  { kind, names: [name] }: Change,
  { blindSpots: { checks, content }, cost }: DirectionContext,
): boolean {
  if (kind === 'rule') return checks.has(keyOf({ name: kind, rule: name }));
  if (kind === 'refusal') return checks.has('gave_up');
  if (kind === 'finding' || kind === 'faults') return name ? checks.has(name) : checks.size > 0;
  return content && kind !== cost && kind !== 'outcome';
}

/** Gives the changes their directions, each in the light of the others. */
export function withDirections(changes: readonly Change[], context: DirectionContext): Change[] {
  const { scoreOf, fewerFaults, lacksEvidence } = context;
  const alone = changes.map((change) => ({ ...change, direction: byItself(change, context) }));
  const failsLess = scoreOf('outcome') < -CLEAR;
  // The share of the baseline's writes that skipped a check which the candidate keeps. It is right to lose those.
  const repaired = alone.flatMap((each) =>
    each.kind === 'precedence' && each.direction === 'better' ? each.baseline : [],
  );
  const mitigationOf = (change: Change): string | false => {
    const { kind, baseline, candidate } = change;
    if (failsLess && (WORK.has(kind) || isMinor(change))) return 'fewer runs fail';
    if (WORK.has(kind))
      return repaired.some((share) => candidate >= (1 - 1.5 * share) * baseline) && 'fewer writes skip their check';
    const outweighed = !lacksEvidence && scoreOf('faults') < -CLEAR && fewerFaults >= candidate - baseline;
    return isMinor(change) && outweighed && 'findings and failing tools as a whole fall by more';
  };
  const losesWork = !failsLess && repaired.length === 0 && Math.max(-scoreOf('writes'), scoreOf('idle')) > LEANING;
  // An agent that does less also has fewer faults.
  const mixed =
    lacksEvidence || losesWork || Math.max(scoreOf('finding'), scoreOf('faults'), scoreOf('outcome')) > LEANING;
  return alone.map((change) => {
    if (change.direction === 'better' && mixed) return { ...change, direction: 'changed' };
    if (change.direction !== 'worse') return change;
    const mitigation = mitigationOf(change);
    if (mitigation) return { ...change, direction: 'changed', what: `${change.what}, but ${mitigation}` };
    return restsOnUnjudged(change, context) ? { ...change, direction: 'unknown' } : change;
  });
}
