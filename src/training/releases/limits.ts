// Names of services and environments come from spans, so the number that are reviewed and remembered has a limit.
import type { Release } from '../../archive/registry-releases.js';
import { FEWEST_RUNS } from './looks.js';
import type { VersionedRun } from './runs.js';

const LIMITS = { reviewed: 100, busiest: 50, remembered: 1000 };
const DAY_MS = 86_400_000;

/** The keys by their scores, the highest first. Ties keep their order. */
const ranked = (keys: readonly string[], scoreOf: (key: string) => number): string[] =>
  keys
    .map((key) => ({ key, score: scoreOf(key) }))
    .sort((a, b) => b.score - a.score)
    .map(({ key }) => key);

/** The busiest deployments, which no burst of small ones can push out, and then the latest to be active. */
export function toReview(keys: readonly string[], runsOf: (key: string) => VersionedRun[], now: number): Set<string> {
  const latest = ranked(keys, (key) => runsOf(key).at(-1)?.at ?? 0);
  const busiest = ranked(latest, (key) => runsOf(key).filter(({ at }) => at > now - DAY_MS).length);
  const testable = latest.filter((key) => runsOf(key).length >= FEWEST_RUNS);
  return new Set([...new Set([...busiest.slice(0, LIMITS.busiest), ...testable, ...latest])].slice(0, LIMITS.reviewed));
}

/** Of the deployments that are not reviewed, those that have had a test or an acceptance. The archive can tell the rest again. */
export function toRemember(keys: readonly string[], releasesOf: (key: string) => Release[]): Set<string> {
  const decided = keys.filter((key) =>
    releasesOf(key).some(({ looks, status, provisional }) => looks > 0 || (status === 'accepted' && !provisional)),
  );
  const latest = ranked(decided, (key) => Math.max(...releasesOf(key).map(({ last }) => last)));
  const heldFirst = ranked(latest, (key) => Number(releasesOf(key).some(({ status }) => status === 'held')));
  return new Set(heldFirst.slice(0, LIMITS.remembered));
}
