import { DAY } from '../archive/archive.js';
import { deploymentKey } from '../archive/registry-releases.js';
import { type ProblemFingerprint, problemKey, TRIAGE } from '../archive/triage.js';
import { CheckCounts } from '../insights/coverage/checks.js';
import { SUSPECT } from '../insights/problems/run-problems.js';
import type { Problem, ProblemDays, ProblemList } from '../insights/problems/schema.js';
import { type Filter, isWithin } from '../insights/runs/filter.js';
import { groupBy } from '../ml/collections.js';
import { sum } from '../ml/data.js';
import { timeOf } from '../otlp/transcript-keys.js';
import { UNUSUAL } from '../risk/causes.js';
import { DETECTORS } from '../signals/detect.js';
import { allOf, clause, oneOf } from './clause.js';
import { EXPIRED_RUNS } from './history.js';
import { latestIn } from './latest.js';
import {
  type FacetTotals,
  type Hashed,
  idsOf,
  type ProblemRow,
  problemRows,
  runsIn,
  Scope,
  type Totals,
} from './scope.js';
import type { Tables } from './tables.js';
import { trendsIn } from './trends.js';

/** Tools' names come from spans, so the list is capped. */
const MAX_PROBLEMS = 1000;
const MOST_RELATED = 10;

const KINDS = [
  ...DETECTORS,
  {
    name: UNUSUAL,
    title: "Unlike this agent's usual runs",
    advice:
      'A score raised these alarms, and no finding did. Read a few of the runs at the step of the alarm. If they are fine, mute this problem or label them as good.',
  },
];

/** It has come back if a run showed it after it was resolved, however late that run's spans arrived. */
function statusOf(tables: Tables, { key, history }: ProblemRow): Pick<Problem, 'status' | 'mutedUntil' | 'resolvedAt'> {
  const { mutedUntil = 0, resolvedAt } = tables.record(TRIAGE, key) ?? {};
  if (Date.now() < mutedUntil) return { status: 'muted', mutedUntil: new Date(mutedUntil).toJSON() };
  if (resolvedAt === undefined) return { status: 'open' };
  return { status: history.shown > resolvedAt ? 'returned' : 'resolved', resolvedAt: new Date(resolvedAt).toJSON() };
}

function tally(own: readonly FacetTotals[]) {
  const total = (name: keyof Totals<'showings'>): number => sum(own.map((each) => each[name]));
  const [raised, labelled] = [total('raised'), total('labelled')];
  const raisedAt = own.reduce((latest, each) => Math.max(latest, each.raised_at), 0);
  return {
    ...{ runs: total('runs'), alarmed: total('alarmed'), raised, labelled },
    ...{ right: total('marked_right'), wrong: total('marked_wrong') },
    failed: labelled > 0 ? total('failed') : undefined,
    tokensAfter: total('metered') > 0 ? total('tokens') : undefined,
    secondsLost: total('millis') / 1000 || undefined,
    lastRaised: raised > 0 ? new Date(raisedAt).toJSON() : undefined,
  };
}

type Ranked = ProblemFingerprint & ReturnType<typeof tally>;

const worstFirst = (a: Ranked, b: Ranked): number =>
  Number(a.runs === 0) - Number(b.runs === 0) ||
  Number(a.finding === SUSPECT) - Number(b.finding === SUSPECT) ||
  b.runs - a.runs ||
  (b.failed ?? 0) - (a.failed ?? 0) ||
  (b.tokensAfter ?? 0) - (a.tokensAfter ?? 0) ||
  (`${a.service} ${a.finding} ${a.rule} ${a.tool}` < `${b.service} ${b.finding} ${b.rule} ${b.tool}` ? -1 : 1);

const withExpiredRuns = ({ sql }: Tables): string[] =>
  sql.column("SELECT DISTINCT substr(key, instr(key, ' ') + 1) FROM state WHERE kind = ?", EXPIRED_RUNS.name);

/** The problems under one filter. A finding that is asked for by name has all its runs, whatever they count under. */
export class Problems {
  readonly rows: Map<number, ProblemRow>;
  private readonly scope: Scope;
  private readonly runs;
  private readonly deployments;
  private readonly byProblem: Map<number, FacetTotals[]>;
  private readonly byCause: Map<number | undefined, FacetTotals[]>;

  constructor(
    private readonly tables: Tables,
    private readonly filter: Hashed<Filter>,
  ) {
    this.scope = new Scope(tables, filter);
    this.rows = new Map(problemRows(tables).map((row) => [row.id, row]));
    this.runs = this.scope.profiles();
    this.deployments = groupBy(this.runs, deploymentKey);
    const facets = this.scope.facets();
    this.byProblem = groupBy(facets, ({ problem }) => problem);
    this.byCause = groupBy(facets, ({ cause }) => cause);
  }

  list(): ProblemList {
    const { tables, scope, runs, filter } = this;
    const expired = new Set(scope.narrowed ? [] : withExpiredRuns(tables));
    const all = [...this.rows.values()].filter(
      ({ fingerprint }) =>
        isWithin(filter, fingerprint) && fingerprint.finding === (filter.finding ?? fingerprint.finding),
    );
    const listed = this.ranked(all.filter((row) => this.countedOf(row).length > 0 || expired.has(row.key)));
    const trendOf = trendsIn(scope);
    const checks = new CheckCounts();
    for (const { service, checks: own, cut_at, runs: count } of runs) checks.count(service, own, cut_at, count);
    return {
      problems: listed.slice(0, MAX_PROBLEMS).map((row) => ({
        ...this.describe(row),
        ...trendOf(deploymentKey(row.fingerprint), this.facetsOf(row)),
      })),
      checks: checks.list().filter(({ finding }) => finding === (filter.finding ?? finding)),
      omitted: listed.length > MAX_PROBLEMS ? listed.length - MAX_PROBLEMS : undefined,
      runs: runsIn(runs),
      runsWithProblems: this.runsWith(listed),
      runsWithoutSummary: runsIn(runs.filter(({ bare }) => bare)) || undefined,
    };
  }

  ranked(rows: readonly ProblemRow[]): ProblemRow[] {
    return rows
      .map((row) => ({ row, ...row.fingerprint, ...tally(this.countedOf(row)) }))
      .sort(worstFirst)
      .map(({ row }) => row);
  }

  /** All but its trend. */
  describe(row: ProblemRow): Problem {
    const { fingerprint, history } = row;
    const { title, advice } = KINDS.find(({ name }) => name === fingerprint.finding) ?? {};
    const counts = tally(this.countedOf(row));
    const folded = runsIn(this.byProblem.get(row.id)?.filter(({ cause }) => cause !== undefined));
    const share = counts.runs / Math.max(1, counts.runs, runsIn(this.deployments.get(deploymentKey(fingerprint))));
    return {
      ...{ ...fingerprint, title, advice, ...counts, share, folded: folded || undefined, related: this.relatedTo(row) },
      ...{ firstSeen: timeOf(history.first.at), firstRelease: history.first.release },
      ...statusOf(this.tables, row),
      ...latestIn(this.scope, row, this.facetsOf(row)),
    };
  }

  private countedOf({ id }: ProblemRow): FacetTotals[] {
    return (this.byProblem.get(id) ?? []).filter(
      ({ cause }) => cause === undefined || this.filter.finding !== undefined,
    );
  }

  private facetsOf(row: ProblemRow): number[] {
    return idsOf(this.countedOf(row));
  }

  private relatedTo({ id }: ProblemRow): Problem['related'] {
    const followers = this.byCause
      .get(id)
      ?.map(({ problem, runs }) => ({ ...this.rows.get(problem)!.fingerprint, runs }));
    if (!followers) return undefined;
    return [...groupBy(followers, ({ finding, tool }) => `${finding}\0${tool}`)]
      .sort(([a, some], [b, others]) => runsIn(others) - runsIn(some) || (a < b ? -1 : 1))
      .slice(0, MOST_RELATED)
      .map(([, same]) => ({ finding: same[0]!.finding, tool: same[0]!.tool, runs: runsIn(same) }));
  }

  private runsWith(listed: readonly ProblemRow[]): number {
    const { finding, release } = this.filter;
    if (finding === undefined)
      return runsIn(
        this.runs.filter(({ showing }) => (release === undefined ? showing.length > 0 : showing.includes(release))),
      );
    const facets = listed.flatMap((row) => this.facetsOf(row));
    const where = allOf(oneOf('problem', idsOf(listed)), oneOf('facet', facets), this.scope.on('showings'));
    return this.tables.sql.value(...clause`SELECT count(DISTINCT run) FROM showings WHERE ${where}`)!;
  }
}

/** How many runs a problem has had on each day, those that have expired included. */
export function daysOf({ sql, facets }: Tables, fingerprint: ProblemFingerprint): ProblemDays {
  const key = problemKey(fingerprint);
  const id = sql.value('SELECT id FROM problems WHERE key = ?', key);
  const kept = sql
    .all<[day: number, runs: number, facet: number]>(
      'SELECT bucket, runs, facet FROM showings_counts WHERE width = ?',
      DAY,
    )
    .filter(([, , facet]) => facets.get(facet).problem === id && facets.get(facet).cause === undefined);
  const expired = sql.all<[day: number, runs: number]>(
    "SELECT CAST(key AS INTEGER), CAST(value AS INTEGER) FROM state WHERE kind = ? AND substr(key, instr(key, ' ') + 1) = ?",
    EXPIRED_RUNS.name,
    key,
  );
  const days = [...groupBy([...kept, ...expired], ([day]) => day)].sort(([a], [b]) => a - b);
  return {
    days: days.map(([day, rows]) => ({
      day: new Date(day).toJSON()?.split('T')[0] ?? '',
      runs: sum(rows.map(([, runs]) => runs)),
    })),
  };
}
