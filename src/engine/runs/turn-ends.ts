import type { TurnEnd } from '../../signals/finding.js';
import { answersUser } from '../../signals/sameness.js';
import { isCall, type SpanRecord } from '../../steps/record.js';
import { CLOCK_SLACK } from '../../steps/timeline/overlap.js';
import type { Cursor } from '../score/cursor.js';

/** Calls that run in parallel end in any order. */
const endOf = ({ records }: Cursor): number => records.slice(-20).reduce((last, { end }) => Math.max(last, end), 0);

/** What the spans above a run's steps have said of how its latest turn ended. */
export class TurnEnds {
  private above: (Omit<TurnEnd, 'of'> & { trace: string; at: number; top: boolean }) | undefined;

  take(record: SpanRecord): void {
    const { halt, cleanOutput, kind, top, trace, end } = record;
    const { above } = this;
    if (isCall(record)) {
      // A step that is only late changes nothing.
      if (above && end > above.at + CLOCK_SLACK) this.above = undefined;
    } else if (above?.trace === trace) {
      if (!above.halt || above.halt === 'returned') above.halt = halt ?? above.halt;
      above.cleanOutput ??= cleanOutput;
      above.top ||= top;
    } else if ((kind === 'agent' || top || halt) && end > (above?.at ?? 0))
      this.above = { halt, cleanOutput, trace, at: end, top };
  }

  /** Whether a step begins a turn after one whose top span has come. */
  precedes({ trace, start }: SpanRecord): boolean {
    return Boolean(this.above?.top && this.above.trace !== trace && start >= this.above.at);
  }

  /**
   * What an end means for each of a run's agents. The one that worked last owes the user an answer, and the others only
   * ended their part. All may go on, where the run has done so beyond the `trace` that ended, or was `cutShort` before a reply.
   */
  for(cursors: readonly Cursor[], of: TurnEnd['of'], given: { trace?: string; cutShort?: boolean } = {}): TurnEnd[] {
    const times = cursors.length > 1 ? cursors.map(endOf) : [0];
    const last = times.lastIndexOf(Math.max(...times));
    const step = cursors[last]?.seekEnd().at(-1);
    const trace = cursors[last]?.records.at(-1)?.trace;
    const over = step && trace === (given.trace ?? trace) && (!given.cutShort || answersUser(step));
    const { halt, cleanOutput, at } = (this.above?.trace === trace && this.above) || {};
    if (!over || of === 'agent') return cursors.map(() => ({ of: 'agent' }));
    return cursors.map((_, i) => (i === last ? { of, halt, cleanOutput, at } : { of: 'part' }));
  }
}
