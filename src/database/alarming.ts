// When each problem last raised the alarm. What may yet turn out to be part of an outage must not be notified beside it.
import { problemKey, TRIAGE } from '../archive/triage.js';
import { groupBy } from '../ml/collections.js';
import { OUTAGE } from '../risk/causes.js';
import { type Clause, clause, oneOf } from './clause.js';
import { HOUR } from './schema.js';
import { idsOf, type ProblemRow, Scope } from './scope.js';
import type { Tables } from './tables.js';

/** For this long after its latest run, an outage also stands for the runs that met it and got by. */
const LASTS_MS = HOUR;

const alarmsOf = (problem: number): Clause =>
  clause`FROM showings INDEXED BY showings_alarming WHERE (raised OR muted) AND problem = ${problem}`;

/** Until when each outage lasts, whichever agent met it. One that only marks may never be notified, and so does not count. */
function outagesAmong({ sql }: Tables, rows: readonly ProblemRow[]): Map<string, number> {
  const ends = new Map<string, number>();
  for (const { id, fingerprint } of rows.filter(({ fingerprint }) => fingerprint.finding === OUTAGE)) {
    const key = problemKey({ ...fingerprint, agent: undefined });
    const seen = sql.value(...clause`SELECT max(seen) ${alarmsOf(id)}`);
    if (seen !== undefined) ends.set(key, Math.max(ends.get(key) ?? 0, seen + LASTS_MS));
  }
  return ends;
}

/**
 * Gives when the latest alarm of a problem arrived, among those that runs showed after it was resolved. With `waits`, it
 * has one that is not counted until its turn ends.
 */
export function alarmsIn(tables: Tables, rows: readonly ProblemRow[], now: number) {
  const { sql } = tables;
  const outages = outagesAmong(tables, rows);
  const raising = new Scope(tables, {}).facets().filter(({ raised }) => raised > 0);
  const facets = groupBy(raising, ({ problem }) => problem);
  return ({ id, key, history }: ProblemRow): { raisedAt: number | undefined; waits: boolean } => {
    const resolvedAt = tables.record(TRIAGE, key)?.resolvedAt ?? 0;
    const times = history.raised && history.raised.shown > resolvedAt ? [history.raised.seen] : [];
    let waits = false;
    for (const [outage = '', own] of groupBy(facets.get(id) ?? [], (facet) => facet.outage)) {
      const from = Math.max(resolvedAt, outages.get(outage) ?? 0);
      const latest = (settledBy: number): number | undefined =>
        sql.value(
          ...clause`SELECT seen ${alarmsOf(id)} AND seen >= ${from} AND raised AND shown > ${resolvedAt}
          AND ${oneOf('facet', idsOf(own))} AND waits_until <= ${settledBy} ORDER BY seen DESC LIMIT 1`,
        );
      const seen = latest(now);
      if (seen !== undefined) times.push(seen);
      waits ||= latest(Number.MAX_SAFE_INTEGER) !== seen;
    }
    return { raisedAt: times.length > 0 ? Math.max(...times) : undefined, waits };
  };
}
