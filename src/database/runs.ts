// Finds runs: by a search, by an id, as the latest of a service, and as a sample to label.
import { DAY } from '../archive/archive.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { labelId } from '../files/labels.js';
import { isWithin, type Within } from '../insights/runs/filter.js';
import { type RunSearch, rowOf, type Search, type ServiceList } from '../insights/runs/views.js';
import { groupBy } from '../ml/collections.js';
import { sum } from '../ml/data.js';
import { allOf, anyOf, type Clause, clause, oneOf } from './clause.js';
import { verdictsOn } from './rows.js';
import { type Hashed, idsOf, type ProfileTotals, problemRows, runsIn, Scope } from './scope.js';
import type { Profile, Tables } from './tables.js';
import { runsWithId } from './write.js';

const MOST_LISTED = 200;
/** A search with no more hits than this has them all after one pass over the runs. */
const FEW = 2000;

/** The profiles that have runs, with their sums. */
export const profilesIn = (tables: Tables, test: (profile: Profile) => boolean = () => true): ProfileTotals[] =>
  new Scope(tables, {}).profiles().filter(test);

interface Hits {
  table: string;
  where: Clause;
  total: number;
}

function withFinding(scope: Scope, search: Hashed<Search>): Hits {
  const { tables } = scope;
  const { match, release } = search;
  const problems = problemRows(tables).filter(
    ({ fingerprint: own }) =>
      own.finding === search.finding &&
      isWithin(search, own) &&
      (['environment', 'agent', 'rule', 'tool'] as const).every(
        (key) => own[key] === (search[key] || (match ? undefined : own[key])),
      ),
  );
  const wanted = new Set(idsOf(problems));
  const facets = tables.sql.column('SELECT DISTINCT facet FROM showings_counts WHERE width = ?', DAY).filter((id) => {
    const facet = tables.facets.get(id);
    return (
      wanted.has(facet.problem) && facet.release === (release ?? facet.release) && !(facet.cause && match === 'problem')
    );
  });
  const where = allOf(oneOf('problem', [...wanted]), oneOf('facet', facets), scope.on('showings'));
  const counted = wanted.size > 1 ? clause`DISTINCT run` : clause`*`;
  const total = tables.sql.value(...clause`SELECT count(${counted}) FROM showings WHERE ${where}`)!;
  return { table: 'showings', where, total };
}

function withoutFinding(scope: Scope): Hits {
  const { tables } = scope;
  const all = profilesIn(tables);
  const profiles = idsOf(all.filter((profile) => scope.admits(profile)));
  if (!scope.search) {
    const where = allOf(oneOf('profile', profiles), scope.on('runs'));
    return { table: 'runs INDEXED BY runs_profile', where, total: runsIn(scope.profiles()) };
  }
  const where = allOf(scope.on('runs'), profiles.length < all.length && oneOf('+profile', profiles));
  const passing = clause`FROM runs NOT INDEXED WHERE ${where}`;
  const first = tables.sql.column(...clause`SELECT run ${passing} ORDER BY run LIMIT CAST(${FEW} AS INTEGER)`);
  if (first.length < FEW) return { table: 'runs', where: oneOf('run', first), total: first.length };
  const more = tables.sql.value(...clause`SELECT count(*) ${passing} AND run > ${first.at(-1)}`)!;
  return { table: 'runs INDEXED BY runs_started', where, total: FEW + more };
}

/** A cursor is a place among the runs, and so means the same to every worker, however many runs have come since. */
export function searchRuns(tables: Tables, search: Hashed<Search>): RunSearch {
  const scope = new Scope(tables, search);
  const { table, where, total } = search.finding === undefined ? withoutFinding(scope) : withFinding(scope, search);
  const after = search.cursor?.split('_').map(Number);
  const columns: Clause = [`${table === 'showings' ? 'DISTINCT' : ''} run, started, hash FROM ${table}`];
  const rows = tables.sql.all<[run: number, started: number, hash: number]>(
    ...clause`SELECT ${columns} WHERE ${allOf(where, after && ['(started, hash) < (?, ?)', ...after])}
    ORDER BY started DESC, hash DESC LIMIT CAST(${Math.min(total, search.limit + 1)} AS INTEGER)`,
  );
  const page = rows.slice(0, search.limit);
  const runs = page.map(([run]) => tables.summaryOf(run)).map((run) => rowOf(run, verdictsOn(tables, run)));
  return { runs, total, next: rows.length > page.length ? page.at(-1)!.slice(1).join('_') : undefined };
}

/** The runs with this id, or else those with a trace of this id. The latest comes first, but a link that names a service and no environment means a run that has none. */
export function findRuns(tables: Tables, id: string, within: Within = {}): RunSummary[] {
  const all = runsWithId(tables, labelId(id))
    .map((run) => tables.summaryOf(run))
    .filter((run) => isWithin(within, run));
  const named = all.filter((run) => run.id === id);
  const rank = ({ environment }: RunSummary): number => Number(Boolean(within.service && environment));
  return (named.length > 0 ? named : all).sort((a, b) => rank(a) - rank(b) || b.start - a.start);
}

export function latestRuns(tables: Tables, test: (profile: Profile) => boolean, count: number): RunSummary[] {
  const where = oneOf('profile', idsOf(profilesIn(tables, test)));
  return tables.summaries(
    clause`SELECT run FROM runs INDEXED BY runs_profile WHERE ${where} ORDER BY started DESC LIMIT CAST(${count} AS INTEGER)`,
  );
}

/** The open traces whose top span has not come. One that has been idle for long has closed, whatever was stored last. */
export const awaitedRuns = (tables: Tables, idleMs: number): RunSummary[] =>
  tables.summaries(
    clause`SELECT run FROM runs INDEXED BY runs_awaited WHERE awaited AND at >= (SELECT max(at) FROM runs) - ${idleMs}`,
  );

/** The services that have runs, busiest first, each with its latest releases. */
export function listServices(tables: Tables, within: Within): ServiceList['services'] {
  return [...groupBy(new Scope(tables, within).profiles(), ({ service }) => service)]
    .map(([service, own]) => {
      const releases = own.sort((a, b) => b.started - a.started).flatMap(({ release }) => release ?? []);
      return { service, runs: runsIn(own), releases: [...new Set(releases)].slice(0, MOST_LISTED) };
    })
    .sort((a, b) => b.runs - a.runs)
    .slice(0, MOST_LISTED);
}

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
