import { z } from 'zod';
import type { Deployment } from '../../archive/registry-releases.js';
import { feedbackSchema } from '../../archive/triage.js';
import { timeSchema } from '../../config/agent-settings.js';
import { ERROR_CLASSES } from '../../steps/failures/error-class.js';
import { fits } from '../../steps/symbols/effects.js';

export const withinSchema = z.object({
  service: z.string().optional(),
  environment: z.string().optional().describe('An empty string stands for the runs that have none.'),
});

/** Where to look for runs. `services` are the patterns of a token that may see only some. */
export type Within = z.output<typeof withinSchema> & { services?: readonly string[] | undefined };

export const isWithin = (within: Within, { service, environment = '' }: Deployment): boolean =>
  service === (within.service ?? service) &&
  environment === (within.environment ?? environment) &&
  (within.services?.some((pattern) => fits(pattern, service)) ?? true);

/** Which runs count. Problems and runs take the same, so a problem's count is the length of its list of runs. */
export const filterSchema = withinSchema.extend({
  release: z.string().optional().describe('A finding counts for the release whose step showed it.'),
  finding: z.string().optional(),
  hours: z.coerce.number().positive().optional().describe('Only runs that ended within this many hours.'),
  from: timeSchema.optional().describe('Only runs that ended at or after this time.'),
  to: timeSchema.optional().describe('Only runs that began before this time.'),
  q: z.string().max(500).optional().describe('Words that a run must all match: ids, tools, findings or an outcome.'),
  user: z.string().optional().describe('Only runs with a span whose `user.id` or `enduser.id` is this.'),
  errorClass: z.enum(ERROR_CLASSES).optional().describe('Only runs with a step that failed for this reason.'),
  label: z.enum(['success', 'failure', 'none']).optional(),
  feedback: z.enum([...feedbackSchema.options, 'none']).optional(),
});
export type Filter = z.output<typeof filterSchema>;
