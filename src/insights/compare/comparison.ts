import type { Work } from '../../otlp/work.js';
import type { Behaviour } from './behaviour.js';
import { worstFirst } from './causes.js';
import type { Change, Direction } from './change.js';
import { eachSide, ofSharedTasks, type Sides, withComparableFindings } from './sides.js';
import { compareTasks, type Tasks } from './tasks.js';
import { type TestOptions, testedChanges } from './tested.js';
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

/** The promise is 5%. The rest is a margin for what shuffling treats only roughly, such as limits learned from one side. */
export const ALPHA = 0.04;
/** With fewer runs on a side, `same` would say next to nothing. */
const RUNS_NEEDED = 20;

/**
 * Tests whether a candidate release behaves as its baseline does. Input and result are plain JSON.
 *
 * @example const { verdict, changes } = finish(compare(before.map(behaviourOf), after.map(behaviourOf)));
 */
export function* compare(
  baseline: readonly Behaviour[],
  candidate: readonly Behaviour[],
  options: Partial<TestOptions> = {},
): Work<Comparison> {
  const all = withComparableFindings({ baseline, candidate });
  const over = eachSide(all, (runs) => runs.filter(({ running }) => !running));
  const sides = options.paired ? ofSharedTasks(over) : over;
  const { changes: untested, blindSpots } = untestedChanges(all);
  const lacksEvidence = untested.some(({ direction }) => direction === 'unknown');
  const { changes: tested, detectable } = yield* testedChanges(
    sides,
    { alpha: ALPHA, ...options },
    { blindSpots, lacksEvidence },
  );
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
