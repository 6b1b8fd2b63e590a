// Runs as the console lists and shows them.
import { z } from 'zod';
import { type Feedback, feedbackSchema } from '../archive/triage.js';
import type { Outcome } from '../config/outcome.js';
import { lossOf } from '../engine/runs/found.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { UNUSUAL } from '../risk/causes.js';
import { stepsOf } from '../runlog/path.js';
import { filterSchema } from './filter.js';
import { lossSchema } from './problem-schema.js';
import { shownIn } from './run-problems.js';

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

export const serviceListSchema = z.object({
  services: z.array(z.object({ service: z.string(), runs: z.int(), releases: z.array(z.string()) })),
  findings: z.array(z.string()).describe('The names that a finding can have.'),
  traceUrl: z.string().optional().describe('The link to a trace, with `{trace_id}` for its id.'),
});

export type RunRow = z.infer<typeof rowSchema>;
export type RunView = z.infer<typeof runViewSchema>;
export type RunSearch = z.infer<typeof runListSchema>;
export type ServiceList = z.infer<typeof serviceListSchema>;

export type Search = z.output<typeof searchSchema>;

/** What people have said of a run. */
export interface Verdicts {
  outcome: Outcome | undefined;
  feedback: Feedback | undefined;
}

export function rowOf(run: RunSummary, verdicts: Verdicts): RunRow {
  const { id, service, environment, release, risk, alarm } = run;
  const findings = shownIn(run)
    .filter(({ name }) => name !== UNUSUAL)
    .map(({ name, reason, step, secondsLost, agentAtFault }) => ({ name, reason, step, secondsLost, agentAtFault }));
  const [start, steps] = [new Date(run.start / 1000).toJSON(), run.bare ? undefined : run.steps];
  return { id, service, environment, release, start, steps, risk, alarm, findings, ...verdicts };
}

export function viewOf(run: RunSummary, verdicts: Verdicts): RunView {
  const { alarmStep, inputTokens, outputTokens, cost, path } = run;
  const tokens = (inputTokens ?? outputTokens) === undefined ? undefined : (inputTokens ?? 0) + (outputTokens ?? 0);
  return { ...rowOf(run, verdicts), alarmStep, tokens, cost, ...lossOf(shownIn(run)), path: stepsOf(path) };
}
