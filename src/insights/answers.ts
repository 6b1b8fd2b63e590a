// The API's answers about models, releases and coverage. The console and the OpenAPI description both read these.
import { z } from 'zod';
import { lossSchema } from './problems/schema.js';

const estimate = z.object({ value: z.number(), low: z.number(), high: z.number() });
const maybeText = z.string().optional();

/** A rebuild as it is recorded. */
export const decisionSchema = z.object({
  at: z.string(),
  trigger: z.string(),
  result: z.enum(['promoted', 'refused', 'waiting', 'pinned', 'failed']),
  version: maybeText.describe('The version in use afterwards.'),
  seconds: z.number(),
  error: maybeText,
  agents: z.array(
    z.object({
      agent: z.string(),
      /** Decisions that earlier releases recorded lack it. */
      service: maybeText,
      result: z.enum(['promoted', 'refused', 'waiting']),
      reason: z.string(),
      runs: z.record(z.string(), z.int()),
      outage: z.boolean(),
      /** The tests of its candidate, each with what was measured, in words and as a figure. */
      checks: z.array(
        z.object({ name: z.string(), passed: z.boolean(), detail: z.string(), figure: estimate.optional() }),
      ),
    }),
  ),
  /** What the archive holds of each service. Labels are `biased`, and not used, if nearly all are on runs that alarmed. */
  coverage: z.array(z.object({ service: z.string(), runs: z.int(), labelled: z.int(), biased: z.boolean() })),
  /** The runs of releases that it did not learn from, since those are worse or still undecided. */
  leftOut: z
    .array(z.object({ service: z.string(), release: z.string(), worse: z.boolean(), runs: z.int() }))
    .optional(),
});

export const modelListSchema = z.object({
  current: maybeText,
  pinned: z.boolean(),
  versions: z.array(z.object({ version: z.string(), at: z.string(), source: z.string() })).describe('Newest first.'),
  agents: z.array(
    z.object({
      name: z.string(),
      runs: z.int(),
      states: z.int(),
      risk: z.boolean(),
      provisional: z.literal(true).optional().describe('Its risk rests on too few labels to move the alarm.'),
      alarm: z.string().describe('What its learned alarm watches.'),
      drift: maybeText,
      readiness: z.array(z.string()).describe('What it can do, and what more it needs for the rest.'),
    }),
  ),
  decisions: z.array(decisionSchema).describe('Newest first.'),
});

export const modelDiffSchema = z.object({ from: z.string(), to: z.string(), changes: z.array(z.string()) });

const sidesSchema = z.object({ baseline: z.number(), candidate: z.number() });

export const releaseListSchema = z.object({
  releases: z
    .array(
      z.object({
        service: z.string(),
        environment: maybeText,
        version: z.string(),
        llm: maybeText.describe('An LLM that came later, under the same version.'),
        baseline: z.string(),
        baselineLlm: maybeText,
        since: z.string(),
        status: z.enum(['undecided', 'held', 'cleared', 'expired', 'accepted']),
        verdict: z.enum(['worse', 'better', 'changed', 'same', 'too_few_runs']),
        changes: z.array(
          z.looseObject({ what: z.string(), direction: z.string(), examples: z.array(z.string()).optional() }),
        ),
        runs: sidesSchema,
        needed: sidesSchema.optional().describe('With `too_few_runs`: the finished runs that a verdict needs.'),
        detectable: z.number().optional().describe('A new fault in a smaller share of runs could have been missed.'),
      }),
    )
    .describe('Newest first.'),
});

export const coverageSchema = z.object({
  services: z.array(
    z.object({
      service: z.string(),
      instrumentations: z.array(z.string()),
      sampled: z.record(z.string(), z.number()),
      gaps: z.array(
        z.object({
          gap: z.string(),
          what: z.string(),
          costs: z.array(z.string()),
          fix: z.string(),
          logs: z.literal(true).optional(),
        }),
      ),
    }),
  ),
  unanswered: z.array(z.int()).optional().describe('The partitions for which no worker answered.'),
});

export const runStatusSchema = z.object({
  id: z.string(),
  service: z.string(),
  agent: maybeText,
  release: maybeText,
  traceId: z.string(),
  steps: z.int(),
  inputTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  ...lossSchema.shape,
  findings: z.array(z.string()).readonly(),
  rules: z.array(z.string()).readonly(),
  unjudged: z
    .record(z.string(), z.string())
    .describe('What could not judge it so far, with the reason: findings by their names, and rules as `rule NAME`.'),
  state: maybeText,
  loop: z.boolean(),
  risk: z.number().optional(),
  riskLevel: maybeText,
  suspect: z.boolean().optional(),
  alarm: z.boolean(),
  reason: maybeText,
  nextActivity: maybeText,
  model: maybeText,
  memory: maybeText.describe('What usually follows this state, as text for a prompt.'),
});

export const labellingSchema = z.object({
  runs: z.array(z.string()).describe('The ids of a random sample of unlabelled runs.'),
  unlabelled: z.int(),
  successes: z.int(),
  failures: z.int(),
  leftOut: z
    .int()
    .describe('The runs that a rebuild would not use, such as those of a held release. They are in no other field.'),
  milestones: z
    .array(z.object({ gives: z.string(), needs: maybeText }))
    .describe('What labels make possible, and what each still needs.'),
  auroc: estimate.optional().describe("Of the current model's risk, on held-out runs."),
});

const style = { tone: z.enum(['worse', 'bad', 'plain', 'good']), note: z.string() };

/** A machine with its colours and notes, ready to be laid out. The first state is the start. */
export const pictureSchema = z.object({
  states: z.array(z.object({ name: z.string(), visits: z.number(), ...style })),
  transitions: z
    .array(z.object({ from: z.int(), to: z.int(), count: z.number(), rare: z.boolean(), ...style }))
    .describe('Commonest first.'),
  omitted: z.int().describe('Rarer states that are left out.'),
  about: z.string(),
  legend: z.partialRecord(style.tone, z.string()),
});

export type Decision = z.infer<typeof decisionSchema>;
export type ModelList = z.infer<typeof modelListSchema>;
export type ReleaseList = z.infer<typeof releaseListSchema>;
export type CoverageList = z.infer<typeof coverageSchema>;
export type Labelling = z.infer<typeof labellingSchema>;
export type Picture = z.infer<typeof pictureSchema>;
export type Tone = z.infer<typeof style.tone>;
