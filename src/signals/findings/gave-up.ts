import { isWrite } from '../../steps/symbols/effects.js';
import { NO, succeeded } from '../finding.js';
import { defineFinding } from '../signal.js';
import { callsInTurn, isLastWord, lacksWording } from '../turns.js';

/** It only marks, since refusing is often right. What matters is a change in its rate. */
export const gaveUp = defineFinding({
  name: 'gave_up',
  revision: 1,
  tag: 63,
  about: 'The agent tells its user that it cannot or will not do the task.',
  title: 'Says that it cannot do the task',
  advice:
    'Read what was asked. If the agent should have done it, see whether it lacks a tool, a permission or an instruction.',
  needs: ['messages', 'model_calls'],
  alarms: false,
  atTurnEnd: true,
  detect(state, step, index, end) {
    const { wording } = step.source;
    if (!(wording ?? lacksWording(step)) || !isLastWord(state, step, end)) return NO;
    const answer = wording?.declines ? 1 : (lacksWording(step) ?? NO);
    // Beside a write that worked, it names a limit of what was done.
    const { config } = state.context;
    return answer && callsInTurn(state, index).some((each) => succeeded(each) && isWrite(each.action, config))
      ? NO
      : answer;
  },
  explain: () => ({ reason: 'the reply says that the agent cannot or will not do what was asked' }),
});
