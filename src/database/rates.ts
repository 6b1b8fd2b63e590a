// For each problem that only marks: which runs have it, among the latest that its finding could judge.

import { deploymentKey } from '../archive/registry-releases.js';
import { MIN_HITS, type Position, placeOf, type Rate } from '../insights/problems/rate-change.js';
import { groupBy } from '../ml/collections.js';
import { quantile } from '../ml/statistics.js';
import { keyOf } from '../risk/alarm-policy.js';
import { clause, oneOf } from './clause.js';
import { profilesIn } from './runs.js';
import { idsOf, type ProblemRow } from './scope.js';
import type { Tables } from './tables.js';

/** The services that have such a problem share this many runs, though each has at least the fewest. */
const [MOST_RUNS, FEWEST_RUNS] = [50_000, 2000];

type Run = [run: number, profile: number, started: number, at: number, hash: number, ended: number];

/** A sender's clock may be far ahead. */
const positionOf = ([, , started, at, hash]: Run): Position => [Math.min(started, at), at, hash];

const marksLately = ({ sql }: Tables, { id }: ProblemRow): boolean =>
  sql.value(
    `SELECT count(*) = ${MIN_HITS} AND max(marks) FROM (SELECT marks FROM showings WHERE problem = ? ORDER BY at DESC LIMIT ${MIN_HITS})`,
    id,
  ) === 1;

function rateOf(tables: Tables, { id, fingerprint }: ProblemRow, runs: readonly Run[]): Rate | undefined {
  const check = keyOf({ name: fingerprint.finding, rule: fingerprint.rule });
  const own = runs.filter(([, profile]) => tables.profiles.get(profile).checks.judged?.includes(check));
  if (own.length < MIN_HITS) return undefined;
  const occurrences = tables.sql
    .all<[run: number, wait: number, facet: number]>(
      ...clause`SELECT run, at / 1000.0 - started, facet FROM showings
      WHERE problem = ${id} AND at >= ${1000 * positionOf(own[0]!)[0] - 1}`,
    )
    .filter(([, , facet]) => !tables.facets.get(facet).cause);
  const hits = new Set(occurrences.map(([run]) => run));
  const places = own.flatMap(([run], place) => (hits.has(run) ? place : []));
  if (places.length < MIN_HITS) return undefined;
  const judged = own.map(positionOf);
  const latest = runs.reduce((most, [, , , at, , ended]) => Math.max(most, Math.min(ended, at)), 0);
  const waits = Float64Array.from(occurrences, ([, wait]) => wait).sort();
  const mature = placeOf(judged, [latest - quantile(waits, 0.9), Number.POSITIVE_INFINITY, 0]);
  return { places, runs: judged.length, judged, mature };
}

/** A run that an earlier release judged without a finding is no part of that finding's past. */
export function* ratesOf(tables: Tables, rows: readonly ProblemRow[]): Generator<[ProblemRow, Rate]> {
  const marking = rows.filter((row) => marksLately(tables, row));
  const deployments = groupBy(marking, ({ fingerprint }) => deploymentKey(fingerprint));
  const profiles = groupBy(marking.length > 0 ? profilesIn(tables) : [], deploymentKey);
  for (const [deployment, own] of deployments) {
    const where = oneOf('profile', idsOf(profiles.get(deployment)!));
    // Until its turn ends, what a run shows may yet count under an outage.
    const runs = tables.sql
      .all<Run>(
        ...clause`SELECT run, profile, started, at, hash, ended FROM runs INDEXED BY runs_profile WHERE ${where} AND NOT working
        ORDER BY started DESC LIMIT CAST(${Math.max(FEWEST_RUNS, MOST_RUNS / deployments.size)} AS INTEGER)`,
      )
      .sort((a, b) => Math.min(a[2], a[3]) - Math.min(b[2], b[3]) || a[3] - b[3] || a[4] - b[4]);
    for (const row of own) {
      const rate = rateOf(tables, row, runs);
      if (rate) yield [row, rate];
    }
  }
}
