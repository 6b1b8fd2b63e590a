import { z } from 'zod';
import { countTransitions } from '../../automaton/counts.js';
import { pictureSchema, runStatusSchema } from '../../insights/answers.js';
import { topOf } from '../../insights/filter.js';
import type { IndexedRun, RunList } from '../../insights/run-index.js';
import { PROBLEM_NAMES } from '../../insights/run-problems.js';
import {
  finding,
  listingServices,
  runListSchema,
  runViewSchema,
  searching,
  searchSchema,
  serviceListSchema,
  viewOf,
} from '../../insights/run-views.js';
import { symbolsOf } from '../../runlog/path.js';
import { linkTemplate } from '../../ui/format.js';
import { machineOf, pictureOf, STATES_DRAWN } from '../../ui/report/machine.js';
import { HttpError } from '../http-error.js';
import { pacedFinely } from '../ingest/paced.js';
import { get, type Operation } from './operation.js';

/** A picture is drawn from this many runs. */
const RUNS_DRAWN = 500;

/** The latest runs that pass a test, with their symbols. */
export async function latestPaths({ runs }: RunList, passes: (run: IndexedRun) => boolean) {
  const known = (run: IndexedRun): boolean => Boolean(run.summary?.path) && passes(run);
  const { top } = await pacedFinely(topOf(runs, known, ({ start }) => start, RUNS_DRAWN));
  return top.map((run) => ({ run, symbols: symbolsOf(run.summary!.path!) }));
}

const ofService = z.object({ service: z.string().optional() });

async function runIn(list: RunList, id: string, service: string | undefined): Promise<IndexedRun> {
  const run = await pacedFinely(finding(list, id, service));
  if (!run) throw new HttpError(404, 'no run that is kept has this trace or conversation id');
  return run;
}

export const RUN_OPERATIONS = {
  'GET /v1/services': get(
    { about: 'Lists the services that have runs, and their releases.', models: 'unused', answer: serviceListSchema },
    async (host) => ({
      services: await pacedFinely(listingServices(await host.listRuns())),
      findings: PROBLEM_NAMES,
      traceUrl: linkTemplate(host.config.alarm.trace_url),
    }),
  ),
  'GET /v1/runs': get(
    { about: 'Searches the open and archived runs.', models: 'read', input: searchSchema, answer: runListSchema },
    async (host, search) => pacedFinely(searching(await host.listRuns(), search, host.registry.triage)),
  ),
  'GET /v1/runs/*': get(
    { about: 'Gives the status of an open or recently closed run.', models: 'unused', answer: runStatusSchema },
    async (host, _, id) => {
      const status = await host.findRun(id);
      if (!status) throw new HttpError(404, 'no open or recently closed run has this trace or conversation id');
      return status;
    },
  ),
  'GET /v1/steps/*': get(
    {
      about: 'Gives the steps and findings of any run that is kept.',
      models: 'read',
      input: ofService,
      answer: runViewSchema,
    },
    async (host, { service }, id) => {
      const list = await host.listRuns();
      return viewOf(await runIn(list, id, service), list, host.registry.triage);
    },
  ),
  'GET /v1/machine/*': get(
    {
      about: "Gives the machine of a run and of its service's latest other runs, for drawing.",
      models: 'unused',
      input: ofService,
      answer: pictureSchema,
    },
    async (host, { service }, id) => {
      const list = await host.listRuns();
      const own = await runIn(list, id, service);
      const others = await latestPaths(list, (run) => run.service === own.service && run !== own);
      const all = [...others, ...(await latestPaths({ ...list, runs: [own] }, () => true))];
      if (all.length === 0) throw new HttpError(404, 'the steps of these runs were not kept');
      const paths = all.map(({ symbols }) => symbols);
      const counts = countTransitions(paths, { smoothing: 1, maxSymbols: STATES_DRAWN, depth: 1 });
      const labelled = all.map(({ run, symbols }) => ({ run: { outcome: list.outcomeOf(run) }, symbols }));
      return pictureOf(machineOf(counts, labelled, STATES_DRAWN));
    },
  ),
} satisfies Record<string, Operation>;
