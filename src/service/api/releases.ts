import { z } from 'zod';
import type { Registry } from '../../archive/registry.js';
import { deploymentKey, type Release, type ReleaseName } from '../../archive/registry-releases.js';
import { InputError } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { pictureSchema, type ReleaseList, releaseListSchema } from '../../insights/answers.js';
import { transitionsOf } from '../../insights/compare/behaviour.js';
import type { Change } from '../../insights/compare/change.js';
import { isWithin, type Within } from '../../insights/runs/filter.js';
import { CLEARING_RUNS, FEWEST_RUNS } from '../../training/releases/looks.js';
import { accept, unaccept } from '../../training/releases/status.js';
import { comparedPicture } from '../../ui/comparison/machines.js';
import { HttpError } from '../http-error.js';
import { get, type Operation, type OperationHost, post, seen } from './operation.js';

const optional = z.string().optional();
const orNone = optional.describe('An empty string names a release that has none.');
const filterSchema = z.object({ service: optional, environment: orNone, version: optional, llm: orNone });
const oneSchema = filterSchema.extend({ version: z.string({ error: 'give the "version", as a string' }) });
type Filter = z.infer<typeof filterSchema> & Pick<Within, 'services'>;

const NAMES = ['version', 'llm'] as const;
const MOST_NAMED = 10;
const NEEDED = { baseline: FEWEST_RUNS, candidate: CLEARING_RUNS };

/** The filter that matches this release and no other. */
const exactly = ({ service, environment = '', version, llm = '' }: Release): Filter => ({
  service,
  environment,
  version,
  llm,
});

const matching = (releases: readonly Release[], filter: Filter): Release[] =>
  releases.filter(
    (release) =>
      isWithin(filter, release) &&
      NAMES.every((name) => filter[name] === undefined || filter[name] === (release[name] ?? '')),
  );

/** The one release that is meant. A first release is not listed, so it is meant only if no other matches. */
function theOne(releases: readonly Release[], filter: Filter): Release {
  const all = matching(releases, filter);
  const listed = all.filter(({ baseline }) => baseline);
  const chosen = listed.length > 0 ? listed : all;
  if (chosen.length === 0) throw new HttpError(404, 'no such release has been seen; "agent-fsm releases" lists them');
  if (chosen.length === 1) return chosen[0]!;
  const names = chosen.slice(0, MOST_NAMED).map((each) => JSON.stringify(exactly(each)));
  throw new InputError(
    `${chosen.length} releases match; name one by its service, environment and llm, with "" for none: ${names.join(', ')}`,
  );
}

/** A service's first release has nothing to be compared with, so it is not listed. */
export function listReleases({ releases }: Registry, filter: Filter): ReleaseList {
  return {
    releases: matching(releases, filter)
      .sort((a, b) => b.since - a.since)
      .flatMap(({ baseline, since, last, llms, looks, provisional, unaccepted, ...rest }) => {
        if (!baseline) return [];
        const needed = rest.verdict === 'too_few_runs' ? NEEDED : undefined;
        return {
          ...rest,
          needed,
          baseline: baseline.version,
          baselineLlm: baseline.llm,
          since: new Date(since).toISOString(),
        };
      }),
  };
}

export function acceptRelease(registry: Registry, filter: Filter): ReleaseList {
  const chosen = theOne(registry.releases, filter);
  registry.saveReleases(accept(registry.releases, chosen));
  return listReleases(registry, exactly(chosen));
}

export function unacceptRelease(registry: Registry, filter: Filter, config: Config): ReleaseList {
  const chosen = theOne(registry.releases, filter);
  registry.saveReleases(unaccept(registry.releases, chosen, config, Date.now()));
  return listReleases(registry, exactly(chosen));
}

async function drawRelease({ registry, view }: OperationHost, filter: Filter) {
  const compared = matching(registry.releases, { llm: '', ...filter }).filter(({ baseline }) => baseline);
  if (compared.length === 0) throw new HttpError(404, 'no such release has been compared');
  // A query may leave out what its release does not have.
  const bare = compared.filter(({ environment }) => environment === undefined);
  const release = theOne(bare.length > 0 ? bare : compared, {});
  const own = registry.releases.filter((each) => deploymentKey(each) === deploymentKey(release));
  const sideOf = async ({ version, llm }: ReleaseName) => {
    const paths = await view().ask('releasePaths', own, { version, llm });
    if (paths.length === 0) throw new HttpError(404, `no run of ${version} is kept`);
    return paths.map((symbols) => transitionsOf(symbols));
  };
  const sides = { baseline: await sideOf(release.baseline!), candidate: await sideOf(release) };
  return comparedPicture(sides, release.changes as Change[]);
}

export const RELEASE_OPERATIONS = {
  'GET /v1/releases': get(
    { about: 'Lists the verdicts on releases.', models: 'read', input: filterSchema, answer: releaseListSchema },
    (host, filter) => listReleases(host.registry, seen(host, filter)),
  ),
  'GET /v1/releases/machine': get(
    {
      about: 'Gives the machines of a release and its baseline as one, for drawing.',
      models: 'read',
      input: oneSchema,
      answer: pictureSchema,
    },
    (host, filter) => drawRelease(host, seen(host, filter)),
  ),
  'POST /v1/releases/accept': post(
    {
      about: 'Accepts one release, so that rebuilds learn from it.',
      models: 'write',
      input: oneSchema,
      answer: releaseListSchema,
    },
    (host, filter) => acceptRelease(host.registry, seen(host, filter)),
  ),
  'POST /v1/releases/unaccept': post(
    {
      about: 'Undoes the acceptance of one release, which gets the status that its evidence gives.',
      models: 'write',
      input: oneSchema,
      answer: releaseListSchema,
    },
    (host, filter) => unacceptRelease(host.registry, seen(host, filter), host.config),
  ),
} satisfies Record<string, Operation>;
