import type { TurnEnd } from '../../signals/finding.js';
import type { Cursor } from '../score/cursor.js';

const endOf = ({ records }: Cursor): number => records.slice(-20).reduce((last, { end }) => Math.max(last, end), 0);

/** What an end means for each of a run's agents. The one that worked last owes the user an answer, and the others only ended their part. */
export function endsFor(cursors: readonly Cursor[], end: TurnEnd): TurnEnd[] {
  const times = cursors.map(endOf);
  const last = times.lastIndexOf(Math.max(...times));
  return cursors.map((_, i) => (i === last ? end : { of: 'agent' }));
}
