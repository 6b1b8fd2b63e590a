// When each problem last raised the alarm. What may yet turn out to be part of an outage must not be told beside it.
import { problemKey, TRIAGE } from '../archive/triage.js';
import { groupBy } from '../ml/collections.js';
import { OUTAGE } from '../risk/causes.js';
import { HOUR } from './schema.js';
import { type ProblemRow, Scope } from './scope.js';
import { LIST } from './sqlite.js';
import type { Tables } from './tables.js';

/** For this long after its latest run, an outage also stands for the runs that met it and got by. */
const LASTS_MS = HOUR;
const ALARMING = 'FROM showings INDEXED BY showings_alarming WHERE (raised OR muted) AND problem = ?';

/** Until when each outage lasts, whichever agent met it. One that only marks may never be told, and so does not count. */
function outagesAmong({ sql }: Tables, rows: readonly ProblemRow[]): Map<string, number> {
  const ends = new Map<string, number>();
  for (const { id, fingerprint } of rows.filter(({ fingerprint }) => fingerprint.finding === OUTAGE)) {
    const [key, seen] = [
      problemKey({ ...fingerprint, agent: undefined }),
      sql.value(`SELECT max(seen) ${ALARMING}`, id),
    ];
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
  const facets = groupBy(
    new Scope(tables, {})
      .totals('showings')
      .flatMap(({ id, raised }) => (raised > 0 ? { id, ...tables.facets.get(id) } : [])),
    ({ problem }) => problem,
  );
  return ({ id, key, history }: ProblemRow): { raisedAt: number | undefined; waits: boolean } => {
    const resolvedAt = tables.record(TRIAGE, key)?.resolvedAt ?? 0;
    const times = history.raised && history.raised.shown > resolvedAt ? [history.raised.seen] : [];
    let waits = false;
    for (const [outage = '', own] of groupBy(facets.get(id) ?? [], (facet) => facet.outage)) {
      const from = Math.max(resolvedAt, outages.get(outage) ?? 0);
      const latest = (settled: boolean): number | undefined =>
        sql.value(
          `SELECT seen ${ALARMING} AND seen >= ? AND raised AND shown > ? AND facet IN ${LIST} AND waits_until <= ?
          ORDER BY seen DESC LIMIT 1`,
          ...[
            id,
            from,
            resolvedAt,
            JSON.stringify(own.map((facet) => facet.id)),
            settled ? now : Number.MAX_SAFE_INTEGER,
          ],
        );
      const seen = latest(true);
      if (seen !== undefined) times.push(seen);
      waits ||= latest(false) !== seen;
    }
    return { raisedAt: times.length > 0 ? Math.max(...times) : undefined, waits };
  };
}
