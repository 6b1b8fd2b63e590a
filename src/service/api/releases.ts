import { z } from 'zod';
import type { Registry } from '../../archive/registry.js';
import { deploymentKey, type Release, type ReleaseName, releaseOf } from '../../archive/registry-releases.js';
import { InputError } from '../../config/input-error.js';
import { pictureSchema, type ReleaseList, releaseListSchema } from '../../insights/answers.js';
import { transitionsOf } from '../../insights/behaviour.js';
import type { Change } from '../../insights/change.js';
import { comparedPicture } from '../../ui/comparison/machines.js';
import { HttpError } from '../http-error.js';
import { get, type Operation, type OperationHost, post } from './operation.js';
import { latestPaths } from './runs.js';

const optional = z.string().optional();
const filterSchema = z.object({ service: optional, environment: optional, version: optional, llm: optional });
const oneSchema = filterSchema.extend({ version: z.string({ error: 'give the "version", as a string' }) });
type Filter = z.infer<typeof filterSchema>;

const FIELDS = ['service', 'environment', 'version', 'llm'] as const;

const matching = (releases: readonly Release[], filter: Filter): Release[] =>
  releases.filter((release) => FIELDS.every((name) => filter[name] === undefined || filter[name] === release[name]));

/** A service's first release has nothing to be compared with, so it is not listed. */
export function listReleases({ releases }: Registry, filter: Filter): ReleaseList {
  return {
    releases: matching(releases, filter)
      .sort((a, b) => b.since - a.since)
      .flatMap(({ baseline, since, last, llms, looks, provisional, ...rest }) =>
        baseline
          ? { ...rest, baseline: baseline.version, baselineLlm: baseline.llm, since: new Date(since).toISOString() }
          : [],
      ),
  };
}

export function acceptRelease(registry: Registry, filter: Filter): ReleaseList {
  const chosen = matching(registry.releases, filter);
  if (chosen.length === 0) throw new HttpError(404, 'no such release has been seen; "agent-fsm releases" lists them');
  for (const name of ['service', 'environment'] as const) {
    if (new Set(chosen.map((each) => each[name])).size > 1 && chosen.every((each) => each[name] !== undefined))
      throw new InputError(`more than one ${name} has this version; name the ${name}`);
  }
  registry.saveReleases(
    registry.releases.map((each) => (chosen.includes(each) ? { ...each, status: 'accepted' } : each)),
  );
  return listReleases(registry, filter);
}

async function drawRelease({ registry, listRuns }: OperationHost, filter: Filter) {
  const release = matching(registry.releases, filter).find(({ baseline, llm }) => baseline && llm === filter.llm);
  if (!release) throw new HttpError(404, 'no such release has been compared');
  const own = registry.releases.filter((each) => deploymentKey(each) === deploymentKey(release));
  const list = await listRuns();
  const sideOf = async ({ version, llm }: ReleaseName) => {
    const paths = await latestPaths(
      list,
      ({ service, environment, summary }) =>
        summary?.release === version &&
        service === release.service &&
        environment === release.environment &&
        releaseOf(own, version, summary.llms ?? [])?.llm === llm,
    );
    if (paths.length === 0) throw new HttpError(404, `no run of ${version} is kept`);
    return paths.map(({ symbols }) => transitionsOf(symbols));
  };
  const sides = { baseline: await sideOf(release.baseline!), candidate: await sideOf(release) };
  return comparedPicture(sides, release.changes as Change[]);
}

export const RELEASE_OPERATIONS = {
  'GET /v1/releases': get(
    { about: 'Lists the verdicts on releases.', models: 'read', input: filterSchema, answer: releaseListSchema },
    ({ registry }, filter) => listReleases(registry, filter),
  ),
  'GET /v1/releases/machine': get(
    {
      about: 'Gives the machines of a release and its baseline as one, for drawing.',
      models: 'read',
      input: oneSchema,
      answer: pictureSchema,
    },
    drawRelease,
  ),
  'POST /v1/releases/accept': post(
    {
      about: 'Accepts a release, so that rebuilds learn from it.',
      models: 'write',
      input: oneSchema,
      answer: releaseListSchema,
    },
    ({ registry }, filter) => acceptRelease(registry, filter),
  ),
} satisfies Record<string, Operation>;
