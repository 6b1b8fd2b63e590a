// The runs on which releases are reviewed.
import { type Deployment, deploymentKey } from '../../archive/registry-releases.js';
import { summaryIn } from '../../archive/stored-summary.js';
import type { Config } from '../../config/schema.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { groupBy } from '../../ml/collections.js';
import { quantile } from '../../ml/statistics.js';
import type { Stores } from '../rebuild/job.js';
import { MOST_RUNS } from './looks.js';

/** A run that has a version, without its log. Times are in milliseconds. */
export interface VersionedRun extends Deployment {
  key: string;
  version: string;
  llms: readonly string[];
  start: number;
  duration: number;
  /** When its last span arrived. */
  at: number;
  /** It is one trace, and its top span has come. Any other run ends by falling silent. */
  ended: boolean;
}

/** Bounds the memory. Beyond it, the oldest runs go unseen. */
const MOST_READ = 1_000_000;

export function versionedRunOf(run: RunSummary): VersionedRun | undefined {
  const { service, environment, key, release: version, llms, start, end, at } = run;
  if (typeof version !== 'string') return undefined;
  const [duration, ended] = [(end - start) / 1000, run.unit === 'trace' && !run.fragment];
  return { service, environment, key, version, llms, start: start / 1000, duration, at, ended };
}

/** The runs of each deployment, oldest first. It unpacks no log. */
export async function runsByDeployment(archive: Stores['archive']): Promise<Map<string, VersionedRun[]>> {
  const all: VersionedRun[] = [];
  for await (const run of archive.readRuns()) {
    const versioned = versionedRunOf(summaryIn(run));
    if (versioned && all.push(versioned) === MOST_READ) break;
  }
  return groupBy(
    all.reverse().sort((a, b) => a.at - b.at),
    deploymentKey,
  );
}

/** So few runs that have stalled could not make a release worse, and are not waited for. */
const FEW = 0.05;

/** The traces that lacked their top span at one moment. The archive gets them when they close. */
export interface OpenRuns {
  open: readonly VersionedRun[];
  now: number;
}

export interface MatureRuns {
  sides: [baseline: VersionedRun[], candidate: VersionedRun[]];
  /** When more will count, even if no run comes. */
  again: number;
}

/**
 * Which runs count yet. Short runs end first and runs that die close last, so a young release would look too good. The
 * candidate's runs also wait for its open traces that came before them.
 */
export function matureRuns(
  baseline: readonly VersionedRun[],
  candidate: readonly VersionedRun[],
  { open, now }: OpenRuns,
  { runs }: Config,
): MatureRuns {
  const [settle, idle] = [1000 * runs.settle_seconds, 1000 * runs.idle_seconds];
  const durations = baseline.map(({ duration }) => duration).sort((a, b) => a - b);
  const long = Math.min(quantile(durations, 0.95), idle);
  // A run counts once it has closed, and nearly any run that began with it would have too.
  const maturesAt = ({ start, at, ended }: VersionedRun): number =>
    Math.max(ended ? 0 : at, Math.min(start, at) + long) + (ended ? settle : idle);
  const stallsAt = ({ at }: VersionedRun): number => at + 2 * long + settle;
  const going = open.filter((run) => stallsAt(run) > now);
  const awaited = open.length - going.length > FEW * Math.min(candidate.length, MOST_RUNS) ? open : going;
  const horizon = awaited.reduce((first, { at }) => Math.min(first, at), now);
  // It takes more than a test needs, since some will turn out not to count.
  const mature = (side: readonly VersionedRun[]): VersionedRun[] =>
    side.filter((run) => maturesAt(run) <= now).slice(-2 * MOST_RUNS);
  const times = [
    ...[...baseline, ...candidate].map(maturesAt),
    ...candidate.map(({ at }) => at + 1),
    ...going.map(stallsAt),
  ].filter((time) => time > now);
  return {
    sides: [mature(baseline), mature(candidate.filter(({ at }) => at < horizon))],
    again: times.reduce((first, time) => Math.min(first, time), Number.POSITIVE_INFINITY),
  };
}
