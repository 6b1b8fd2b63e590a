// Finds a deployment's releases in its runs, and the one to trust first.
import { isTrusted, type Release, UNTESTED } from '../../archive/registry-releases.js';
import { frequencies, groupBy } from '../../ml/collections.js';
import { CLEARING_RUNS, FEWEST_RUNS } from './looks.js';
import type { VersionedRun } from './runs.js';

/** Something is new if, had it been there all along, it would so seldom have come this late. */
const CHANCE = 1e-4;

/** Whether a version or an LLM was there from the start, from its `count` of `total` runs and the runs `before` its first. */
function arrivalOf(before: number, count: number, total: number): 'early' | 'late' | 'unknown' {
  if (before < FEWEST_RUNS) return 'early';
  if ((1 - before / total) ** count < CHANCE) return 'late';
  return count >= FEWEST_RUNS ? 'early' : 'unknown';
}

const numberOf = (version: string): string | undefined => /^v?(\d+(?:[.-]\d+)*)(?:$|[-+])/.exec(version)?.[1];

/** The versions that were there from the start, the oldest first: by number where they have one, else the most used first. */
function earlyVersions(runs: readonly VersionedRun[], counts: ReadonlyMap<string, number>): string[] {
  // A version came later only if both orders say so: senders pass on their runs in batches, and their clocks may differ.
  const orders = [runs, runs.toSorted((a, b) => a.start - b.start)].map((each) => each.map(({ version }) => version));
  const byShare = [...counts]
    .filter(([version, count]) =>
      orders.some((order) => arrivalOf(order.indexOf(version), count, order.length) === 'early'),
    )
    .sort(([, a], [, b]) => b - a)
    .map(([version]) => version);
  const byNumber = byShare
    .filter(numberOf)
    .sort((a, b) => numberOf(a)!.localeCompare(numberOf(b)!, 'en', { numeric: true }));
  return byShare.map((version) => (numberOf(version) ? byNumber.shift()! : version));
}

/** Puts the versions that were there from the start in order, and trusts the oldest for now. */
function choose(releases: readonly Release[], runs: readonly VersionedRun[]): Release[] {
  const served = runs.map(({ version }) => version);
  const counts = frequencies(served);
  const early = earlyVersions(runs, counts);
  // The last few runs of a version on its way out would never make a baseline.
  const isUsable = (version: string): boolean =>
    counts.get(version)! >= FEWEST_RUNS || served.includes(version, -CLEARING_RUNS);
  const chosen = Math.max(0, early.findIndex(isUsable));
  const open = releases.map(
    ({ provisional, ...release }): Release => (provisional ? { ...release, status: 'undecided' } : release),
  );
  const first = early.map((version, i): Release => {
    const release = { ...open.find((each) => each.version === version && !each.llm)!, since: open[0]!.since };
    if (i > chosen) return release;
    const bare = { ...release, ...UNTESTED, baseline: undefined };
    if (release.status === 'accepted') return bare;
    return i < chosen ? { ...bare, status: 'expired' } : { ...bare, status: 'accepted', provisional: true };
  });
  return [...first, ...open.filter(({ version, llm }) => llm || !early.includes(version))];
}

/**
 * Chooses a deployment's first baseline anew, until a release has been tested or the choice has left the archive. A
 * service may start during a canary, so the version that it meets first need not be the one to trust.
 */
function withFirstBaseline(releases: readonly Release[], runs: readonly VersionedRun[], isNew: boolean): Release[] {
  const trusted = releases.find(({ provisional }) => provisional);
  const isOpen =
    trusted && releases.every(({ looks }) => looks === 0) && runs.some(({ version }) => version === trusted.version);
  return isNew || isOpen ? choose(releases, runs) : releases.map(({ provisional, ...release }) => release);
}

const KEPT = { latest: 50, held: 20 };
const MOST_LLMS = 16;

const newRelease = ({ service, environment, version, at }: VersionedRun, llm?: string): Release => ({
  service,
  environment,
  version,
  llm,
  llms: [],
  since: at,
  last: at,
  status: 'undecided',
  ...UNTESTED,
});

/** A version's releases. An agent that sends a share of its runs to a second LLM is still one release. */
function releasesOf(runs: VersionedRun[], known: Release[]): Release[] {
  const first = known.find(({ llm }) => !llm) ?? newRelease(runs[0]!);
  const [own, later] = [[...first.llms], known.filter(({ llm }) => llm)];
  for (const [llm, count] of frequencies(runs.flatMap(({ llms }) => llms))) {
    if (own.includes(llm) || later.some((each) => each.llm === llm) || own.length + later.length >= MOST_LLMS) continue;
    const without = runs.findIndex(({ llms }) => llms.includes(llm));
    const arrival = arrivalOf(without, count, runs.length);
    if (arrival === 'late') later.push(newRelease(runs[without]!, llm));
    else if (arrival === 'early') own.push(llm);
  }
  return [{ ...first, llms: own }, ...later];
}

/** One deployment's releases, oldest first: those that are known, and those that its runs now show. */
export function discover(runs: readonly VersionedRun[], known: readonly Release[]): Release[] {
  const versions = groupBy(runs, ({ version }) => version);
  const before = groupBy(known, ({ version }) => version);
  const seen = [...new Set([...before.keys(), ...versions.keys()])]
    .flatMap((version) => {
      const [own, releases = []] = [versions.get(version), before.get(version)];
      return own ? releasesOf(own, releases) : releases;
    })
    .sort((a, b) => a.since - b.since);
  const all = withFirstBaseline(seen, runs, known.length === 0);
  const kept = new Set([
    ...all.slice(-KEPT.latest),
    ...all.filter(({ status }) => status === 'held').slice(-KEPT.held),
    all.findLast(isTrusted),
  ]);
  return all.filter((each) => kept.has(each));
}
