import { DAY } from '../archive/archive.js';
import { deploymentKey } from '../archive/registry-releases.js';
import { type Starts, trendAmong } from '../insights/problems/trend.js';
import { groupBy } from '../ml/collections.js';
import { isDated } from '../otlp/transcript-keys.js';
import { allOf } from './clause.js';
import { COUNTED, type Counted, HOUR } from './schema.js';
import { runsIn, type Scope } from './scope.js';

/** Up to this many runs are placed by their start. More are placed by the hour in which they ended, or by the day. */
const MOST_EXACT = 10_000;
const FEWEST_DAYS = 12;

type Point = { id: number; bucket: number; runs: number };

/** The buckets are counted in units of `width` milliseconds. */
function startsOf(points: readonly Point[], width: number): Starts {
  const starts = new Map<number, number>();
  // The order of runs without times says nothing of a trend.
  for (const { bucket, runs } of points)
    if (isDated(1000 * width * bucket)) starts.set(bucket, (starts.get(bucket) ?? 0) + runs);
  return starts;
}

function exactly(scope: Scope, table: Counted): Point[] {
  const [where, ...values] = allOf(scope.on(table), scope.since > -Infinity && ['ended >= ?', scope.since]);
  return scope.tables.sql
    .all<[number, number]>(`SELECT ${COUNTED[table].by}, started FROM ${table} WHERE ${where}`, ...values)
    .map(([id, bucket]) => ({ id, bucket, runs: 1 }));
}

/** Gives the trend of the occurrences that have some facets, among the runs of one deployment. */
export function trendsIn(scope: Scope) {
  const { profiles } = scope.tables;
  const days = scope.totals('runs', DAY);
  const step = new Set(days.map(({ bucket }) => bucket)).size < FEWEST_DAYS ? HOUR : DAY;
  const few = runsIn(days) <= MOST_EXACT;
  const width = few ? 1 : step;
  const pointsOf = (table: Counted): Point[] => (few ? exactly(scope, table) : scope.totals(table, step));
  const runs = (few || step === HOUR ? pointsOf('runs') : days).filter(({ id }) => scope.admits(profiles.get(id)));
  const groups = [...groupBy(runs, ({ id }) => deploymentKey(profiles.get(id)))];
  const trends = new Map(groups.map(([group, own]) => [group, trendAmong(startsOf(own, width))]));
  const occurrences = groupBy(pointsOf('showings'), ({ id }) => id);
  return (group: string, facets: readonly number[]) => {
    const affected = facets.flatMap((id) => occurrences.get(id) ?? []);
    return facets.length > 0 ? trends.get(group)?.(startsOf(affected, width)) : undefined;
  };
}
