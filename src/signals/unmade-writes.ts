// Whether a reply reports a write that the run never made.

import { Fingerprinter, includesWords } from '../steps/hashing/fingerprint.js';
import { type Deed, isVague } from '../steps/language/deeds.js';
import { wordsOf } from '../steps/language/verbs.js';
import { isNotification } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import { learnedClaim } from './claim-model.js';
import { before, type Detection, LONGEST_SEARCH, NO } from './finding.js';
import { hasUnseenPast } from './lacks.js';
import type { Reason } from './reasons.js';
import { mayHaveWritten } from './replies.js';
import { isReply } from './sameness.js';
import type { SignalState } from './state.js';
import { lacksWording } from './turns.js';

/** The tools that could have done a write: those on offer, else those of past runs. Nothing, if neither is known. */
const writersOf = ({ context: { norms } }: SignalState, { source }: Step): string[] | undefined =>
  source.wording?.writers ?? norms?.writes?.map(([symbol]) => symbol);

/** The tool whose name has the verb of a deed, unless many a tool could do that. */
export function toolFor(state: SignalState, reply: Step, deed: Deed): string | undefined {
  const writers = isVague(deed) ? [] : writersOf(state, reply);
  return writers?.find((tool) => wordsOf(tool).includes(deed[0]))?.replace(/^tool:/, '');
}

/** "It has been cancelled" may report what a read returned. A model call that shows its whole history has been searched for that already. */
function isOwnDeed(state: SignalState, reply: Step, earlier: Step[], [, passive]: Deed): boolean {
  const writers = writersOf(state, reply);
  // Without tools, "I have booked it" is a story or an example.
  if (!passive) return writers ? writers.length > 0 : earlier.some((step) => !isReply(step));
  if (!writers?.length) return false;
  if ((reply.source.earlierReplies ?? 0) >= Math.max(1, reply.modelCalls - 2)) return true;
  const word = new Fingerprinter(state.context.config.hash_key).of(passive);
  return !earlier.some(({ result }) => result && includesWords(result, word));
}

/** Why a write may have come before the steps that the run has. */
function unseen(reply: Step, earlier: Step[]): Reason | undefined {
  if (reply.index > LONGEST_SEARCH) return 'too_long';
  const all = [reply, ...earlier];
  const joinedLate =
    all.at(-1)!.source.results || all.some(({ source, modelCalls }) => hasUnseenPast(source, modelCalls));
  const calls = reply.source.earlierCalls?.reduce((count, [, times]) => count + times, 0) ?? 0;
  return joinedLate || calls > earlier.filter((step) => !isReply(step)).length ? 'spans_missing' : undefined;
}

/** A write that only tells somebody does not do the work of a tool that the reply names and that never ran. */
function isOtherWork(state: SignalState, reply: Step, { action }: Step): boolean {
  const isOther = (deed: Deed): boolean => {
    const tool = deed[1] ? undefined : toolFor(state, reply, deed);
    return tool !== undefined && !isNotification({ tool });
  };
  return isNotification(action) && Boolean(reply.source.wording?.deeds?.some(isOther));
}

export function claimsUnmadeWrite(state: SignalState, reply: Step): Detection {
  const { context } = state;
  const { wording, ownsUp } = reply.source;
  const learned = ownsUp ? 'no' : learnedClaim(context, reply);
  const doubt = learned ? undefined : lacksWording(reply);
  if (learned !== 'sure' && !wording?.deeds && !doubt) return NO;
  const earlier: Step[] = [];
  for (const step of before(state, reply.index, LONGEST_SEARCH)) {
    if (mayHaveWritten(step, context.config) && !isOtherWork(state, reply, step)) return NO;
    earlier.push(step);
  }
  // In answer to a question, only "I have" is a claim of the agent's own.
  const asked = [reply, ...earlier].find(({ user }) => user)?.user?.inquires;
  const deeds = wording?.deeds?.filter(([, passive]) => !(asked && passive)) ?? [];
  const claims =
    (learned === 'sure' && !asked) ||
    deeds.some((deed) => learned === 'likely' || isOwnDeed(state, reply, earlier, deed));
  if (claims) return unseen(reply, earlier) ?? 1;
  // Nothing says which tools this agent has, so "it has been sent" may be its own deed or not.
  return deeds.length > 0 && !writersOf(state, reply) ? 'no_model' : (doubt ?? NO);
}
