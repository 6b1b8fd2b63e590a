// Which runs count yet. Short runs end first and runs that die close last, so a young release would look too good.
import type { Config } from '../../config/schema.js';
import { quantile } from '../../ml/statistics.js';
import type { VersionedRun } from './census.js';
import { MOST_RUNS } from './looks.js';

/** So few runs that have stalled could not make a release worse, and are not waited for. */
const FEW = 0.05;

/** The traces that lacked their top span at one moment. The archive gets them when they close. */
export interface Present {
  open: readonly VersionedRun[];
  now: number;
}

export interface MatureRuns {
  sides: [baseline: VersionedRun[], candidate: VersionedRun[]];
  /** When more will count, even if no run comes. */
  again: number;
}

/** The candidate's runs wait for its open traces that came before them. */
export function matureRuns(
  baseline: readonly VersionedRun[],
  candidate: readonly VersionedRun[],
  { open, now }: Present,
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
