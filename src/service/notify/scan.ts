// The database's part of a scan for problems to notify of. It runs on that thread.
import { TRIAGE } from '../../archive/triage.js';
import { isMuted } from '../../config/agents.js';
import type { Config } from '../../config/schema.js';
import { alarmsIn } from '../../database/alarming.js';
import { Problems } from '../../database/problems.js';
import { ratesOf } from '../../database/rates.js';
import { type ProblemRow, problemRows } from '../../database/scope.js';
import type { Tables } from '../../database/tables.js';
import type { Problem } from '../../insights/problems/schema.js';
import { problemNoticeKey } from './notice.js';
import { type RateState, watchRate } from './rises.js';

export interface ScanRequest {
  config: Config;
  now: number;
  /** A problem that has been notified, and has not shown since then, is quiet. */
  since: number;
  rises: ReadonlyMap<string, RateState>;
  /** When each problem that is going on was notified, by its notice's key. */
  notified: ReadonlyMap<string, number>;
}

export interface ScanResult {
  /** Those that have alarmed since that time or have a rise, worst first. Their `lastRaised` is only of settled alarms. */
  problems: Problem[];
  rises: Map<string, RateState>;
  /** Some news waits for a turn to end. */
  waits: boolean;
}

function watchRates(tables: Tables, rows: readonly ProblemRow[], { config, now, since, rises }: ScanRequest) {
  const next = new Map<string, RateState>();
  for (const [{ key, fingerprint, history }, rate] of ratesOf(tables, rows)) {
    const { mutedUntil = 0, resolvedAt = 0 } = tables.record(TRIAGE, key) ?? {};
    const silenced =
      now < mutedUntil ||
      resolvedAt >= Math.min(history.shown, rises.get(key)?.rise?.at ?? now) ||
      isMuted(config, fingerprint, now) ||
      rate.judged[rate.places.at(-1)!]![1] < (rises.get(key)?.rise ? since : now - 1000 * config.notify.quiet_seconds);
    const watched = watchRate(rises.get(key), rate, silenced, now);
    if (watched) next.set(key, watched);
  }
  return next;
}

export function scan(tables: Tables, request: ScanRequest): ScanResult {
  const { now, since } = request;
  const all = problemRows(tables);
  const recent = all.filter(({ history }) => history.seen > since);
  const watched = all.filter(({ history, key }) => history.seen > since || request.rises.has(key));
  const rises = watchRates(tables, watched, request);
  const alarmOf = alarmsIn(tables, all, now);
  const alarms = new Map(recent.map((row) => [row.id, alarmOf(row)]));
  const notifiedAt = (row: ProblemRow): number =>
    request.rises.has(row.key) ? 0 : (request.notified.get(problemNoticeKey(row.fingerprint)) ?? 0);
  const current = recent.filter(
    (row) => Math.max(alarms.get(row.id)!.raisedAt ?? 0, notifiedAt(row)) > since || rises.get(row.key)?.rise,
  );
  const listing = current.length > 0 ? new Problems(tables, {}) : undefined;
  const problems = listing?.ranked(current).map((row) => {
    const problem = listing.describe(row);
    // Its runs may be on their way to a conversation, or have had their alarms put down to a rule since. That ends nothing.
    const stands = !problem.folded && !(Date.parse(problem.resolvedAt ?? '') > notifiedAt(row));
    const raisedAt = alarms.get(row.id)!.raisedAt ?? (stands ? notifiedAt(row) : 0);
    return { ...problem, lastRaised: raisedAt ? new Date(raisedAt).toJSON() : undefined };
  });
  return { problems: problems ?? [], rises, waits: [...alarms.values()].some(({ waits }) => waits) };
}
