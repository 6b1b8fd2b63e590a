// A service may start during a canary, so the version that it meets first need not be the one to trust.
import { type Release, UNTESTED } from '../../archive/registry-releases.js';
import { frequencies } from '../../ml/collections.js';
import { arrivalOf } from './arrival.js';
import type { VersionedRun } from './census.js';
import { CLEARING_RUNS, FEWEST_RUNS } from './looks.js';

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

/** Chooses a deployment's first baseline anew, until a release has been tested or the choice has left the archive. */
export function withFirstBaseline(
  releases: readonly Release[],
  runs: readonly VersionedRun[],
  isNew: boolean,
): Release[] {
  const trusted = releases.find(({ provisional }) => provisional);
  const isOpen =
    trusted && releases.every(({ looks }) => looks === 0) && runs.some(({ version }) => version === trusted.version);
  return isNew || isOpen ? choose(releases, runs) : releases.map(({ provisional, ...release }) => release);
}
