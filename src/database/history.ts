// A problem's own past, which outlives its runs.
import type { Kind } from '../archive/state.js';
import { arrivalOf, latestOf, type Occurrence } from '../insights/problems/run-problems.js';
import type { Tables } from './tables.js';

export interface History {
  /** By the runs' own times, in microseconds. Only an earlier run than any so far changes the first. */
  first: { at: number; seen: number; release?: string | undefined };
  last: { at: number; reason: string };
  /** In milliseconds: when a run last showed it by its own clock, and when such a step last arrived. */
  shown: number;
  seen: number;
  /** The same for its alarms, among the runs that have been deleted or have expired. */
  raised?: { shown: number; seen: number } | undefined;
}

/** By the problem's key. */
export const HISTORY: Kind<History> = { name: 'history' };
/** How many of a problem's runs of one day have expired. The key is the problem's, after the day's start and a space. */
export const EXPIRED_RUNS: Kind<number> = { name: 'day' };
/** Runs that last arrived at or before this time have expired. */
export const EXPIRY: Kind<number> = { name: 'expiry' };

export function historyOf(occurrence: Occurrence): History {
  const { at, release, reason } = occurrence.found;
  const { seen, shown } = latestOf(occurrence);
  return {
    first: { at, seen: arrivalOf(occurrence), release },
    last: { at, reason },
    shown: occurrence.folded ? 0 : shown,
    seen,
  };
}

/** The order in which histories are joined does not matter, so every worker comes to the same. */
export function joinHistories(a: History, b: History): History {
  const latest = (time: 'shown' | 'seen'): number => Math.max(a.raised?.[time] ?? 0, b.raised?.[time] ?? 0);
  return {
    first: (b.first.at - a.first.at || b.first.seen - a.first.seen) < 0 ? b.first : a.first,
    last: b.last.at > a.last.at ? b.last : a.last,
    shown: Math.max(a.shown, b.shown),
    seen: Math.max(a.seen, b.seen),
    raised: (a.raised ?? b.raised) && { shown: latest('shown'), seen: latest('seen') },
  };
}

/** Adds to a problem's history, and gives its number. */
export function noteProblem({ sql }: Tables, key: string, history: History): number {
  const known = sql.get<[number, string]>('SELECT id, history FROM problems WHERE key = ?', key);
  if (!known) return sql.run('INSERT INTO problems (key, history) VALUES (?, ?)', key, JSON.stringify(history));
  const text = JSON.stringify(joinHistories(JSON.parse(known[1]), history));
  if (text !== known[1]) sql.run('UPDATE problems SET history = ? WHERE id = ?', text, known[0]);
  return known[0];
}
