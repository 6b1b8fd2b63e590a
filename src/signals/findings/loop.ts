import { isHandOff } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { errorOf } from '../failures.js';
import { type Detection, firstOf, NO } from '../finding.js';
import { lacksArguments, lacksReply, lacksResult } from '../lacks.js';
import { findLoop, LOOK_BACK, type Loop, MOST_REPEATS } from '../loops.js';
import { awaited, isExempt, isReply, Turn } from '../sameness.js';
import { defineFinding, defineSignal } from '../signal.js';
import type { SignalState } from '../state.js';

/** Different calls of one tool in a row are named once: `edit (3 calls) → test`. */
function namesOf(steps: Loop['steps']): string {
  const runs: { symbol: string; calls: number }[] = [];
  for (const { action } of steps)
    if (runs.at(-1)?.symbol === action.symbol) runs.at(-1)!.calls++;
    else runs.push({ symbol: action.symbol, calls: 1 });
  return runs.map(({ symbol, calls }) => spoken(symbol) + (calls > 1 ? ` (${calls} calls)` : '')).join(' → ');
}

function describe({ form, steps, repeats }: Loop): string {
  const times = `${repeats}${repeats >= MOST_REPEATS ? ' or more' : ''} times`;
  const names = namesOf(steps);
  const outcome = steps.every(({ failed }) => failed) ? 'error' : 'result';
  if (form === 'gaps') return `${names} failed ${times} with the same arguments and the same error`;
  if (form === 'reworded') return `${names} was tried ${times} in other words, with the same ${outcome}`;
  if (steps.every(({ action }) => isHandOff(action)))
    return `${names} repeated ${times}, and no agent did anything else`;
  if (!steps.every(isReply)) return `${names} repeated ${times} with the same ${outcome}`;
  if (outcome === 'error') return `the model call failed ${times} with the same error`;
  return steps.every(({ source }) => source.empty)
    ? `the model returned nothing ${times} in a row`
    : `the model gave the same reply ${times} without being asked again`;
}

/** Steps of one symbol may be a loop, if they come often enough in a turn and nothing shows whether they differ. */
function doubtAt({ steps, context: { config }, values }: SignalState, step: Step): Detection {
  const doubt = lacksArguments(step) ?? lacksReply(step) ?? (awaited(step) ? undefined : lacksResult(step));
  if (!doubt || isExempt(step, config)) return NO;
  // One reason is enough for a run, and without content every step would look back for another.
  if (values[finding.detector!.slot.reason]) return doubt;
  const turn = new Turn(steps, step.index);
  for (let [distance, count] = [1, 1]; distance < LOOK_BACK && turn.back(distance); distance++)
    if (turn.back(distance)!.action.symbol === step.action.symbol && ++count >= config.loops.repeats) return doubt;
  return NO;
}

/** Revision 1 knew only exact cycles of up to five calls. */
const finding = defineFinding({
  name: 'loop',
  revision: 2,
  tag: 40,
  about: 'The run repeats calls, replies or hand-offs, and nothing changes.',
  title: 'Stuck in a loop',
  advice:
    'Read the result that keeps coming back, and make it tell the model what to try next. If the tool is a poll, list it in loops.exempt.',
  needs: ['arguments', 'results', 'messages'],
  alarms: true,
  leastRepeats: (config) => config.loops.repeats,
  omitsRate: true,
  ifProposed: () =>
    'it would continue a loop: the same was tried before, and nothing changed. Try another way, or stop',
  detect: (state, step, index) => findLoop(state.steps, index, state.context.config)?.repeats ?? doubtAt(state, step),
  explain(state, step) {
    const found = findLoop(state.steps, step.index, state.context.config)!;
    // A cycle is one problem, wherever in it the run stands.
    const [tool] = found.steps.flatMap(({ action }) => (action.kind === 'reply' ? [] : spoken(action.symbol))).sort();
    const error = found.steps.map(errorOf).find(Boolean);
    const symbols = found.steps.map(({ action }) => action.symbol);
    const from = firstOf(state, step, found.repeats * symbols.length, ({ action }) => symbols.includes(action.symbol));
    return { tool, error, from, since: found.exact ? 1 : 2, reason: `loop: ${describe(found)}` };
  },
});

export const loop = defineSignal({
  name: finding.name,
  revision: finding.revision,
  detector: finding.detector,
  attributes: {
    ...finding.attributes!,
    loop: { tag: 4, type: 'bool', when: 'always', about: 'This step is part of a loop.' },
  },
  annotate({ values, count }, out) {
    out.loop = values[finding.detector!.slot.step] === count;
  },
});
