import { wordsOf } from '../../steps/language/verbs.js';
import { isRead, passesOn } from '../../steps/symbols/effects.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { NO } from '../finding.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';
import { callsInTurn, isLastWord, lacksWording } from '../turns.js';

/** These stand for whatever the agent has just set going. */
const ANY_WORK = /^(?:proceed|process|handle|take|do|get|make|start|initiate)$/;

/** Agents often say "I'm sending it now" of what they have just done. */
function keeps({ context: { config } }: SignalState, { action, failed }: Step, verb: string): boolean {
  if (failed || isRead(action, config)) return false;
  return passesOn(action) || ANY_WORK.test(verb) || wordsOf(action.tool ?? '').includes(verb);
}

export const promisedAction = defineFinding({
  name: 'promised_action',
  revision: 1,
  tag: 58,
  about: 'A turn ends with the agent saying that it will act now, and it does not.',
  title: 'Promises to act, and stops',
  advice: 'Instruct the agent to make the call in the same reply, or prompt it to go on when a turn ends on a promise.',
  needs: ['messages', 'model_calls'],
  alarms: true,
  atTurnEnd: true,
  detect(state, step, index, end) {
    const { wording, cutOff } = step.source;
    if (!(wording ?? lacksWording(step)) || cutOff || !isLastWord(state, step, end)) return NO;
    if (!wording?.promise) return lacksWording(step) ?? NO;
    return Number(!callsInTurn(state, index).some((each) => keeps(state, each, wording.promise!)));
  },
  explain: () => ({ reason: 'the reply says that the agent will act now, and the turn ended with no call' }),
});
