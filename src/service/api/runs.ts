import { z } from 'zod';
import { countTransitions } from '../../automaton/counts.js';
import { conversationSchema } from '../../conversation/schema.js';
import type { RunStatus } from '../../engine/runs/status.js';
import { pictureSchema, runStatusSchema } from '../../insights/answers.js';
import { PROBLEM_NAMES } from '../../insights/problems/run-problems.js';
import { withinSchema } from '../../insights/runs/filter.js';
import { runListSchema, runViewSchema, searchSchema, serviceListSchema } from '../../insights/runs/views.js';
import { linkTemplate } from '../../ui/format.js';
import { machineOf, pictureOf, STATES_DRAWN } from '../../ui/report/machine.js';
import { fetchConversation } from '../conversation/on-thread.js';
import { deleteRuns } from '../database/deletion.js';
import { HttpError } from '../http-error.js';
import { get, hashed, hashesOf, notKept, type Operation, type OperationHost, seen } from './operation.js';

/** A filter that a deletion passed over would make it take more than was meant. */
const toDelete = z.strictObject(withinSchema.shape);
const deleted = z.object({ deleted: z.int().describe('How many runs there were.') });

/** A conversation keeps what was found before the service last forgot it. An agent may be waiting, so that is not insisted on. */
async function withEarlier({ view }: OperationHost, status: RunStatus): Promise<RunStatus> {
  const found = view().behind
    ? []
    : await view()
        .ask('findings', status.id, status.service)
        .catch(() => []);
  const all = (own: readonly string[], more: string[]): string[] => [...new Set([...own, ...more])].sort();
  const [names, rules] = [found.map(({ name }) => name), found.flatMap(({ rule }) => rule ?? [])];
  return { ...status, findings: all(status.findings, names), rules: all(status.rules, rules) };
}

export const RUN_OPERATIONS = {
  'GET /v1/services': get(
    { about: 'Lists the services that have runs, and their releases.', models: 'unused', answer: serviceListSchema },
    async (host) => ({
      services: await host.view().ask('services', seen(host, {})),
      findings: PROBLEM_NAMES,
      traceUrl: linkTemplate(host.config.alarm.trace_url),
      conversations: host.config.traces.url !== undefined,
      access: host.access,
    }),
  ),
  'GET /v1/runs': get(
    { about: 'Searches the open and archived runs.', models: 'read', input: searchSchema, answer: runListSchema },
    (host, search) => host.view().ask('search', hashed(host, search)),
  ),
  'DELETE /v1/runs': get(
    {
      about: "Erases one user's runs from every store.",
      models: 'write',
      input: toDelete.extend({ user: z.string({ error: 'name the user whose runs are to go' }).min(1) }),
      answer: deleted,
    },
    (host, { user, ...within }) => deleteRuns(host, { users: hashesOf(host.config, user), ...seen(host, within) }),
  ),
  'DELETE /v1/runs/*': get(
    {
      about: 'Erases the run with this conversation or trace id from every store.',
      models: 'write',
      input: toDelete,
      answer: deleted,
    },
    (host, within, id) => deleteRuns(host, { id, ...seen(host, within) }),
  ),
  'GET /v1/runs/*': get(
    { about: 'Gives the status of an open or recently closed run.', models: 'unused', answer: runStatusSchema },
    async (host, _, id) => {
      const status = await host.findRun(id, seen(host, {}));
      if (!status) throw new HttpError(404, 'no open or recently closed run has this trace or conversation id');
      return status.id === status.traceId ? status : withEarlier(host, status);
    },
  ),
  'GET /v1/steps/*': get(
    {
      about: 'Gives the steps and findings of any run that is kept.',
      models: 'read',
      input: withinSchema,
      answer: runViewSchema,
    },
    async (host, within, id) => (await host.view().ask('run', id, seen(host, within))) ?? notKept(),
  ),
  'GET /v1/conversation/*': get(
    {
      about: "Fetches a run's messages from the tracing backend, with the evidence of each finding. Nothing is kept.",
      models: 'unused',
      input: withinSchema,
      answer: conversationSchema,
    },
    async (host, within, id) =>
      fetchConversation((await host.view().ask('summary', id, seen(host, within))) ?? notKept(), host.config),
  ),
  'GET /v1/machine/*': get(
    {
      about: "Gives the machine of a run and of its service's latest other runs, for drawing.",
      models: 'unused',
      input: withinSchema,
      answer: pictureSchema,
    },
    async (host, within, id) => {
      const all = (await host.view().ask('pathsAround', id, seen(host, within))) ?? notKept();
      if (all.length === 0) throw new HttpError(404, 'the steps of these runs were not kept');
      const paths = all.map(({ symbols }) => symbols);
      const counts = countTransitions(paths, { smoothing: 1, maxSymbols: STATES_DRAWN, depth: 1 });
      return pictureOf(machineOf(counts, all, STATES_DRAWN));
    },
  ),
} satisfies Record<string, Operation>;
