// What an alarm from a score alone is grouped by. Mutes are stored under these names, so they hold no count or id.
import type { Automaton } from '../automaton/automaton.js';
import { INIT } from '../automaton/counts.js';
import type { Occurrence } from '../signals/attributes.js';
import { errorOf } from '../signals/failures.js';
import { before } from '../signals/finding.js';
import { isReply, sameCall } from '../signals/sameness.js';
import type { SignalState } from '../signals/state.js';
import { bounded } from '../steps/hashing/fingerprint.js';
import { spoken } from '../steps/symbols/symbols.js';
import type { Step } from '../steps/timeline/timeline.js';
import { UNUSUAL } from './causes.js';

/** Why a run stands out: in a sentence, and as the name of the sign that weighs most. */
export interface Explanation {
  reason: string;
  sign: string;
}

/** It notes a call that has just failed, since an outage may be what the score has seen. The latest step may be the retry. */
export function unusualAt(state: SignalState, { reason, sign }: Explanation): Occurrence {
  const failure = [...before(state, state.count, 2)].find(({ failed }) => failed);
  const failing = failure && !isReply(failure) ? spoken(failure.action.symbol) : undefined;
  const at = state.steps[state.count - 1]!.source.start;
  return { name: UNUSUAL, tool: sign, reason, error: failure && errorOf(failure), failing, at };
}

/** For example `errors of edit`. */
export const signOf = (name: string, symbol?: string): string =>
  bounded(symbol === undefined ? name : `${name} of ${spoken(symbol)}`);

function rarestTransition(automaton: Automaton, latestFirst: readonly Step[], whole: boolean): string {
  const symbols = latestFirst.map(({ action }) => action.symbol);
  let rarest = { probability: Number.POSITIVE_INFINITY, name: '' };
  for (const [i, to] of (whole ? symbols : symbols.slice(0, -1)).entries()) {
    const from = symbols[i + 1];
    const context = automaton.context([from === undefined ? INIT : automaton.indexOf(from)]);
    const probability = context.probabilities[automaton.indexOf(to)]!;
    if (probability < rarest.probability) rarest = { probability, name: `${spoken(from ?? 'init')} → ${spoken(to)}` };
  }
  return rarest.name;
}

/** A symptom's name with the step or transition at which it shows. Those of one state have it in their name already. */
export function placedSymptom(name: string, state: SignalState, reference: Automaton): string {
  const steps = [...before(state, state.count)];
  const at = (step: Step | undefined): string => signOf(name, step?.action.symbol);
  switch (name) {
    case 'odd_transitions':
      return bounded(rarestTransition(reference, steps, steps.length < 2 || steps.at(-1)!.index === 0) || name);
    case 'error_streak':
    case 'errors':
      // Whether or not they came in a row, they are the same tool's failures.
      return signOf('errors', steps.find(({ failed }) => failed)?.action.symbol);
    case 'idle_repeats':
      return at(steps.find((step, i) => steps.slice(i + 1).some((earlier) => sameCall(earlier, step))));
    case 'stay':
      return at(steps[0]);
    default:
      return signOf(name.replace(/ of (?:tool|action):/, ' of '));
  }
}
