import type { Config } from '../config/schema.js';
import { likeness } from '../steps/hashing/fingerprint.js';
import type { Step } from '../steps/timeline/timeline.js';
import { PUBLISHED_WEIGHTS, type TracerWeights } from './baseline.js';
import { highest, perStep } from './numbers.js';
import { callCount } from './path.js';
import { isExempt } from './sameness.js';
import { defineSignal } from './signal.js';
import { type SignalState, slots } from './state.js';
import { userTurnCount } from './user-turns.js';

const WINDOW = 4;

/** Each is NaN where the spans do not show it. */
type TracerSignals = [uncertainty: number, repetition: number, resultGap: number, userGap: number];

export function tracerSignals(steps: readonly Step[], index: number, config: Config): TracerSignals {
  const { action, result, user, source } = steps[index]!;
  const { content } = action;
  let repetition = content ? 0 : Number.NaN;
  const compared = isExempt(steps[index]!, config) ? 0 : WINDOW;
  for (let i = Math.max(0, index - compared); content && i < index; i++) {
    const other = steps[i]!.action.content;
    if (!other) continue;
    const { cosine, jaccard } = likeness(content, other);
    repetition = Math.max(repetition, cosine * jaccard);
  }
  const asked = index > 0 ? steps[index - 1]!.reply : undefined;
  return [
    source.uncertainty ?? Number.NaN,
    repetition,
    content && result ? 1 - likeness(content, result).cosine : Number.NaN,
    asked && user ? 1 - likeness(asked, user).cosine : Number.NaN,
  ];
}

/** max(U, α·repetition, β·action-result gap, γ·user gap), over the signals that are there. */
export function stepRisk(signals: TracerSignals, weights: TracerWeights): number | undefined {
  const { 0: uncertainty, 1: repetition, 2: resultGap, 3: userGap } = signals;
  // A missing signal is NaN, which is never the larger.
  let risk = -1;
  if (uncertainty >= 0) risk = uncertainty;
  if (weights.repetition * repetition >= Math.max(0, risk)) risk = weights.repetition * repetition;
  if (weights.resultGap * resultGap >= Math.max(0, risk)) risk = weights.resultGap * resultGap;
  if (weights.userGap * userGap >= Math.max(0, risk)) risk = weights.userGap * userGap;
  return risk < 0 ? undefined : risk;
}

const PER_UNIT = 10;
const LEVELS = 64;

/**
 * Step risks lie in a histogram, with a count and a sum for each level, so that the top share costs the same however long
 * the run. It is exact to within 0.1. `latest` is NaN for a step without a risk.
 */
const slot = slots(['sums', 4], 'latest', 'risks', 'largest', ['levels', 2 * LEVELS]);

export function addRisk({ values }: SignalState, risk: number | undefined): void {
  values[slot.latest] = risk ?? Number.NaN;
  if (risk === undefined) return;
  const level = slot.levels + 2 * Math.min(LEVELS - 1, Math.floor(risk * PER_UNIT));
  values[level]!++;
  values[level + 1]! += risk;
  values[slot.risks]!++;
  values[slot.largest] = Math.max(values[slot.largest]!, risk);
}

const weightsOf = ({ context }: SignalState): TracerWeights => context.baseline?.tracer ?? PUBLISHED_WEIGHTS;

/** (1−w)·the mean of the top max(1, ⌊kN⌋) step risks + w·the largest. */
export function trajectoryRisk(state: SignalState, { k, w } = weightsOf(state)): number | undefined {
  const { values } = state;
  if (values[slot.risks] === 0) return undefined;
  const top = Math.max(1, Math.floor(k * values[slot.risks]!));
  let total = 0;
  for (let level = slot.levels + 2 * (LEVELS - 1), wanted = top; wanted > 0; level -= 2) {
    const taken = Math.min(wanted, values[level]!);
    if (taken > 0) total += (values[level + 1]! * taken) / values[level]!;
    wanted -= taken;
  }
  return ((1 - w) * total) / top + w * values[slot.largest]!;
}

export const tracer = defineSignal({
  name: 'tracer',
  revision: 1,
  step(state, _, index) {
    const signals = tracerSignals(state.steps, index, state.context.config);
    for (let i = 0; i < signals.length; i++) state.values[slot.sums + i]! += signals[i] || 0;
    addRisk(state, stepRisk(signals, weightsOf(state)));
  },
  // biome-ignore format: a table
  attributes: {
    'tracer.step_risk': { tag: 11, type: 'double', when: 'with content', about: "TRACER's risk of this step. It is no probability." },
    'tracer.trajectory_risk': { tag: 12, type: 'double', when: 'with content', about: "TRACER's risk of the steps so far." },
    'run.tracer_risk': { tag: 27, type: 'double', when: 'with content', about: "TRACER's trajectory risk." },
  },
  annotate(state, out) {
    const latest = state.values[slot.latest]!;
    out['tracer.step_risk'] = latest >= 0 ? latest : undefined;
    out['tracer.trajectory_risk'] = trajectoryRisk(state);
  },
  report(states, out) {
    out['run.tracer_risk'] = highest(states.map((state) => trajectoryRisk(state)));
  },
  // biome-ignore format: a table
  features: {
    trajectory_risk: ['Repetition and mismatched answers in its worst steps (TRACER)', (state) => trajectoryRisk(state) ?? 0],
    step_risk: ['Repetition or a mismatched answer in its last step (TRACER)', ({ values }) => values[slot.latest] || 0],
    uncertainty: ['How unsure the model is of its words', perStep(slot.sums)],
    repetition: ['How much a step repeats the words of those before', perStep(slot.sums + 1)],
    result_gap: ['How little results have in common with their calls', (state) => state.values[slot.sums + 2]! / (callCount(state) || 1)],
    user_gap: ['How little the user says of what the agent asked', (state) => state.values[slot.sums + 3]! / (userTurnCount(state) || 1)],
  },
});
