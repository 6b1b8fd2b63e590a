import { NO } from '../finding.js';
import { lacksReply } from '../lacks.js';
import { defineFinding } from '../signal.js';
import { isLastWord } from '../turns.js';

/** It only marks: some models write such tags in good runs too, and an application may take them out where no span shows it. */
export const leakedReasoning = defineFinding({
  name: 'leaked_reasoning',
  revision: 1,
  tag: 60,
  about: 'A reply to the user has the markup of private reasoning, such as `<think>`.',
  title: 'Shows its reasoning to the user',
  advice: "Turn on the server's reasoning parser for this model, or take the markup out before the reply is sent.",
  needs: ['messages', 'model_calls'],
  alarms: false,
  atTurnEnd: true,
  detect(state, step, _, end) {
    const { wording, trace, top } = step.source;
    if (!(wording ?? lacksReply(step)) || end?.cleanOutput || !isLastWord(state, step, end)) return NO;
    // The end of its trace has judged it already, knowing what the agent's span gave the user.
    const judged = end?.of === 'next' && !top && state.steps[state.count - 1]!.source.trace !== trace;
    return lacksReply(step) ?? Number(Boolean(wording?.reasoning) && !judged);
  },
  explain: () => ({ reason: "the reply has the markup of the model's private reasoning" }),
});
