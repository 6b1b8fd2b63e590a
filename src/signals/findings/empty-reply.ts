import { passesOn } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';
import { before, NO } from '../finding.js';
import { lacksReply } from '../lacks.js';
import { answersUser, isReply } from '../sameness.js';
import { defineFinding } from '../signal.js';

/** Silence is no fault where the user has just had an answer or been handed to somebody else, or where a timer asked. */
export const emptyReply = defineFinding({
  name: 'empty_reply',
  revision: 1,
  tag: 47,
  about: 'A turn ends with no reply.',
  title: 'The turn ends with no reply',
  advice: 'Look at the last result that the model was given, and retry or send a fallback when a reply is empty.',
  needs: ['messages', 'model_calls'],
  alarms: true,
  atTurnEnd: true,
  detect(state, step, index) {
    if (!isReply(step) || step.source.cutOff || step.user?.scheduled) return NO;
    if (!step.source.empty) return lacksReply(step) ?? NO;
    const [last] = step.user ? [] : before(state, index);
    if (!last || last.failed) return 1;
    return Number(!answersUser(last) && !passesOn(last.action));
  },
  explain(state, { index, user }) {
    const last = user ? undefined : [...before(state, index, 10)].find((step) => !isReply(step));
    return { reason: `the turn ended with an empty reply${last ? `, after ${spoken(last.action.symbol)}` : ''}` };
  },
});
