import { z } from 'zod';
import { countTransitions } from '../../automaton/counts.js';
import type { RunStatus } from '../../engine/runs/status.js';
import { pictureSchema, runStatusSchema } from '../../insights/answers.js';
import { PROBLEM_NAMES } from '../../insights/run-problems.js';
import { runListSchema, runViewSchema, searchSchema, serviceListSchema } from '../../insights/run-views.js';
import { linkTemplate } from '../../ui/format.js';
import { machineOf, pictureOf, STATES_DRAWN } from '../../ui/report/machine.js';
import { deleteRuns } from '../database/deletion.js';
import { HttpError } from '../http-error.js';
import { get, hashed, hashesOf, type Operation, type OperationHost } from './operation.js';

const ofService = z.object({ service: z.string().optional() });
/** A filter that a deletion passed over would make it take more than was meant. */
const toDelete = z.strictObject({ service: z.string().optional().describe('Only the runs of this service.') });
const deleted = z.object({ deleted: z.int().describe('How many runs there were.') });

function notKept(): never {
  throw new HttpError(404, 'no run that is kept has this trace or conversation id');
}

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
      services: await host.view().ask('services'),
      findings: PROBLEM_NAMES,
      traceUrl: linkTemplate(host.config.alarm.trace_url),
    }),
  ),
  'GET /v1/runs': get(
    { about: 'Searches the open and archived runs.', models: 'read', input: searchSchema, answer: runListSchema },
    (host, search) => host.view().ask('search', hashed(host.config, search)),
  ),
  'DELETE /v1/runs': get(
    {
      about: "Erases one user's runs from every store.",
      models: 'write',
      input: toDelete.extend({ user: z.string({ error: 'name the user whose runs are to go' }).min(1) }),
      answer: deleted,
    },
    (host, { user, service }) => deleteRuns(host, { users: hashesOf(host.config, user), service }),
  ),
  'DELETE /v1/runs/*': get(
    {
      about: 'Erases the run with this conversation or trace id from every store.',
      models: 'write',
      input: toDelete,
      answer: deleted,
    },
    (host, { service }, id) => deleteRuns(host, { id, service }),
  ),
  'GET /v1/runs/*': get(
    { about: 'Gives the status of an open or recently closed run.', models: 'unused', answer: runStatusSchema },
    async (host, _, id) => {
      const status = await host.findRun(id);
      if (!status) throw new HttpError(404, 'no open or recently closed run has this trace or conversation id');
      return status.id === status.traceId ? status : withEarlier(host, status);
    },
  ),
  'GET /v1/steps/*': get(
    {
      about: 'Gives the steps and findings of any run that is kept.',
      models: 'read',
      input: ofService,
      answer: runViewSchema,
    },
    async (host, { service }, id) => (await host.view().ask('run', id, service)) ?? notKept(),
  ),
  'GET /v1/machine/*': get(
    {
      about: "Gives the machine of a run and of its service's latest other runs, for drawing.",
      models: 'unused',
      input: ofService,
      answer: pictureSchema,
    },
    async (host, { service }, id) => {
      const all = (await host.view().ask('pathsAround', id, service)) ?? notKept();
      if (all.length === 0) throw new HttpError(404, 'the steps of these runs were not kept');
      const paths = all.map(({ symbols }) => symbols);
      const counts = countTransitions(paths, { smoothing: 1, maxSymbols: STATES_DRAWN, depth: 1 });
      return pictureOf(machineOf(counts, all, STATES_DRAWN));
    },
  ),
} satisfies Record<string, Operation>;
