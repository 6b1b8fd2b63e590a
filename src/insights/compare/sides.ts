import { groupBy } from '../../ml/collections.js';
import type { Behaviour } from './behaviour.js';

export interface Sides<Each> {
  baseline: Each;
  candidate: Each;
}

export type Runs = Sides<readonly Behaviour[]>;

export const eachSide = <From, To>(
  { baseline, candidate }: Sides<From>,
  make: (own: From, other: From) => To,
): Sides<To> => ({ baseline: make(baseline, candidate), candidate: make(candidate, baseline) });

// biome-ignore format: a list
const LATER = new Set([
  'ended_on_error', 'unfinished', 'promised_action', 'call_as_text', 'leaked_reasoning', 'leaked_secret', 'destructive_command', 'gave_up',
]);

/** A legacy run can show it. In those, `false_success` is always about a tool that failed. */
const isEarly = ([name, tool]: Behaviour['findings'][number]): boolean =>
  !LATER.has(name) && !(name === 'false_success' && (tool ?? 'test') === 'test');

/** Gives the runs of both sides the findings that they are compared on. */
export function withComparableFindings(sides: Runs): Runs {
  // The first release after an upgrade would otherwise be worse, by the findings that its baseline cannot show.
  const legacy = [...sides.baseline, ...sides.candidate].some((run) => run.legacy);
  // Where most of the baseline's runs are open, that is how this agent's runs are recorded.
  const closes = 2 * sides.baseline.filter(({ open }) => open).length < sides.baseline.length;
  return eachSide(sides, (runs) =>
    runs.map((run) => {
      if (!legacy && !run.open) return run;
      const findings = run.findings.filter((each) => !legacy || isEarly(each));
      if (!run.open || !closes) return { ...run, findings, open: false, running: false };
      return run.running ? { ...run, findings } : { ...run, findings: [...findings, ['unfinished']] };
    }),
  );
}

/** A task is often named by the top span, which a run that died lacks. */
export const lostItsTask = ({ open, group }: Behaviour): boolean => Boolean(open) && group === undefined;

/** A run that lost its task takes the place of a missing trial. */
function withTasks(runs: readonly Behaviour[], others: readonly Behaviour[]): readonly Behaviour[] {
  if (!runs.some(lostItsTask)) return runs;
  const own = groupBy(runs, ({ group }) => group);
  const tasks = [...groupBy(others, ({ group }) => group)].filter(([task]) => task !== undefined);
  const places = [
    ...tasks.flatMap(([task, trials]) => trials.slice(own.get(task)?.length ?? 0).map(() => task)),
    ...tasks.map(([task]) => task),
  ];
  let next = 0;
  return runs.map((run) => (lostItsTask(run) ? { ...run, group: places[next++ % places.length] } : run));
}

/** The runs of the tasks that both sides have. */
export const ofSharedTasks = (sides: Runs): Runs =>
  eachSide(eachSide(sides, withTasks), (runs, others) => {
    const tasks = new Set(others.map(({ group }) => group));
    return runs.filter(({ group }) => tasks.has(group));
  });
