import { mayShareId } from '../../steps/hashing/identifiers.js';
import type { Action } from '../../steps/record.js';
import {
  editsCode,
  isFlushing,
  isOverwriting,
  isRead,
  isUndoing,
  isWrite,
  isWritingCommand,
} from '../../steps/symbols/effects.js';
import { differ } from '../../steps/timeline/overlap.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { before, type Detection, LONGEST_SEARCH, NO, succeeded } from '../finding.js';
import { lacksArguments, missesSymbol } from '../lacks.js';
import type { Reason } from '../reasons.js';
import { isExempt, isReply, repeatShare } from '../sameness.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';

const MOST_COUNTED = 200;

/** Whether another write, coming between two that are the same, gives the second a purpose. */
function renews(between: Action, write: Action): boolean {
  if (isFlushing(write)) return true;
  if (!mayShareId(between.ids, write.ids)) return false;
  return between.symbol === write.symbol ? isOverwriting(write) : isUndoing(between) || isUndoing(write);
}

const sameArguments = (a: Action, b: Action): boolean =>
  a.content?.hash === b.content?.hash && !differ(a.keys, b.keys) && a.stamp === b.stamp;

/** A timer asks afresh, and so does a user who wants it once more, in their own words or by agreeing to the agent's. */
const askedAgain = ({ steps }: SignalState, { user, index }: Step): boolean =>
  Boolean(user && (user.scheduled || user.again || steps[index - 1]?.source.offersRepeat));

/** How often the same write has worked, since anything undid or replaced it, or it was asked for again. */
function writesUpTo(state: SignalState, step: Step): Detection {
  const { steps, context } = state;
  const { symbol } = step.action;
  const { reach = LONGEST_SEARCH } = context;
  const doubt = lacksArguments(step);
  const mayMatch = (other: Step): boolean =>
    other.action.symbol === symbol &&
    !other.failed &&
    other.source !== step.source &&
    Boolean(doubt || lacksArguments(other) || sameArguments(other.action, step.action));
  // Most writes have no twin, and finding that out is cheaper than weighing every step between.
  let first = Math.max(0, step.index - reach);
  while (first < step.index && !mayMatch(steps[first]!)) first++;
  if (first === step.index) {
    if (step.index > reach) return 'too_long';
    return missesSymbol(steps, step, symbol) ? 'spans_missing' : NO;
  }
  // Between two edits of a file, its user, a script or another edit may have changed it back.
  const edits = editsCode(step.action);
  const asks = (each: Step): boolean => askedAgain(state, each) || (edits && each.user !== undefined);
  let [later, count, unknown, asked] = [step, 1, undefined as Reason | undefined, asks(step)];
  for (const earlier of before(state, step.index, step.index - first)) {
    if (asked || count === MOST_COUNTED) break;
    asked = asks(earlier);
    const { action } = earlier;
    if (mayMatch(earlier)) {
      const lacking = doubt ?? lacksArguments(earlier) ?? (succeeded(earlier) ? undefined : 'spans_missing');
      if (repeatShare(earlier, later) === 1 && !lacking) [later, count] = [earlier, count + 1];
      unknown ??= lacking;
    } else if (edits && !earlier.failed && !isReply(earlier) && !isRead(action, context.config)) {
      break;
    } else if (succeeded(earlier) && (isWrite(action, context.config) || isWritingCommand(action))) {
      const twin = action.symbol === symbol && sameArguments(action, step.action);
      if (!twin && renews(action, step.action)) break;
    }
  }
  return count > 1 ? count : (unknown ?? NO);
}

export const repeatedWrite = defineFinding({
  name: 'repeated_write',
  revision: 1,
  tag: 50,
  about: 'The same write succeeds twice.',
  title: 'The same write was made twice',
  advice: 'Undo the second write. Then make the tool idempotent, and have its result say plainly that it worked.',
  needs: ['arguments', 'results'],
  alarms: true,
  harm: true,
  ifProposed: () => 'it has already succeeded with the same arguments',
  detect(state, step) {
    const { config } = state.context;
    return succeeded(step) && isWrite(step.action, config) && !isExempt(step, config) ? writesUpTo(state, step) : NO;
  },
  explain: (_, { action: { tool } }, count) => ({
    tool,
    reason: `${tool} succeeded ${count} times with the same arguments`,
  }),
});
