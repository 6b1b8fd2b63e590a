// What must be written to the state before runs go, so that their problems lose nothing.
import { DAY } from '../archive/archive.js';
import { setting, type Update } from '../archive/state.js';
import { FEEDBACK } from '../archive/triage.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { labelId } from '../files/labels.js';
import { isWithin, type Within } from '../insights/runs/filter.js';
import { type Clause, clause, oneOf } from './clause.js';
import { EXPIRED_RUNS, EXPIRY, HISTORY, type History, joinHistories } from './history.js';
import { findRuns, profilesIn } from './runs.js';
import { runsIn } from './scope.js';
import type { Tables } from './tables.js';
import { runsWithId } from './write.js';

const EXPIRED_AT_ONCE = 1000;
/** A problem and its daily counts are kept for this long after their runs. */
const HISTORY_MS = 365 * DAY;
/** Tools' names come from spans, so only this many problems outlive their runs. */
const MOST_OUTLIVING = 10_000;

/** The histories of the problems that are new, or have had an earlier run, since they were last written. */
const unsaved = ({ sql }: Tables): Update[] =>
  sql
    .all<[string, string]>(
      `SELECT p.key, history FROM problems p LEFT JOIN state s ON kind = ? AND s.key = p.key
      WHERE s.value ->> '$.first' IS NOT history ->> '$.first'`,
      HISTORY.name,
    )
    .map(([key, history]) => setting(HISTORY, key, JSON.parse(history)));

/** The histories of the problems that some runs show. With their alarms kept, no incident ends just because they went. */
function historiesOf({ sql }: Tables, runs: Clause): Update[] {
  const rows = sql.all<[string, string, number, number]>(
    ...clause`SELECT key, history, max(raised * shown), max(raised_at) FROM showings JOIN problems ON id = problem
    WHERE ${runs} GROUP BY problem`,
  );
  return rows.map(([key, text, shown, seen]) => {
    const history: History = JSON.parse(text);
    const raised = seen > 0 ? { shown, seen } : undefined;
    return setting(HISTORY, key, joinHistories(history, { ...history, raised }));
  });
}

function expiring(tables: Tables, until: number): Update[] {
  const { sql, facets } = tables;
  const runs: Clause = ['run IN (SELECT run FROM runs WHERE at <= ?)', until];
  const days = new Map<string, number>();
  for (const [key, facet, count] of sql.all<[string, number, number]>(
    `SELECT (CAST(ended / ${DAY} AS INTEGER) * ${DAY}) || ' ' || key, facet, count(*)
    FROM showings JOIN problems ON id = problem WHERE ${runs[0]} GROUP BY 1, 2`,
    until,
  ))
    if (!facets.get(facet).cause) days.set(key, (days.get(key) ?? tables.record(EXPIRED_RUNS, key) ?? 0) + count);
  const counts = [...days].map(([key, count]) => setting(EXPIRED_RUNS, key, count));
  return [...historiesOf(tables, runs), ...counts, setting(EXPIRY, '', until)];
}

export interface Retention {
  /** Runs that last arrived at or before this time are too old. */
  before: number;
  /** So that they go in batches, none goes until one is older than that by this many milliseconds. */
  slack: number;
  most: number;
}

/** The next step of keeping to the retention, after the histories that are due. With `more`, ask again once they hold. */
export function upkeep(tables: Tables, { before, slack, most }: Retention) {
  const arrival = (place: number): number | undefined =>
    tables.sql.value('SELECT at FROM runs ORDER BY at LIMIT 1 OFFSET CAST(? AS INTEGER)', place - 1);
  const excess = runsIn(profilesIn(tables)) - most;
  const wanted = Math.max(before, excess > most / 100 ? arrival(excess)! : 0);
  const capped = wanted > before;
  if (!capped && !((arrival(1) ?? before) < before - slack)) return { updates: unsaved(tables), more: false, capped };
  const until = Math.min(wanted, arrival(EXPIRED_AT_ONCE) ?? wanted, Date.now());
  return {
    updates: [...unsaved(tables), ...expiring(tables, until)],
    more: until < Math.min(wanted, Date.now()),
    capped,
  };
}

/** Frees what no row uses, and gives the removal of the records that have outlived their use. It reads every run. */
export function sweep(tables: Tables, before: number): Update[] {
  const { sql } = tables;
  tables.profiles.keep('SELECT profile FROM runs_counts');
  tables.facets.keep('SELECT facet FROM showings_counts');
  tables.terms.keep('SELECT terms FROM runs');
  const feedback = sql
    .column<string>("SELECT key FROM state WHERE kind = ? AND value ->> '$.at' < ?", FEEDBACK.name, before)
    .filter((key) => runsWithId(tables, labelId(JSON.parse(key)[1])).length === 0);
  const forgotten = new Set(
    sql
      .all<[key: string, seen: number]>(
        "SELECT key, history ->> '$.seen' FROM problems p WHERE NOT EXISTS (SELECT 1 FROM showings WHERE problem = p.id) ORDER BY 2 DESC",
      )
      .flatMap(([key, seen], place) => (place >= MOST_OUTLIVING || seen < before - HISTORY_MS ? key : [])),
  );
  const days = sql
    .column<string>('SELECT key FROM state WHERE kind = ?', EXPIRED_RUNS.name)
    .filter((key) => Number.parseInt(key, 10) < before - HISTORY_MS || forgotten.has(key.slice(key.indexOf(' ') + 1)));
  return [
    ...feedback.map((key) => setting(FEEDBACK, key, null)),
    ...days.map((key) => setting(EXPIRED_RUNS, key, null)),
    ...Array.from(forgotten, (key) => setting(HISTORY, key, null)),
  ];
}

export type Selection = Within & ({ id: string } | { users: string[] });

export interface Deletion {
  /** Every part of each run. */
  parts: Pick<RunSummary, 'key' | 'since' | 'service' | 'environment' | 'id' | 'ids'>[];
  /** The ids that other runs have too, whose labels must stay. */
  shared: string[];
  histories: Update[];
}

/** What a deletion takes. */
export function toDelete(tables: Tables, selection: Selection): Deletion {
  const { sql } = tables;
  const all =
    'id' in selection
      ? runsWithId(tables, labelId(selection.id))
      : sql.column(...clause`SELECT DISTINCT run FROM users WHERE ${oneOf('user', selection.users)}`);
  const keys = 'id' in selection ? findRuns(tables, selection.id, selection).map(({ key }) => key) : undefined;
  const runs = all
    .map((run) => ({ run, parts: tables.partsOf(run) }))
    .filter(({ parts: [first] }) => keys?.includes(first!.key) ?? isWithin(selection, first!));
  const deleted = new Set(runs.map(({ run }) => run));
  const parts = runs.flatMap((each) => each.parts);
  return {
    parts: parts.map(({ key, since, service, environment, id, ids }) => ({
      key,
      since,
      service,
      environment,
      id,
      ids,
    })),
    shared: [...new Set(parts.flatMap(({ ids }) => ids))].filter((id) =>
      runsWithId(tables, id).some((run) => !deleted.has(run)),
    ),
    histories: historiesOf(tables, oneOf('run', [...deleted])),
  };
}
