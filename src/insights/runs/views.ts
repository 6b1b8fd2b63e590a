// Runs as the console lists and shows them.
import { z } from 'zod';
import { type Feedback, feedbackSchema, fingerprintSchema } from '../../archive/triage.js';
import type { Outcome } from '../../config/outcome.js';
import { roleSchema } from '../../config/tokens.js';
import { unjudgedIn } from '../../engine/runs/checks.js';
import { lossOf } from '../../engine/runs/found.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { timeOf } from '../../otlp/transcript-keys.js';
import { UNUSUAL } from '../../risk/causes.js';
import { stepsOf } from '../../runlog/path.js';
import { shownIn } from '../problems/run-problems.js';
import { lossSchema } from '../problems/schema.js';
import { filterSchema } from './filter.js';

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
  alarmStep: z.int().optional(),
  feedback: feedbackSchema.optional(),
  findings: z
    .array(
      z.object({
        name: z.string(),
        ...fingerprintSchema.pick({ agent: true, rule: true, tool: true }).shape,
        reason: z.string(),
        step: z.int().optional(),
        trace: z.string().optional().describe('The trace of that step.'),
        ...lossSchema.shape,
      }),
    )
    .describe('The first showing of each finding with each tool. Steps count from 1.'),
});

export const runViewSchema = rowSchema.extend({
  unjudged: z
    .record(z.string(), z.string())
    .describe('What could not judge it, with the reason: findings by their names, and rules as `rule NAME`.'),
  tokens: z.number().optional(),
  cost: z.number().optional(),
  ...lossSchema.shape,
  path: z
    .array(z.object({ symbol: z.string(), failed: z.boolean(), trace: z.string() }))
    .describe('Its first 500 steps.'),
});

export const searchSchema = filterSchema.extend({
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
  cursor: z
    .string()
    .regex(/^[\d.e+-]+_\d+$/, 'expected the `next` of an earlier answer')
    .optional()
    .describe('The `next` of the page before.'),
});

export const runListSchema = z.object({
  runs: z.array(rowSchema).describe('Newest first.'),
  total: z.int(),
  next: z.string().optional().describe('If there are more: the `cursor` of the next page.'),
});

const accessSchema = z.object({
  role: roleSchema,
  services: z.array(z.string()).optional().describe('Where the token is only for some services: their patterns.'),
});

export const serviceListSchema = z.object({
  services: z.array(z.object({ service: z.string(), runs: z.int(), releases: z.array(z.string()) })),
  findings: z.array(z.string()).describe('The names that a finding can have.'),
  traceUrl: z.string().optional().describe('The link to a trace, with `{trace_id}` for its id.'),
  conversations: z.boolean().describe('Whether a tracing backend is set, from which conversations can be fetched.'),
  access: accessSchema.describe('What the caller may do.'),
});

export type Access = z.infer<typeof accessSchema>;
export type RunRow = z.infer<typeof rowSchema>;
export type RunView = z.infer<typeof runViewSchema>;
export type RunSearch = z.infer<typeof runListSchema>;
export type ServiceList = z.infer<typeof serviceListSchema>;

export type Search = z.output<typeof searchSchema>;

/** What people have said of a run. */
export interface HumanVerdicts {
  outcome: Outcome | undefined;
  feedback: Feedback | undefined;
}

export function rowOf(run: RunSummary, verdicts: HumanVerdicts): RunRow {
  const { id, service, environment, release, risk, alarm, alarmStep } = run;
  const findings = shownIn(run)
    .filter(({ name }) => name !== UNUSUAL)
    .map(({ name, agent, rule, tool, reason, step, trace, secondsLost, agentAtFault }) => ({
      ...{ name, agent, rule, tool, reason, step, trace },
      ...{ secondsLost, agentAtFault },
    }));
  const [start, steps] = [timeOf(run.start), run.bare ? undefined : run.steps];
  return { id, service, environment, release, start, steps, risk, alarm, alarmStep, findings, ...verdicts };
}

export function viewOf(run: RunSummary, verdicts: HumanVerdicts): RunView {
  const { checks, inputTokens, outputTokens, cost, path } = run;
  const tokens = (inputTokens ?? outputTokens) === undefined ? undefined : (inputTokens ?? 0) + (outputTokens ?? 0);
  const unjudged = Object.fromEntries(unjudgedIn(checks));
  return { ...rowOf(run, verdicts), unjudged, tokens, cost, ...lossOf(shownIn(run)), path: stepsOf(path) };
}
