import { feedbackIn, NO_TRIAGE, problemKey, type Triage } from '../archive/registry-triage.js';
import { finish, type Work } from '../otlp/work.js';
import { UNUSUAL } from '../risk/causes.js';
import { DETECTORS } from '../signals/detect.js';
import { CheckCounts } from './checks.js';
import { type Filter, visiting, within } from './filter.js';
import { agentAtFaultIn, errorOf, tally, timeOf } from './problem-facts.js';
import type { Problem, ProblemList } from './problem-schema.js';
import type { IndexedRun, RunList } from './run-index.js';
import { arrivalOf, fingerprintOf, type Showing, SUSPECT, showingsIn } from './run-problems.js';
import { trendAmong } from './trend.js';

const EXAMPLES = 5;
/** Tools' names come from spans, so the list is capped. */
const MAX_PROBLEMS = 1000;

const KINDS = [
  ...DETECTORS,
  {
    name: UNUSUAL,
    title: "Unlike this agent's usual runs",
    advice:
      'A score raised these alarms, and no finding did. Read a few of the runs at the step of the alarm. If they are fine, mute this problem or label them as good.',
  },
];

/** One problem's showings within the filter, and of all its showings the first and when the last arrived. */
type Group = { showings: Showing[]; folded: number; first?: Showing; arrived: number };
type Deployment = { starts: number[]; runs: number; groups: Map<string, Group> };

const order = (a: Showing, b: Showing): number =>
  a.found.at - b.found.at || arrivalOf(a) - arrivalOf(b) || (a.run.id < b.run.id ? -1 : 1);

function statusOf(said: Triage['problems'][number] | undefined, arrived: number) {
  const { mutedUntil = 0, resolvedAt } = said ?? {};
  if (Date.now() < mutedUntil) return { status: 'muted', mutedUntil: new Date(mutedUntil).toJSON() } as const;
  if (resolvedAt === undefined) return { status: 'open' } as const;
  return { status: arrived > resolvedAt ? 'returned' : 'resolved', resolvedAt: new Date(resolvedAt).toJSON() } as const;
}

const worstFirst = (a: Problem, b: Problem): number =>
  Number(a.finding === SUSPECT) - Number(b.finding === SUSPECT) ||
  b.runs - a.runs ||
  (b.failed ?? 0) - (a.failed ?? 0) ||
  (b.tokensAfter ?? 0) - (a.tokensAfter ?? 0) ||
  (`${a.service} ${a.finding} ${a.rule} ${a.tool}` < `${b.service} ${b.finding} ${b.rule} ${b.tool}` ? -1 : 1);

const obtain = <Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value =>
  map.get(key) ?? map.set(key, create()).get(key)!;

/** A finding that is asked for by name has all its runs, whatever they count under. What `isUnsettled` is not counted as raised. */
export function* listingProblems(
  { runs, outcomeOf }: RunList,
  filter: Filter,
  triage: Triage,
  isUnsettled?: (showing: Showing) => boolean,
): Work<ProblemList> {
  const services = new Map<string, Map<string | undefined, Deployment>>();
  const totals = { runs: 0, runsWithProblems: 0, runsWithoutSummary: 0 };
  const checks = new CheckCounts();
  const isWanted = within(filter);
  let own: Deployment;
  let last: IndexedRun | undefined;
  yield* visiting(runs, (run) => {
    if (run.service !== last?.service || run.environment !== last.environment) {
      const environments = obtain(services, run.service, () => new Map<string | undefined, Deployment>());
      own = obtain(environments, run.environment, (): Deployment => ({ starts: [], runs: 0, groups: new Map() }));
      last = run;
    }
    const wanted = isWanted(run);
    let shows = false;
    for (const showing of showingsIn(run)) {
      const { found, folded } = showing;
      if (found.name !== (filter.finding ?? found.name)) continue;
      const key = `${found.name}\0${found.rule}\0${found.agent}\0${found.tool}`;
      const group = obtain(own.groups, key, (): Group => ({ showings: [], folded: 0, arrived: 0 }));
      if (folded && wanted) group.folded++;
      if (folded && filter.finding === undefined) continue;
      if (!group.first || order(showing, group.first) < 0) group.first = showing;
      group.arrived = Math.max(group.arrived, arrivalOf(showing));
      if (wanted) group.showings.push(showing);
      shows = true;
    }
    if (!wanted) return;
    checks.add(run);
    own.runs++;
    totals.runs++;
    if (shows) totals.runsWithProblems++;
    if (run.summary) own.starts.push(run.start);
    else totals.runsWithoutSummary++;
  });

  const [said, feedbackOf] = [new Map(triage.problems.map((each) => [problemKey(each), each])), feedbackIn(triage)];
  const all: Problem[] = [];
  for (const own of [...services.values()].flatMap((environments) => [...environments.values()])) {
    const trendOf = trendAmong(own.starts);
    for (const { showings, folded, first, arrived } of own.groups.values()) {
      if (!first || showings.length === 0) continue;
      yield;
      const latest = showings.sort((a, b) => order(b, a)).slice(0, EXAMPLES);
      const fingerprint = fingerprintOf(first);
      const { title, advice } = KINDS.find(({ name }) => name === fingerprint.finding) ?? {};
      yield;
      all.push({
        ...{ ...fingerprint, title, advice, runs: showings.length, share: showings.length / own.runs },
        ...{ folded: folded || undefined, ...errorOf(showings), agentAtFault: agentAtFaultIn(showings) },
        ...trendOf(showings.map(({ run }) => run.start)),
        ...(yield* tally(showings, outcomeOf, feedbackOf, isUnsettled)),
        ...{ firstSeen: timeOf(first), lastSeen: timeOf(latest[0]!), firstRelease: first.found.release },
        ...statusOf(said.get(problemKey(fingerprint)), arrived),
        reason: latest[0]!.found.reason,
        examples: latest.map(({ run }) => run.id),
        exampleTraces: latest.map(({ found }) => found.trace),
      });
    }
  }
  return {
    problems: all.sort(worstFirst).slice(0, MAX_PROBLEMS),
    checks: checks.list().filter(({ finding }) => finding === (filter.finding ?? finding)),
    omitted: all.length > MAX_PROBLEMS ? all.length - MAX_PROBLEMS : undefined,
    ...totals,
    runsWithoutSummary: totals.runsWithoutSummary || undefined,
  };
}

export const listProblems = (list: RunList, filter: Filter = {}): ProblemList =>
  finish(listingProblems(list, filter, NO_TRIAGE));
