import { z } from 'zod';
import { fingerprintSchema } from '../../archive/triage.js';
import { ERROR_CLASSES } from '../../steps/failures/error-class.js';
import { checkSchema } from '../coverage/checks.js';
import { trendSchema } from './trend.js';

export const lossSchema = z.object({
  secondsLost: z
    .number()
    .optional()
    .describe("How long the agent worked from where the fault began. Its user's time between turns is left out."),
  agentAtFault: z.string().optional().describe('Where a run has several agents: the one whose step it was.'),
});

/** The runs that share a fingerprint. */
const problemSchema = fingerprintSchema.extend({
  title: z.string().optional().describe('What its finding means, in a few words.'),
  advice: z.string().optional().describe('What to look at or change.'),
  runs: z.int().describe('It is 0 once all of them are past their retention.'),
  share: z.number().describe('Of all the runs of its service and environment.'),
  related: z
    .array(fingerprintSchema.pick({ finding: true, tool: true }).extend({ runs: z.int() }))
    .optional()
    .describe('What followed from it, and in how many of its runs. Those runs count here, and not there.'),
  folded: z
    .int()
    .optional()
    .describe(
      'The runs in which it followed from another problem. They are among `runs` only if a `finding` is asked for.',
    ),
  errorClass: z.enum(ERROR_CLASSES).optional().describe('Why its calls failed: the commonest among its latest runs.'),
  errorStatus: z.int().optional().describe('The HTTP status that came with that class.'),
  errorRuns: z.int().optional().describe('The runs with that error since the problem last paused for an hour.'),
  errorSince: z.string().optional().describe('When the first of those showed it.'),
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
  secondsLost: z.number().optional().describe('How long the agent worked in its runs, from where the fault began.'),
  agentAtFault: z.string().optional().describe('Where runs have several agents: the commonest among its latest runs.'),
  firstSeen: z
    .string()
    .nullable()
    .describe('Among all runs that have ever shown it, whatever the filter. So too `firstRelease`.'),
  lastSeen: z.string().nullable(),
  lastRaised: z.string().optional().describe("When it last raised the alarm, by the service's clock."),
  firstRelease: z.string().optional(),
  status: z.enum(['open', 'muted', 'resolved', 'returned']),
  mutedUntil: z.string().optional(),
  resolvedAt: z.string().optional(),
  reason: z.string().describe('What was said of the latest run.'),
  examples: z.array(z.string()).describe('The ids of the latest runs.'),
  exampleSteps: z.array(z.int().nullable()).describe('For each of them, the step that shows the finding, if one does.'),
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

export const problemDaysSchema = z.object({
  days: z
    .array(z.object({ day: z.string(), runs: z.int() }))
    .describe('Oldest first, in UTC. A day without runs is left out.'),
});

export type ProblemDays = z.infer<typeof problemDaysSchema>;
export type Problem = z.infer<typeof problemSchema>;
export type ProblemList = z.infer<typeof problemListSchema>;
