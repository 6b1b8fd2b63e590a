import { outcomeFor, type PackedRun } from '../../archive/packed-run.js';
import { deploymentKey, isTrusted, type Release, releaseName, releaseOf } from '../../archive/registry-releases.js';
import type { Config } from '../../config/schema.js';
import { type Behaviour, behaviourOf } from '../../insights/compare/behaviour.js';
import { replayRun } from '../../insights/runs/replay.js';
import { groupBy } from '../../ml/collections.js';
import { anyLocked } from '../../steps/record.js';
import type { Stores } from '../rebuild/job.js';
import { discover } from './discover.js';
import { toRemember, toReview } from './limits.js';
import { CLEARING_RUNS, FEWEST_RUNS, hasLooksLeft, isTestDue, look } from './looks.js';
import { matureRuns, type OpenRuns, runsByDeployment, type VersionedRun } from './runs.js';
import { expiredIfOverdue, isOverdue, reconsidered } from './status.js';

interface Reviewed {
  releases: Release[];
  /** When to look again even if no run comes, since some are still too young to count. It may be infinite. */
  again: number;
}

export interface Review extends Reviewed {
  /** How many deployments with runs in the archive were beyond the limit on reviews. */
  unreviewed: number;
}

/**
 * Nothing, for a run that two versions served, or that is damaged, which a rebuild reports. Nor for one whose key is
 * missing: it would show fewer findings than the other side's.
 */
function behaviourIn(packed: PackedRun, config: Config): Behaviour | undefined {
  try {
    const run = replayRun(packed, undefined, config);
    if (anyLocked(run.records)) return undefined;
    return new Set(run.records.flatMap(({ release }) => release ?? [])).size > 1 ? undefined : behaviourOf(run);
  } catch {
    return undefined;
  }
}

/** Reads the archive once for each test, so that only one test's runs are in memory. */
async function readSides(sides: VersionedRun[][], { archive }: Stores, config: Config): Promise<Behaviour[][]> {
  const labels = await archive.readLabels();
  const wanted = new Map(sides.flatMap((runs, side) => runs.map(({ key }) => [key, side] as const)));
  const read = sides.map((): Behaviour[] => []);
  for await (const run of archive.readRuns()) {
    const side = wanted.get(run.key);
    if (side === undefined) continue;
    const [behaviour, outcome] = [behaviourIn(run, config), outcomeFor(run, labels)];
    if (behaviour) read[side]!.push({ ...behaviour, failed: outcome && outcome === 'failure' });
    wanted.delete(run.key);
    if (wanted.size === 0) break;
  }
  return read;
}

/** The baseline that it has, while that is of use, or else the last trusted release before it. */
function baselineOf(release: Release, earlier: Release[], count: (release: Release) => number): Release | undefined {
  const trusted = earlier.filter(isTrusted);
  const usable = trusted.filter((each) => count(each) >= FEWEST_RUNS);
  const had = release.looks > 0 && release.baseline && releaseName(release.baseline);
  return usable.find((each) => releaseName(each) === had) ?? usable.at(-1) ?? trusted.at(-1);
}

async function reviewDeployment(
  runs: VersionedRun[],
  { open, now }: OpenRuns,
  known: Release[],
  stores: Stores,
  config: Config,
): Promise<Reviewed> {
  const releases = discover(runs, known);
  const members = groupBy(runs, ({ version, llms }) => releaseOf(releases, version, llms));
  const runsOf = (release: Release | undefined): VersionedRun[] => (release && members.get(release)) ?? [];
  let again = Number.POSITIVE_INFINITY;
  for (const [i, release] of releases.entries()) {
    release.last = runsOf(release).at(-1)?.at ?? release.last;
    Object.assign(release, reconsidered(release, releases.slice(0, i)));
    if (!hasLooksLeft(release)) continue;
    const baseline = baselineOf(release, releases.slice(0, i), (each) => runsOf(each).length);
    const going = open.filter(({ version, llms }) => releaseOf(releases, version, llms) === release);
    const mature = matureRuns(runsOf(baseline), runsOf(release), { open: going, now }, config);
    again = Math.min(again, mature.again);
    const counts = { baseline: mature.sides[0].length, candidate: mature.sides[1].length };
    const name = baseline && { version: baseline.version, llm: baseline.llm };
    if (release.looks === 0) release.baseline = name;
    if (release.verdict === 'too_few_runs') release.runs = counts;
    if (isTestDue(release, counts.baseline, counts.candidate)) {
      const [before, after] = await readSides(mature.sides, stores, config);
      if (release.verdict === 'too_few_runs') release.runs = { baseline: before!.length, candidate: after!.length };
      Object.assign(release, look({ ...release, baseline: name }, before!, after!, config));
    }
    // A baseline that has stopped short of enough runs is not worth waiting for.
    const hopeless = runsOf(baseline).length < FEWEST_RUNS && (baseline?.last ?? 0) < release.since;
    if (
      isOverdue(release, config, now) ||
      (release.status === 'undecided' && hopeless && counts.candidate >= CLEARING_RUNS)
    )
      release.status = 'expired';
  }
  return { releases, again };
}

/** Finds the releases in the archive, and tests those that are due. It only reads; the service acts on the result. */
export async function reviewReleases(
  config: Config,
  stores: Stores,
  { open, now }: OpenRuns = { open: [], now: Date.now() },
): Promise<Review> {
  const opened = groupBy(open, deploymentKey);
  const known = groupBy(stores.registry.releases, deploymentKey);
  const archived = await runsByDeployment(stores.archive);
  const [runsOf, releasesOf] = [(key: string) => archived.get(key) ?? [], (key: string) => known.get(key) ?? []];
  const keys = [...new Set([...known.keys(), ...archived.keys()])];
  const reviewed = toReview(keys, runsOf, now);
  const others = keys.filter((key) => !reviewed.has(key));
  const remembered = toRemember(others, releasesOf);
  const reviews: Reviewed[] = [];
  for (const key of keys) {
    const own = { open: opened.get(key) ?? [], now };
    if (reviewed.has(key)) reviews.push(await reviewDeployment(runsOf(key), own, releasesOf(key), stores, config));
    else if (remembered.has(key))
      reviews.push({ releases: releasesOf(key).map((each) => expiredIfOverdue(each, config, now)), again: Infinity });
  }
  return {
    releases: reviews.flatMap(({ releases }) => releases),
    again: Math.min(...reviews.map(({ again }) => again)),
    unreviewed: others.filter((key) => archived.has(key)).length,
  };
}
