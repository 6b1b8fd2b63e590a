import type { TurnEnd } from '../../signals/finding.js';
import { answersUser } from '../../signals/sameness.js';
import { CLOCK_SLACK } from '../../steps/overlap.js';
import { isCall, type SpanRecord } from '../../steps/record.js';
import type { Cursor } from '../score/cursor.js';

export type Above = Omit<TurnEnd, 'of'>;

/** What the spans above a run's steps have said since the last of those, once this record has come. */
export function aboveAfter(above: Above | undefined, record: SpanRecord): Above | undefined {
  const { halt, cleanOutput, kind, top, end } = record;
  // A step that is only late changes nothing.
  if (isCall(record)) return above?.at !== undefined && end <= above.at + CLOCK_SLACK ? above : undefined;
  if (kind === 'wrapper' && !top && !halt) return above;
  return {
    halt: above?.halt && above.halt !== 'returned' ? above.halt : (halt ?? above?.halt),
    cleanOutput: above?.cleanOutput ?? cleanOutput,
    at: above?.at ?? end,
  };
}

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
