import { isWrite } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { type Detection, LONGEST_SEARCH, NO } from '../finding.js';
import { lacksResult, missesSymbol } from '../lacks.js';
import type { Precedence } from '../norms.js';
import { defineFinding } from '../signal.js';
import type { SignalState } from '../state.js';

/** Whether no successful step with this symbol came before a write. */
function skips({ steps }: SignalState, write: Step, symbol: string): Detection {
  let doubt: Detection | undefined;
  for (let i = 0; i < write.index; i++) {
    if (i === LONGEST_SEARCH) return 'too_long';
    const step = steps[i]!;
    if (step.action.symbol !== symbol || step.failed) continue;
    doubt = step.source === write.source ? undefined : lacksResult(step);
    if (!doubt) return NO;
  }
  return doubt ?? (missesSymbol(steps, write, symbol) ? 'spans_missing' : 1);
}

const precedencesOf = ({ context }: SignalState, { action }: Step): Precedence[] =>
  context.norms?.precedences.filter(({ step }) => step === action.symbol) ?? [];

export const skippedStep = defineFinding({
  name: 'skipped_step',
  revision: 1,
  tag: 52,
  about: 'A write lacks the successful step that came before it in nearly all past runs.',
  title: 'A write skips its usual check',
  advice:
    'Check whether the write was allowed. If the step must always come first, turn it into a rule with `agent-fsm rules suggest`.',
  needs: ['results', 'past_runs'],
  alarms: true,
  omitsRate: true,
  ifProposed: ({ reason }) => reason,
  absence: true,
  detect(state, step) {
    const { norms, config } = state.context;
    const answers = precedencesOf(state, step).map(({ requires }) => skips(state, step, requires));
    if (answers.length > 0) return answers.includes(1) ? 1 : (answers.find((answer) => answer !== NO) ?? NO);
    if (!isWrite(step.action, config)) return NO;
    if (!norms) return 'no_model';
    const unsure = norms.writes?.find(([write]) => write === step.action.symbol)?.[1];
    return unsure?.every((symbol) => skips(state, step, symbol) === NO) ? NO : 'too_few_runs';
  },
  explain(state, step) {
    const { requires, kept, runs } = precedencesOf(state, step).find(
      (each) => skips(state, step, each.requires) === 1,
    )!;
    const [write, check] = [spoken(step.action.symbol), spoken(requires)];
    const reason = `${write} came without a successful ${check}, which came first in ${kept} of ${runs} past runs`;
    return { tool: step.action.tool, reason };
  },
});
