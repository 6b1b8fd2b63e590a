import { before, NO } from '../finding.js';
import { lacksReply } from '../lacks.js';
import { defineFinding } from '../signal.js';
import { isLastWord } from '../turns.js';

export const callAsText = defineFinding({
  name: 'call_as_text',
  revision: 1,
  tag: 59,
  about: 'A turn ends with a tool call written into the reply, and nothing runs.',
  title: 'Writes a tool call as text',
  advice:
    "Check that the tools reach the model, and that the server's chat template and tool parser are the right ones for this model.",
  needs: ['messages', 'model_calls'],
  alarms: true,
  atTurnEnd: true,
  detect(state, step, index, end) {
    const { wording, trace, top } = step.source;
    if (!(wording ?? lacksReply(step)) || !isLastWord(state, step, end)) return NO;
    if (wording?.call === undefined) return lacksReply(step) ?? NO;
    // An agent whose calls are always text is given each result in the user's role, within one trace if it has any.
    const goesOn = end?.of === 'next' && (top || state.steps[state.count - 1]!.source.trace === trace);
    return Number(
      !goesOn || [...before(state, index)].some(({ action, source }) => action.tool && source.kind === 'model'),
    );
  },
  explain(_, { source: { wording } }) {
    const tool = wording!.call || undefined;
    return { tool, reason: `the reply has a call of ${tool ?? 'a tool'} as text, and nothing ran` };
  },
});
