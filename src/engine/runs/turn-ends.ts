import type { TurnEnd } from '../../signals/finding.js';
import { answersUser } from '../../signals/sameness.js';
import type { Cursor } from '../score/cursor.js';

/** Calls that run in parallel end in any order. */
const endOf = ({ records }: Cursor): number => records.slice(-20).reduce((last, { end }) => Math.max(last, end), 0);

/**
 * What an end means for each of a run's agents. The one that worked last owes the user an answer, and the others only
 * ended their part. So did all, where the run was `cutShort` before a reply.
 */
export function endsFor(cursors: readonly Cursor[], end: TurnEnd, cutShort = false): TurnEnd[] {
  const times = cursors.map(endOf);
  const last = times.lastIndexOf(Math.max(...times));
  const over = !cutShort || cursors[last]?.seekEnd().slice(-1).some(answersUser);
  return cursors.map((_, i) => (i === last && over ? end : { of: 'agent' }));
}
