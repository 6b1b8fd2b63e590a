// A filter, as conditions in SQL and as sums over the rows that pass it.
import { DAY } from '../archive/archive.js';
import { type ProblemFingerprint, parseProblemKey } from '../archive/triage.js';
import { type Filter, isWithin, type Within } from '../insights/runs/filter.js';
import { OUTCOME_WORDS, wordsOf } from '../insights/runs/search.js';
import { sum } from '../ml/data.js';
import { allOf, type Clause, clause, oneOf } from './clause.js';
import type { History } from './history.js';
import { errorBit, searchable } from './rows.js';
import { COUNTED, type Counted, HOUR, NOT_HEX } from './schema.js';
import { LIST } from './sqlite.js';
import type { Facet, Profile, Tables } from './tables.js';

/** A filter whose `user` has been turned into its hash under each storage key. */
export type Hashed<Query extends Filter> = Omit<Query, 'user'> & Within & { users?: string[] | undefined };

type Column<Table extends Counted> = (typeof COUNTED)[Table]['sums' | 'most'][number];
/** The sums of the rows that have one profile or facet, whose number is `id`. */
export type Totals<Table extends Counted> = Record<'id' | 'bucket' | 'runs' | Column<Table>, number>;

export type ProfileTotals = Totals<'runs'> & Profile;
export type FacetTotals = Totals<'showings'> & Facet;

export const idsOf = (rows: readonly { id: number }[]): number[] => rows.map(({ id }) => id);
export const runsIn = (rows: readonly { runs: number }[] = []): number => sum(rows.map(({ runs }) => runs));

export interface ProblemRow {
  id: number;
  key: string;
  fingerprint: ProblemFingerprint;
  history: History;
}

const LABELLED = { success: 'succeeded', failure: 'failed', none: 'NOT (succeeded OR failed)' };

export const problemRows = ({ sql }: Tables): ProblemRow[] =>
  sql
    .all<[number, string, string]>('SELECT id, key, history FROM problems')
    .map(([id, key, history]) => ({ id, key, fingerprint: parseProblemKey(key), history: JSON.parse(history) }));

function wordClause({ sql }: Tables, word: string): Clause {
  if (OUTCOME_WORDS.has(word)) return [LABELLED[(OUTCOME_WORDS.get(word) ?? 'none') as keyof typeof LABELLED]];
  if (word === 'alarm') return ['alarmed'];
  const text = searchable(word);
  const mayBeHex = !/[^\da-f-]/.test(text);
  const ids = `SELECT run FROM ${mayBeHex ? 'ids WHERE' : `ids INDEXED BY ids_named WHERE ${NOT_HEX} AND`} instr(id, ?)`;
  const terms = sql.value<string>('SELECT json_group_array(id) FROM terms WHERE instr(value, ?)', text);
  if (terms === '[]') return [`run IN (${ids})`, text];
  // Each test costs as much again for every run.
  return mayBeHex || sql.value(ids, text)
    ? [`terms IN ${LIST} OR run IN (${ids})`, terms, text]
    : [`terms IN ${LIST}`, terms];
}

export class Scope {
  /** The conditions that no sum is kept for, on the table `runs`. With any, its rows must be read. */
  readonly search: Clause | undefined;
  /** On the times of either table. */
  readonly during: Clause;
  readonly since: number;
  private readonly until: number;

  constructor(
    readonly tables: Tables,
    readonly filter: Hashed<Filter>,
  ) {
    const { hours, from, to, q = '', users, errorClass, label, feedback } = filter;
    this.since = Math.max(from ? Date.parse(from) : -Infinity, hours ? Date.now() - HOUR * hours : -Infinity);
    this.until = to ? Date.parse(to) : Infinity;
    // The plus keeps SQLite from choosing an index that most rows would pass.
    this.during = allOf(
      this.since > -Infinity && ['+ended >= ?', this.since],
      Boolean(to) && ['+started < ?', this.until],
    );
    const clauses = [
      users && clause`run IN (SELECT run FROM users WHERE ${oneOf('user', users)})`,
      errorClass && clause`errors & ${errorBit(errorClass)}`,
      label && ([LABELLED[label]] as Clause),
      feedback && clause`feedback IS ${feedback === 'none' ? null : feedback}`,
      // SQLite tests them in this order, and one with no parameter costs least.
      ...wordsOf(q)
        .map((word) => wordClause(tables, word))
        .sort((a, b) => a.length - b.length),
    ];
    this.search = clauses.some(Boolean) ? allOf(...clauses) : undefined;
  }

  /** Whether it leaves out any run of a service and environment. */
  get narrowed(): boolean {
    return Boolean(this.search) || this.during.length > 1 || this.filter.release !== undefined;
  }

  /** A run is of its latest release, and of each one whose step showed a problem in it. */
  admits(profile: Profile): boolean {
    const { release } = this.filter;
    return (
      isWithin(this.filter, profile) &&
      (release === undefined || profile.release === release || profile.showing.includes(release))
    );
  }

  /** The condition on either table, but for its profiles or facets. */
  on(table: Counted): Clause {
    const { search, during } = this;
    return allOf(during, search && table !== 'runs' ? clause`run IN (SELECT run FROM runs WHERE ${search})` : search);
  }

  /** The profiles of the runs that pass, with their sums. */
  profiles(): ProfileTotals[] {
    return this.totals('runs')
      .map((totals) => ({ ...totals, ...this.tables.profiles.get(totals.id) }))
      .filter((profile) => this.admits(profile));
  }

  /** The same for the facets of their problems, whatever the service. */
  facets(): FacetTotals[] {
    return this.totals('showings')
      .map((totals) => ({ ...totals, ...this.tables.facets.get(totals.id) }))
      .filter(({ release }) => release === (this.filter.release ?? release));
  }

  /** Sums for each profile or facet, whatever its service and release. With a `step`, also for each hour or day. */
  totals<Table extends Counted>(table: Table, step?: number): Totals<Table>[] {
    const { by, sums, most } = COUNTED[table];
    // Only the number of runs is wanted for each hour or day.
    const columns: readonly string[] = step ? [] : [...sums, ...most];
    const parts = this.parts(table, columns, this.search ? [] : step === HOUR ? [HOUR] : [DAY, HOUR]);
    const summed = columns.map((each) => `${(most as readonly string[]).includes(each) ? 'max' : 'sum'}(${each})`);
    const bucket = step ? `CAST(bucket / ${step} AS INTEGER)` : 'NULL';
    const rows = this.tables.sql.all<number[]>(
      `SELECT ${[by, bucket, 'sum(runs)', ...summed]} FROM (${parts.map(([sql]) => sql).join(' UNION ALL ')})
      GROUP BY ${step ? '1, 2' : '1'}`,
      ...parts.flatMap(([, ...values]) => values),
    );
    const names = ['id', 'bucket', 'runs', ...columns];
    return rows.map((row) => Object.fromEntries(names.map((name, i) => [name, row[i]])) as Totals<Table>);
  }

  /** Whole days and hours come from the sums that are kept, and only what is left at either end from the rows. */
  private parts(table: Counted, columns: readonly string[], widths: readonly number[]): Clause[] {
    const { by } = COUNTED[table];
    const [sql, ...values] = this.on(table);
    const rows = `SELECT ${[`+${by} AS ${by}`, 'ended AS bucket', '1 AS runs', ...columns]} FROM ${table} WHERE ${sql}`;
    if (widths.length === 0) return [[rows, ...values]];
    const kept = `SELECT ${[by, 'bucket', 'runs', ...columns]} FROM ${table}_counts WHERE width = ? AND bucket >= ? AND bucket < ?`;
    const within = (from: number, to: number, [width, ...finer]: readonly number[]): Clause[] => {
      if (!width) return from < to ? [[`${rows} AND ended >= ? AND ended < ?`, ...values, from, to]] : [];
      const [low, high] = [Math.ceil(from / width) * width, Math.floor(to / width) * width];
      if (low >= high) return within(from, to, finer);
      return [...within(from, low, finer), [kept, width, low, high], ...within(high, to, finer)];
    };
    const { since, until } = this;
    // A run that began before the end of the range may have ended after it.
    const late: Clause[] = until < Infinity ? [[`${rows} AND ended >= ?`, ...values, until]] : [];
    return [...within(since, until, widths), ...late];
  }
}
