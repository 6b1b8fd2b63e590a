// Runs as the console lists and shows them.
import { z } from 'zod';
import { feedbackIn, feedbackSchema, type Triage } from '../archive/registry-triage.js';
import { lossOf } from '../engine/runs/found.js';
import { labelId } from '../files/labels.js';
import { hashText } from '../ml/random.js';
import type { Work } from '../otlp/work.js';
import { UNUSUAL } from '../risk/causes.js';
import { stepsOf } from '../runlog/path.js';
import { filterSchema, topOf, visiting, within } from './filter.js';
import { lossSchema } from './problem-schema.js';
import type { IndexedRun, RunList } from './run-index.js';
import { type Showing, showingsIn, shownIn } from './run-problems.js';
import { matcher } from './search.js';

const rowSchema = z.object({
  id: z.string().describe('The conversation id, or else the trace id.'),
  service: z.string(),
  environment: z.string().optional(),
  release: z.string().optional(),
  start: z.string().nullable(),
  steps: z.int().optional(),
  outcome: z.enum(['success', 'failure']).optional(),
  risk: z.number().optional(),
  alarm: z.string().optional().describe('Why the alarm was raised.'),
  feedback: feedbackSchema.optional(),
  findings: z
    .array(z.object({ name: z.string(), reason: z.string(), step: z.int().optional(), ...lossSchema.shape }))
    .describe('The first showing of each finding with each tool. Steps count from 1.'),
});

export const runViewSchema = rowSchema.extend({
  alarmStep: z.int().optional(),
  tokens: z.number().optional(),
  cost: z.number().optional(),
  ...lossSchema.shape,
  path: z
    .array(z.object({ symbol: z.string(), failed: z.boolean(), trace: z.string() }))
    .describe('Its first 500 steps.'),
});

export const searchSchema = filterSchema.extend({
  q: z.string().max(500).default('').describe('Words that a run must all match: ids, tools, findings or an outcome.'),
  agent: z.string().optional().describe('With `finding`: the agent of that finding. So too for `rule` and `tool`.'),
  rule: z.string().optional(),
  tool: z.string().optional(),
  match: z
    .enum(['fingerprint', 'problem'])
    .optional()
    .describe(
      'With `fingerprint`, an environment, agent, rule or tool that is not given must be absent. `problem` also leaves out the runs that count under another problem.',
    ),
  limit: z.coerce.number().int().min(1).max(1000).default(50),
});

export const runListSchema = z.object({ runs: z.array(rowSchema).describe('Newest first.'), total: z.int() });

export const serviceListSchema = z.object({
  services: z.array(z.object({ service: z.string(), runs: z.int(), releases: z.array(z.string()) })),
  findings: z.array(z.string()).describe('The names that a finding can have.'),
  traceUrl: z.string().optional().describe('The link to a trace, with `{trace_id}` for its id.'),
});

export type RunRow = z.infer<typeof rowSchema>;
export type RunView = z.infer<typeof runViewSchema>;
export type RunSearch = z.infer<typeof runListSchema>;
export type ServiceList = z.infer<typeof serviceListSchema>;

function rowsOf({ outcomeOf }: RunList, triage: Triage): (run: IndexedRun) => RunRow {
  const feedbackOf = feedbackIn(triage);
  return (run) => {
    const { id, service, environment, start, summary } = run;
    const { release, steps, risk, alarm } = summary ?? {};
    const findings = shownIn(run)
      .filter(({ name }) => name !== UNUSUAL)
      .map(({ name, reason, step, secondsLost, agentAtFault }) => ({ name, reason, step, secondsLost, agentAtFault }));
    const said = { outcome: outcomeOf(run), feedback: feedbackOf(run) };
    return {
      id,
      service,
      environment,
      release,
      start: new Date(start).toJSON(),
      steps,
      risk,
      alarm,
      findings,
      ...said,
    };
  };
}

export function viewOf(run: IndexedRun, list: RunList, triage: Triage): RunView {
  const { alarmStep, inputTokens, outputTokens, cost, path } = run.summary ?? {};
  const tokens = (inputTokens ?? outputTokens) === undefined ? undefined : (inputTokens ?? 0) + (outputTokens ?? 0);
  return {
    ...rowsOf(list, triage)(run),
    alarmStep,
    tokens,
    cost,
    ...lossOf(shownIn(run)),
    path: path ? stepsOf(path) : [],
  };
}

export function* searching(list: RunList, search: z.output<typeof searchSchema>, triage: Triage): Work<RunSearch> {
  const isWanted = within(search);
  const matches = matcher<IndexedRun>(search.q, {
    ids: ({ ids }) => ids,
    symbols: ({ summary }) => summary?.path?.symbols ?? [],
    findings: shownIn,
    outcome: list.outcomeOf,
    alarm: ({ summary }) => summary?.alarm,
  });
  const { match } = search;
  const fits = ({ run, found, folded }: Showing): boolean =>
    found.name === search.finding &&
    !(folded && match === 'problem') &&
    (!match || run.environment === search.environment) &&
    (['agent', 'rule', 'tool'] as const).every(
      (key) => found[key] === (search[key] ?? (match ? undefined : found[key])),
    );
  const shows = (run: IndexedRun): boolean => search.finding === undefined || showingsIn(run).some(fits);
  const passes = (run: IndexedRun): boolean => isWanted(run) && shows(run) && matches(run);
  const { top, total } = yield* topOf(list.runs, passes, ({ start }) => start, search.limit);
  return { runs: top.map(rowsOf(list, triage)), total };
}

/** The latest run with this id, or with a trace of this id. */
export function* finding({ runs }: RunList, id: string, service: string | undefined): Work<IndexedRun | undefined> {
  const label = labelId(id);
  const passes = (run: IndexedRun): boolean => run.service === (service ?? run.service) && run.ids.includes(label);
  return (yield* topOf(runs, passes, (run) => run.start + (run.id === id ? 2 ** 50 : 0), 1)).top[0];
}

/**
 * Unlabelled runs, in an order that looks random and stays the same, and the labels so far. Nothing that a
 * run shows has a say in it, or the labels would not be a fair sample.
 */
export function* sampling({ runs, outcomeOf }: RunList, service: string, count: number) {
  const labels = { success: 0, failure: 0 };
  const passes = (run: IndexedRun): boolean => {
    if (run.service !== service) return false;
    const outcome = outcomeOf(run);
    if (outcome) labels[outcome]++;
    return !outcome && !run.summary?.fragment;
  };
  return { ...(yield* topOf(runs, passes, ({ id }) => hashText(id), count)), labels };
}

const MOST_LISTED = 200;

/** The services that have runs, busiest first, each with its latest releases. */
export function* listingServices({ runs }: RunList): Work<ServiceList['services']> {
  const services = new Map<string, { runs: number; releases: Map<string, number> }>();
  yield* visiting(runs, ({ service, start, summary }) => {
    const own = services.get(service) ?? services.set(service, { runs: 0, releases: new Map() }).get(service)!;
    own.runs++;
    if (summary?.release !== undefined && start > (own.releases.get(summary.release) ?? -Infinity))
      own.releases.set(summary.release, start);
  });
  const latest = (releases: Map<string, number>): string[] =>
    [...releases.keys()].sort((a, b) => releases.get(b)! - releases.get(a)!).slice(0, MOST_LISTED);
  return [...services]
    .sort(([, a], [, b]) => b.runs - a.runs)
    .slice(0, MOST_LISTED)
    .map(([service, { runs, releases }]) => ({ service, runs, releases: latest(releases) }));
}
