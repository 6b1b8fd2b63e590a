import { spoken } from '../../steps/symbols/symbols.js';
import { before, NO } from '../finding.js';
import { inputOf, SMALL_INPUT } from '../norms.js';
import { defineFinding } from '../signal.js';

const tokens = (count: number): string => Math.round(count).toLocaleString('en');

/** A model of revision 1 may have learned its limit from inputs without their cache. */
export const contextGrowth = defineFinding({
  name: 'context_growth',
  revision: 2,
  tag: 48,
  about: "A model call's input is far beyond what this agent's runs reach.",
  title: 'The context is far larger than usual',
  advice: 'Find the result or the history that filled it, and page, trim or summarise that.',
  needs: ['tokens', 'model_calls', 'past_runs'],
  alarms: true,
  omitsRate: true,
  detect({ context: { norms }, steps }, step, index) {
    const input = inputOf(step);
    const called = step.modelCalls > (steps[index - 1]?.modelCalls ?? 0) && !step.source.failed && !step.passive;
    // A greeting may have no input, where an emitter that lacks the counts has zeros for both.
    const counted = input > 0 || (step.source.inputTokens === 0 && step.outputTokens > 0);
    if (called && !counted) return step.source.crowded ? 'attributes_dropped' : 'no_tokens';
    if (input <= SMALL_INPUT) return NO;
    if (!norms) return 'no_model';
    return norms.input ? Number(input > norms.input.limit) : 'too_few_runs';
  },
  explain(state, step) {
    // A result of four characters a token that is half of the input is its cause.
    const cause = [...before(state, step.index)].find(({ result }) => result && result.size > 2 * inputOf(step));
    const after = cause ? `, most of it a result of ${spoken(cause.action.symbol)}` : '';
    const usual = `nine in ten past runs stayed under ${tokens(state.context.norms!.input!.usual)}`;
    return {
      tool: cause?.action.tool,
      since: step.source.cacheApart ? 2 : 1,
      reason: `the model's input reached ${tokens(inputOf(step))} tokens${after}; ${usual}`,
    };
  },
});
