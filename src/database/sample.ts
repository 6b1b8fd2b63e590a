import { sum } from '../ml/data.js';
import { allOf, anyOf, type Clause, clause, oneOf } from './clause.js';
import { profilesIn } from './runs.js';
import { idsOf, runsIn } from './scope.js';
import type { Tables } from './tables.js';

/** Which of a service's runs a rebuild would learn from. Times are in milliseconds. */
export interface Usable {
  service: string;
  /** The profiles whose release is not held back, each with the time before which its runs no longer count. */
  profiles: [id: number, since: number][];
  excluded: [from: number, to: number][];
}

/** The runs of usable profiles that are left out for their times, as one condition for each reason. */
const exclusionsOf = ({ profiles, excluded }: Usable): Clause[] => [
  ...excluded.map(([from, to]): Clause => ['started BETWEEN ? AND ? OR at BETWEEN ? AND ?', from, to, from, to]),
  ...[...new Set(profiles.map(([, since]) => since))].filter(Boolean).map((since) => {
    const own = profiles.flatMap(([id, each]) => (each === since ? id : []));
    return allOf(oneOf('+profile', own), ['at < ?', since]);
  }),
];

/**
 * Unlabelled runs, in an order that looks random and stays the same, and the labels so far. Nothing that a
 * run shows has a say in it, or the labels would not be a fair sample.
 */
export function sampleRuns(tables: Tables, usable: Usable, count: number) {
  const all = profilesIn(tables, ({ service }) => service === usable.service);
  const ids = new Set(usable.profiles.map(([id]) => id));
  const own = all.filter(({ id }) => ids.has(id));
  const [among, excluded] = [oneOf('profile', idsOf(own)), anyOf(...exclusionsOf(usable))];
  const lost = tables.sql.get<number[]>(
    ...clause`SELECT total(unlabelled), total(succeeded), total(failed), count(*) FROM runs WHERE ${allOf(among, excluded)}`,
  )!;
  const [unlabelled, successes, failures, kept] = (['unlabelled', 'succeeded', 'failed', 'runs'] as const).map(
    (name, i) => sum(own.map((each) => each[name])) - lost[i]!,
  ) as [number, number, number, number];
  const sample = tables.summaries(
    clause`SELECT run FROM runs INDEXED BY runs_hash WHERE ${among} AND NOT (${excluded}) AND unlabelled
    ORDER BY hash LIMIT CAST(${count} AS INTEGER)`,
  );
  return { runs: sample.map(({ id }) => id), unlabelled, successes, failures, leftOut: runsIn(all) - kept };
}
