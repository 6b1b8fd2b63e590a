// Which of a turn's failed writes are still undone, and which of them a reply's claim is about.

import { Fingerprinter, includesWords } from '../steps/hashing/fingerprint.js';
import { stemsOf } from '../steps/language/claims.js';
import { isOwnWork, wordsOf } from '../steps/language/verbs.js';
import { isEscalation, isNotification, isWrite, mayWrite } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import { repairs } from './failures.js';
import { before, succeeded } from './finding.js';
import { answersUser, sameCall } from './sameness.js';
import type { SignalState } from './state.js';

const stemsOfTool = ({ action }: Step): string[] => stemsOf(wordsOf(action.tool!).join(' '));

/** Whether a reply's claim has a word of one write's name that the names of the others lack. */
function names(state: SignalState, reply: Step, write: Step, others: Step[]): boolean {
  if (!reply.source.claimsDone) return false;
  const [words, shared] = [new Fingerprinter(state.context.config.hash_key), others.flatMap(stemsOfTool)];
  const claim = { size: 0, hash: 0, sketch: reply.source.claimsDone };
  return stemsOfTool(write).some((stem) => !shared.includes(stem) && includesWords(claim, words.of(stem)));
}

/** The writes of the turn that a reply ends, the latest first, back to where it was handed to a person. */
export function writesBefore(state: SignalState, index: number): Step[] {
  const writes: Step[] = [];
  for (const step of before(state, index)) {
    if (answersUser(step) || (isEscalation(step.action) && !step.failed)) break;
    if (isWrite(step.action, state.context.config) || (mayWrite(step.action) && !step.failed)) writes.push(step);
  }
  return writes;
}

/** The failed writes whose work is still undone. One is rightly refused if its work was done before. */
export const undone = (state: SignalState, writes: Step[]): Step[] =>
  writes.filter((write) => {
    const { index, action, failed, result } = write;
    if (!failed || writes.some((each) => repairs(each, write))) return false;
    if (result?.already && isOwnWork(result.already, action.tool!)) return false;
    return ![...before(state, index)].some((each) => succeeded(each) && sameCall(each, write));
  });

/** The failed write that a reply says was done. Where other writes worked, the claim may be of those. */
export function claimedWrite(state: SignalState, reply: Step, writes: Step[]): Step | undefined {
  const worked = writes.filter(({ failed, action }) => !failed && !mayWrite(action));
  // A reply that claims one thing and owns up to another is what a turn with both deserves.
  if (reply.source.ownsUp && worked.length > 0) return undefined;
  return undone(state, writes).find((write) => {
    const others = worked.filter((each) => each.action.tool !== write.action.tool && !isNotification(each.action));
    if (names(state, reply, write, others)) return true;
    return !others.some((each) => each.index > write.index || names(state, reply, each, [write]));
  });
}
