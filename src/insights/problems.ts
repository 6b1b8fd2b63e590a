import { z } from 'zod';
import { feedbackIn, fingerprintSchema, NO_TRIAGE, problemKey, type Triage } from '../archive/registry-triage.js';
import type { FoundInRun } from '../engine/runs/summary.js';
import { finish, type Work } from '../otlp/work.js';
import { DETECTORS } from '../signals/detect.js';
import { CheckCounts, checkSchema } from './checks.js';
import { type Filter, visiting, within } from './filter.js';
import type { IndexedRun, RunList } from './run-index.js';
import { trendAmong, trendSchema } from './trend.js';

const EXAMPLES = 5;
/** Tools' names come from spans, so the list is capped. */
const MAX_PROBLEMS = 1000;

/** The runs that share a fingerprint. */
const problemSchema = fingerprintSchema.extend({
  title: z.string().optional().describe('What its finding means, in a few words.'),
  advice: z.string().optional().describe('What to look at or change.'),
  runs: z.int(),
  share: z.number().describe('Of all the runs of its service and environment.'),
  ...trendSchema.partial().shape,
  alarmed: z.int().describe('How many of its runs raised the alarm, for this or any other reason.'),
  raised: z
    .int()
    .describe('How many of those alarms are put down to this problem, and not to another of the same run.'),
  right: z.int().describe("How many of its runs' alarms were marked right."),
  wrong: z.int(),
  labelled: z.int().describe('How many of its runs have an outcome.'),
  failed: z.int().optional(),
  tokensAfter: z.number().optional().describe('The tokens that its runs spent after it began.'),
  firstSeen: z.string().nullable().describe('Among all runs that are kept, whatever the filter.'),
  lastSeen: z.string().nullable(),
  lastRaised: z.string().optional().describe("When it last raised the alarm, by the service's clock."),
  firstRelease: z.string().optional(),
  status: z.enum(['open', 'muted', 'resolved', 'returned']),
  mutedUntil: z.string().optional(),
  resolvedAt: z.string().optional(),
  reason: z.string().describe('What was said of the latest run.'),
  examples: z.array(z.string()).describe('The ids of the latest runs.'),
  exampleTraces: z.array(z.string()).describe('For each of them, the trace that shows the finding.'),
});

export const problemListSchema = z.object({
  problems: z
    .array(problemSchema)
    .describe('Worst first: by runs, then by known failures, then by tokens. Suspect runs come last.'),
  checks: z
    .array(checkSchema)
    .describe('What was looked at. Each run counts once for each finding, and for each rule that applies to it.'),
  omitted: z.int().optional().describe('How many more there are, beyond the cap.'),
  runs: z.int(),
  runsWithProblems: z.int(),
  runsWithoutSummary: z
    .int()
    .optional()
    .describe('Runs that an earlier release archived, whose findings are not known.'),
});

export type Problem = z.infer<typeof problemSchema>;
export type ProblemList = z.infer<typeof problemListSchema>;

/** Suspect runs are listed like a finding, as a queue for review. */
export const SUSPECT = 'suspect';

/** What a run shows: its findings, and then whether it is suspect. */
export function shownIn({ summary, ids }: IndexedRun): readonly FoundInRun[] {
  if (!summary?.suspect) return summary?.findings ?? [];
  const reason = 'the run is over, and looks more like the runs that failed than most good runs do';
  const { end: at, release } = summary;
  return [...summary.findings, { name: SUSPECT, reason, at, release, trace: ids.at(-1)!, tokensAfter: 0 }];
}

type Showing = { run: IndexedRun; found: FoundInRun };

/** One problem's showings within the filter, and of all its showings the first and when the last arrived. */
type Group = { showings: Showing[]; first: Showing; arrived: number };
type Deployment = { starts: number[]; runs: number; groups: Map<string, Group> };

const timeOf = ({ found }: Showing): string | null => new Date(found.at / 1000).toJSON();
const order = (a: Showing, b: Showing): number =>
  a.found.at - b.found.at || arrivalOf(a) - arrivalOf(b) || (a.run.id < b.run.id ? -1 : 1);

function latestOf(showings: readonly Showing[]): Showing[] {
  let latest: Showing[] = [];
  for (const showing of showings.toReversed())
    if (latest.length < EXAMPLES || order(showing, latest.at(-1)!) > 0)
      latest = [...latest, showing].sort((a, b) => order(b, a)).slice(0, EXAMPLES);
  return latest;
}

/** By the service's clock, which a sender's may differ from. */
const arrivalOf = ({ run, found }: Showing): number => found.seen ?? run.at;

function statusOf(said: Triage['problems'][number] | undefined, arrived: number) {
  const { mutedUntil = 0, resolvedAt } = said ?? {};
  if (Date.now() < mutedUntil) return { status: 'muted', mutedUntil: new Date(mutedUntil).toJSON() } as const;
  if (resolvedAt === undefined) return { status: 'open' } as const;
  return { status: arrived > resolvedAt ? 'returned' : 'resolved', resolvedAt: new Date(resolvedAt).toJSON() } as const;
}

/** A run's alarm is put down to each rule that calls for it, or else to the first finding that does. The learned score often comes sooner. */
function isCause({ run, found }: Showing): boolean {
  const causes = run.summary!.findings.filter(({ marks }) => !marks);
  return causes.some(({ rule }) => rule) ? Boolean(found.rule && !found.marks) : found === causes[0];
}

function* tally(showings: Showing[], outcomeOf: RunList['outcomeOf'], feedbackOf: ReturnType<typeof feedbackIn>) {
  const counts = { alarmed: 0, raised: 0, right: 0, wrong: 0, labelled: 0 };
  let [failed, raisedAt] = [0, 0];
  let tokensAfter: number | undefined;
  yield* visiting(showings, (showing) => {
    const { run, found } = showing;
    const { alarm, inputTokens, outputTokens } = run.summary!;
    const outcome = outcomeOf(run);
    if (outcome) counts.labelled++;
    if (outcome === 'failure') failed++;
    if ((inputTokens ?? outputTokens) !== undefined && found.name !== SUSPECT)
      tokensAfter = (tokensAfter ?? 0) + found.tokensAfter;
    if (!alarm) return;
    counts.alarmed++;
    const feedback = feedbackOf(run);
    if (feedback) counts[feedback]++;
    if (!isCause(showing)) return;
    counts.raised++;
    raisedAt = Math.max(raisedAt, arrivalOf(showing));
  });
  const lastRaised = counts.raised > 0 ? new Date(raisedAt).toJSON() : undefined;
  return { ...counts, failed: counts.labelled > 0 ? failed : undefined, tokensAfter, lastRaised };
}

const worstFirst = (a: Problem, b: Problem): number =>
  Number(a.finding === SUSPECT) - Number(b.finding === SUSPECT) ||
  b.runs - a.runs ||
  (b.failed ?? 0) - (a.failed ?? 0) ||
  (b.tokensAfter ?? 0) - (a.tokensAfter ?? 0) ||
  (`${a.service} ${a.finding} ${a.rule} ${a.tool}` < `${b.service} ${b.finding} ${b.rule} ${b.tool}` ? -1 : 1);

const obtain = <Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value =>
  map.get(key) ?? map.set(key, create()).get(key)!;

export function* listingProblems({ runs, outcomeOf }: RunList, filter: Filter, triage: Triage): Work<ProblemList> {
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
    for (const found of shownIn(run)) {
      if (found.name !== (filter.finding ?? found.name)) continue;
      const showing = { run, found };
      const key = `${found.name}\0${found.rule}\0${found.agent}\0${found.tool}`;
      const group = obtain(own.groups, key, (): Group => ({ showings: [], first: showing, arrived: 0 }));
      if (order(showing, group.first) < 0) group.first = showing;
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
    for (const { showings, first, arrived } of own.groups.values()) {
      if (showings.length === 0) continue;
      yield;
      const latest = latestOf(showings);
      const [{ service, environment }, { agent, name: finding, rule, tool, release }] = [first.run, first.found];
      const fingerprint = { service, environment, agent, finding, rule, tool };
      const { title, advice } = DETECTORS.find(({ name }) => name === finding) ?? {};
      all.push({
        ...{ ...fingerprint, title, advice, runs: showings.length, share: showings.length / own.runs },
        ...trendOf(showings.map(({ run }) => run.start)),
        ...(yield* tally(showings, outcomeOf, feedbackOf)),
        ...{ firstSeen: timeOf(first), lastSeen: timeOf(latest[0]!), firstRelease: release },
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

export const listProblems = (list: RunList): ProblemList => finish(listingProblems(list, {}, NO_TRIAGE));
