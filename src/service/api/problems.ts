import { z } from 'zod';
import { feedbackSchema, fingerprintSchema, problemKey } from '../../archive/registry-triage.js';
import { timeSchema } from '../../config/agents.js';
import { filterSchema } from '../../insights/filter.js';
import { problemListSchema } from '../../insights/problem-schema.js';
import { listingProblems } from '../../insights/problems.js';
import { pacedFinely } from '../ingest/paced.js';
import { get, type Operation, post } from './operation.js';

/** The file is written whole at each change, so only the latest of each are kept. */
const KEPT = { problems: 1000, alarms: 5000 };

const stored = z.object({ stored: z.literal(true) });

const statusSchema = fingerprintSchema
  .extend({ status: z.enum(['open', 'muted', 'resolved']), until: timeSchema.optional().describe('When a mute ends.') })
  .refine(({ status, until }) => status !== 'muted' || Date.parse(until ?? '') > Date.now(), {
    path: ['until'],
    error: 'a mute needs a time in the future at which it ends',
  });

export const PROBLEM_OPERATIONS = {
  'GET /v1/problems': get(
    { about: 'Groups runs by what went wrong.', models: 'read', input: filterSchema, answer: problemListSchema },
    async (host, filter) => pacedFinely(listingProblems(await host.listRuns(), filter, host.registry.triage)),
  ),
  'POST /v1/problems/status': post(
    { about: 'Mutes a problem, resolves it, or opens it again.', models: 'write', input: statusSchema, answer: stored },
    ({ registry }, { status, until, ...fingerprint }) => {
      const others = registry.triage.problems.filter((each) => problemKey(each) !== problemKey(fingerprint));
      const times = status === 'muted' ? { mutedUntil: Date.parse(until!) } : { resolvedAt: Date.now() };
      const problems = status === 'open' ? others : [...others, { ...fingerprint, ...times }];
      registry.saveTriage({ problems: problems.slice(-KEPT.problems) });
      return { stored: true as const };
    },
  ),
  'POST /v1/feedback': post(
    {
      about: "Notes whether a run's alarm was right. It is no label, and training never reads it.",
      models: 'write',
      input: z.object({
        service: z.string().max(200),
        id: z.string().max(200),
        feedback: feedbackSchema.nullable().describe('`null` takes it back.'),
      }),
      answer: stored,
    },
    ({ registry }, { service, id, feedback }) => {
      const others = registry.triage.alarms.filter((each) => each.id !== id || each.service !== service);
      registry.saveTriage({
        alarms: [...others, ...(feedback ? [{ service, id, feedback }] : [])].slice(-KEPT.alarms),
      });
      return { stored: true as const };
    },
  ),
} satisfies Record<string, Operation>;
