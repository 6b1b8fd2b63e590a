import { sum } from '../ml/data.js';
import { profilesIn } from './runs.js';
import { allOf, anyOf, type Clause, oneOf } from './scope.js';
import type { Tables } from './tables.js';

/** Which of a service's runs a rebuild would learn from. Times are in milliseconds. */
export interface Usable {
  service: string;
  /** The profiles whose release is not held back, each with the time before which its runs no longer count. */
  profiles: [id: number, since: number][];
  excluded: [from: number, to: number][];
}

/** The runs of usable profiles that are left out for their times, as one condition for each reason. */
const untimely = ({ profiles, excluded }: Usable): Clause[] => [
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
  const among = oneOf(
    'profile',
    own.map(({ id }) => id),
  );
  const [anyReason, ...times] = anyOf(...untimely(usable));
  const [left, ...given] = allOf(among, [anyReason, ...times]);
  const lost = tables.sql.get<number[]>(
    `SELECT total(unlabelled), total(succeeded), total(failed), count(*) FROM runs WHERE ${left}`,
    ...given,
  )!;
  const [unlabelled, successes, failures, kept] = (['unlabelled', 'succeeded', 'failed', 'runs'] as const).map(
    (name, i) => sum(own.map((each) => each[name])) - lost[i]!,
  ) as [number, number, number, number];
  const [sql, ...values] = allOf(among, [`NOT (${anyReason})`, ...times]);
  const runs = tables.sql
    .column(
      `SELECT run FROM runs INDEXED BY runs_hash WHERE ${sql} AND unlabelled ORDER BY hash LIMIT CAST(? AS INTEGER)`,
      ...values,
      count,
    )
    .map((run) => tables.summaryOf(run).id);
  return { runs, unlabelled, successes, failures, leftOut: sum(all.map((each) => each.runs)) - kept };
}
