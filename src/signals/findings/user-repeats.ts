import { likeness } from '../../steps/hashing/fingerprint.js';
import { editsCode } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { before, type Detection, firstOf, NO, succeeded } from '../finding.js';
import { hidesReply, lossIn, unread } from '../lacks.js';
import { answersUser } from '../sameness.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';

/** The cosine of two requests' content words. */
const NEARLY_THE_SAME = 0.78;
const TURNS_BACK = 5;
/** Prompts come from a timer if they are the same to the letter, at least this many microseconds apart, and evenly to within this share. */
const TIMER = { gap: 30e6, evenness: 0.1 };

function sameRequest({ user: a }: Step, { user: b }: Step): boolean {
  if (!a?.gist || !b?.gist || (a.figures && b.figures && a.figures !== b.figures)) return false;
  return likeness({ hash: a.hash, sketch: a.gist }, { hash: b.hash, sketch: b.gist }).cosine >= NEARLY_THE_SAME;
}

function onTimer(turns: Step[]): boolean {
  const [first, second] = [0, 1].map((i) => turns[i]!.source.start - turns[i + 1]!.source.start) as [number, number];
  const texts = new Set(turns.map(({ user }) => user!.stable ?? user!.hash));
  return texts.size === 1 && first >= TIMER.gap && Math.abs(first - second) <= TIMER.evenness * first;
}

/** A step that follows a second reply may begin a third turn, whose words were not captured. */
function doubtAt(state: SignalState, { index, source, passive }: Step): Detection {
  const previous = state.steps[index - 1];
  if (!previous || passive || !answersUser(previous) || previous.source === source) return NO;
  const unseen =
    hidesReply(source) || source.kind === 'tool' || lossIn(source) || previous.source.trace !== source.trace;
  if (!unseen) return NO;
  for (const earlier of before(state, index - 1)) if (answersUser(earlier)) return unread(source);
  return NO;
}

/** Requests with other numbers are other requests. A prompt that a framework sends again within a turn is no turn. */
export const userRepeats = defineFinding({
  name: 'user_repeats',
  revision: 1,
  tag: 51,
  about: 'The user says nearly the same thing in three turns.',
  title: 'The user has to ask again and again',
  advice: 'Read the request, and see whether the agent lacks a tool or an instruction for it, or a way to hand over.',
  needs: ['messages', 'model_calls'],
  alarms: true,
  detect(state, step, index) {
    if (step.action.kind === 'command') return NO;
    if (!step.user) return doubtAt(state, step);
    if (!step.user.gist) return NO;
    const turns: Step[] = [];
    let [later, wrote] = [step, false];
    for (const earlier of before(state, index)) {
      // Where replies hold commands, it is a shell that speaks in the user's role.
      if (earlier.action.kind === 'command') return NO;
      if (later.user && answersUser(earlier)) {
        // After other work has been asked for and done, "commit and push" is a new request.
        if (wrote && later.user.gist && !sameRequest(step, later)) break;
        if (turns.push(later) > TURNS_BACK) break;
        wrote = false;
      }
      wrote ||= succeeded(earlier) && editsCode(earlier.action);
      later = earlier;
    }
    if (later.user && later.index <= 1 && turns.at(-1) !== later) turns.push(later);
    const same = turns[0] === step ? turns.filter((turn) => sameRequest(step, turn)) : [];
    return same.length >= 3 && !onTimer(same) ? same.length : NO;
  },
  explain: (state, step, count) => ({
    from: firstOf(state, step, count, (each) => sameRequest(step, each)),
    reason: `the user has asked for nearly the same thing in ${count} turns`,
  }),
});
