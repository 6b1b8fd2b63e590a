import { z } from 'zod';
import { setting } from '../../archive/state.js';
import {
  FEEDBACK,
  feedbackKey,
  feedbackKeys,
  feedbackSchema,
  fingerprintSchema,
  problemKey,
  TRIAGE,
} from '../../archive/triage.js';
import { timeSchema } from '../../config/agent-settings.js';
import { problemDaysSchema, problemListSchema } from '../../insights/problems/schema.js';
import { filterSchema, withinSchema } from '../../insights/runs/filter.js';
import { get, hashed, type Operation, post, stored } from './operation.js';

const statusSchema = fingerprintSchema
  .extend({ status: z.enum(['open', 'muted', 'resolved']), until: timeSchema.optional().describe('When a mute ends.') })
  .refine(({ status, until }) => status !== 'muted' || Date.parse(until ?? '') > Date.now(), {
    path: ['until'],
    error: 'a mute needs a time in the future at which it ends',
  });

export const PROBLEM_OPERATIONS = {
  'GET /v1/problems': get(
    { about: 'Groups runs by what went wrong.', models: 'read', input: filterSchema, answer: problemListSchema },
    (host, filter) => host.view().ask('problems', hashed(host, filter)),
  ),
  'GET /v1/problems/days': get(
    {
      about: "Counts one problem's runs by day, beyond their retention.",
      models: 'read',
      input: fingerprintSchema,
      answer: problemDaysSchema,
    },
    (host, fingerprint) => host.view().ask('days', fingerprint),
  ),
  'POST /v1/problems/status': post(
    { about: 'Mutes a problem, resolves it, or opens it again.', models: 'write', input: statusSchema, answer: stored },
    ({ state }, { status, until, ...fingerprint }) => {
      const times = status === 'muted' ? { mutedUntil: Date.parse(until!) } : { resolvedAt: Date.now() };
      state.write([setting(TRIAGE, problemKey(fingerprint), status === 'open' ? null : times)]);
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
        environment: withinSchema.shape.environment,
        feedback: feedbackSchema.nullable().describe('`null` takes it back.'),
      }),
      answer: stored,
    },
    ({ state }, { feedback, ...run }) => {
      const earlier = feedbackKeys(run).filter((key) => key !== feedbackKey(run) && state.get(FEEDBACK, key));
      state.write([
        ...earlier.map((key) => setting(FEEDBACK, key, null)),
        setting(FEEDBACK, feedbackKey(run), feedback && { feedback, at: Date.now() }),
      ]);
      return { stored: true as const };
    },
  ),
} satisfies Record<string, Operation>;
