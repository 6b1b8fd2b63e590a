// Which of a run's findings only follow from another, so that one cause is one problem. Mutes and the list of problems both ask here.
import type { Occurrence } from '../signals/attributes.js';
import { before, succeeded } from '../signals/finding.js';
import { answersUser, isReply } from '../signals/sameness.js';
import type { SignalState } from '../signals/state.js';
import { type CallError, isOutage } from '../steps/failures/error-class.js';
import { agree } from '../steps/timeline/overlap.js';
import type { Step } from '../steps/timeline/timeline.js';

export const OUTAGE = 'ended_on_error';
/** The problem of an alarm that no finding called for. It is no finding itself. */
export const UNUSUAL = 'unusual';
const GAVE_UP = 'gave_up';

/** The findings that one tool's failures can give, the nearest to their cause first. No rule or harm may be in these lists. */
export const FAILURES = [OUTAGE, 'unknown_tool', 'invalid_arguments', 'tool_failing', 'model_failing', 'loop'];
/** What an agent or its user does when an outage has stopped the work. */
export const AFTERMATH = [GAVE_UP, 'unfinished', 'empty_reply', 'promised_action', 'user_repeats'];

const began = ({ from, at }: Occurrence): number => from ?? at;
const ended = ({ until, at }: Occurrence): number => until ?? at;

/** Any failed model call can end a turn on an error, and so can an error that does not say what it is. */
const stopsWork = (tool: string | undefined, error: CallError | undefined): boolean =>
  isOutage(error) || error?.class === 'other' || (error !== undefined && tool === undefined);

/** The outage that a finding counts under if its turn ends so, which may not be known for some seconds yet. */
export function outageBehind({
  name,
  tool,
  error,
  failing,
}: Occurrence): Pick<Occurrence, 'name' | 'tool'> | undefined {
  const called = name === UNUSUAL ? failing : tool;
  return (name === UNUSUAL || FAILURES.includes(name)) && stopsWork(called, error)
    ? { name: OUTAGE, tool: called }
    : undefined;
}

function sameFailures(found: Occurrence, cause: Occurrence): boolean {
  // A cycle, or a user's rule for symbols, gives the same calls another name.
  if (found.tool !== cause.tool) return agree(found.from, cause.from) && agree(found.error?.class, cause.error?.class);
  const known = found.error && found.error.class !== 'other' ? found.error : undefined;
  if (known && cause.name === OUTAGE) return outageBehind(found) !== undefined;
  if (known && cause.error) return known.class === cause.error.class;
  return found.at >= began(cause) && began(found) <= ended(cause);
}

function follows(found: Occurrence, cause: Occurrence): boolean {
  if (found.name === UNUSUAL) return cause.name === OUTAGE && found.at >= began(cause) && found.at <= ended(cause);
  if (FAILURES.includes(found.name))
    return FAILURES.slice(0, FAILURES.indexOf(found.name)).includes(cause.name) && sameFailures(found, cause);
  const leadsTo = cause.name === OUTAGE || (found.name === GAVE_UP && ![GAVE_UP, UNUSUAL, 'rule'].includes(cause.name));
  return AFTERMATH.includes(found.name) && leadsTo && cause.at <= found.at && ended(cause) > (found.after ?? 0);
}

/** The finding that one counts under: an outage if it can, else the latest that it follows from, else itself. */
export function causeOf<Found extends Occurrence>(found: Found, all: readonly Found[]): Found {
  const causes = all.filter((each) => follows(found, each));
  const cause = causes.findLast(({ name }) => name === OUTAGE) ?? causes.at(-1);
  return cause ? causeOf(cause, all) : found;
}

/**
 * The time after which a fault can have led to what a step shows. That takes in its own turn, and the one before unless
 * a call has worked since. Nothing, where that is the whole run.
 */
export function causesAfter(state: SignalState, step: Step): number | undefined {
  let turns = 2;
  for (const earlier of before(state, step.index)) {
    if (turns === 2 && !isReply(earlier) && succeeded(earlier)) turns = 1;
    if (answersUser(earlier) && --turns === 0) return earlier.source.start;
  }
  return undefined;
}
