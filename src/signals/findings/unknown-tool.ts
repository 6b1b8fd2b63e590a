import { Fingerprinter, includesWords } from '../../steps/hashing/fingerprint.js';
import { before, NO, succeeded } from '../finding.js';
import { lacksReply, lacksResult } from '../lacks.js';
import { awaited } from '../sameness.js';
import { defineFinding } from '../signal.js';

/** An error this short has no room to be about anything else. */
const TERSE = 40;

/** The framework answers that there is no such tool, and names this one. A database's "unknown function" does not count. */
export const unknownTool = defineFinding({
  name: 'unknown_tool',
  revision: 1,
  tag: 41,
  about: 'The run calls a tool that does not exist.',
  title: 'Calls a tool that does not exist',
  advice:
    'Compare the tools that the prompt names with those that the agent is given. A renamed or removed tool is the usual cause.',
  needs: ['results', 'messages', 'model_calls'],
  alarms: true,
  detect(state, step, index) {
    const { action, failed, result } = step;
    const { tool } = action;
    if (awaited(step)) return NO;
    if (!failed || !tool || result?.cause !== 'unknown_tool') return lacksReply(step) ?? lacksResult(step) ?? NO;
    const named = includesWords(result, new Fingerprinter(state.context.config.hash_key).of(tool));
    const worked = [...before(state, index)].some((step) => step.action.tool === tool && succeeded(step));
    return Number((named || result.size <= TERSE) && !worked);
  },
  // Some frameworks end the run there, and the model is never answered.
  detectAtEnd: (_, step) => Number(step.source.unoffered === true && awaited(step)),
  explain: (_, { action: { tool } }) => ({ tool, reason: `the agent called ${tool}, and there is no such tool` }),
});
