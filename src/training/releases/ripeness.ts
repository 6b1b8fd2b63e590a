// Which runs count yet. Short runs end first and runs that die close last, so a young release would look too good.
import type { Config } from '../../config/schema.js';
import { quantile } from '../../ml/statistics.js';
import type { Sighting } from './census.js';
import { MOST_RUNS } from './looks.js';

/** So few runs that have stalled could not make a release worse, and are not waited for. */
const FEW = 0.05;

/** The traces that lacked their top span at one moment. The archive gets them when they close. */
export interface Present {
  open: readonly Sighting[];
  now: number;
}

export interface Ripe {
  sides: [baseline: Sighting[], candidate: Sighting[]];
  /** When more will count, even if no run comes. */
  again: number;
}

/** The candidate's runs wait for its open traces that came before them. */
export function ripeRuns(
  baseline: readonly Sighting[],
  candidate: readonly Sighting[],
  { open, now }: Present,
  { runs }: Config,
): Ripe {
  const [settle, idle] = [1000 * runs.settle_seconds, 1000 * runs.idle_seconds];
  const durations = baseline.map(({ duration }) => duration).sort((a, b) => a - b);
  const long = Math.min(quantile(durations, 0.95), idle);
  // A run counts once it has closed, and nearly any run that began with it would have too.
  const ripeAt = ({ start, at, ended }: Sighting): number =>
    Math.max(ended ? 0 : at, Math.min(start, at) + long) + (ended ? settle : idle);
  const stallsAt = ({ at }: Sighting): number => at + 2 * long + settle;
  const going = open.filter((run) => stallsAt(run) > now);
  const awaited = open.length - going.length > FEW * Math.min(candidate.length, MOST_RUNS) ? open : going;
  const horizon = awaited.reduce((first, { at }) => Math.min(first, at), now);
  // Some room is left for runs that turn out not to count.
  const ripe = (side: readonly Sighting[]): Sighting[] =>
    side.filter((run) => ripeAt(run) <= now).slice(-2 * MOST_RUNS);
  const times = [
    ...[...baseline, ...candidate].map(ripeAt),
    ...candidate.map(({ at }) => at + 1),
    ...going.map(stallsAt),
  ].filter((time) => time > now);
  return {
    sides: [ripe(baseline), ripe(candidate.filter(({ at }) => at < horizon))],
    again: times.reduce((first, time) => Math.min(first, time), Number.POSITIVE_INFINITY),
  };
}
