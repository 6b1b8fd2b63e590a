// Why a step failed, and whether a later one made up for it.

import { type CallError, errorName } from '../steps/failures/error-class.js';
import { hashesIn } from '../steps/hashing/identifiers.js';
import { verbOf } from '../steps/language/verbs.js';
import { editsFiles, isNotification, isShellCommand, mayWrite } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';

/** What other commands print of timeouts and connections is about the program that the agent is working on. */
const CALLS_A_SERVICE = /^(?:network|git|install)$/;

/** Nothing, for a step that did not fail. */
export function errorOf({ failed, error, result, action }: Step): CallError | undefined {
  if (!failed) return undefined;
  if (isShellCommand(action) && !CALLS_A_SERVICE.test(action.symbol)) return { class: 'other' };
  const stated = [error, result?.error];
  const known = stated.find((each) => each?.status) ?? result?.error ?? error;
  // What a check of identity says of credentials is about the customer's.
  if (known && !(known.class === 'auth' && verbOf(action.tool ?? '')?.writes === false)) return known;
  return { class: known || result?.denies || result?.cause === 'bad_status' ? 'refused' : 'other' };
}

/** What to add to a reason, where the error's class is known. */
export const because = (error: CallError | undefined): string =>
  error && error.class !== 'other' ? `: ${errorName(error)}` : '';

/** Whether a later call that worked did the work of a write that failed: by the same tool, a shell, another editor, or a tool given all the same ids. */
export function repairs({ action, index, failed }: Step, write: Step): boolean {
  if (failed || index <= write.index) return false;
  const sameIds = action.ids === write.action.ids && hashesIn(action.ids ?? '').length > 1 && !isNotification(action);
  return (
    action.tool === write.action.tool || sameIds || mayWrite(action) || (editsFiles(action) && editsFiles(write.action))
  );
}
