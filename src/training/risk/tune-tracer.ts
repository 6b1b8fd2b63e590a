import type { Config } from '../../config/schema.js';
import { auroc } from '../../ml/statistics.js';
import { PUBLISHED_WEIGHTS, type TracerWeights } from '../../signals/baseline.js';
import { SignalState } from '../../signals/state.js';
import { addRisk, stepRisk, tracerSignals, trajectoryRisk } from '../../signals/tracer.js';
import { cursorOver, type Episode, hasFailed } from '../episodes.js';

const CHOICES: [keyof TracerWeights, number[]][] = [
  ['resultGap', [0, 2]],
  ['userGap', [0, 2]],
  ['repetition', [0, 2, 6]],
  ['k', [0.1, 0.5, 1]],
  ['w', [0, 0.5]],
];
/** The AUROC that a change must gain. */
const MIN_GAIN = 0.01;
const MAX_STEPS = 30_000;

/** One pass of coordinate search from the published weights, on labelled runs. */
export function tuneTracer(labelled: readonly Episode[], config: Config): TracerWeights {
  const stride = Math.ceil(labelled.reduce((steps, { symbols }) => steps + symbols.length, 0) / MAX_STEPS);
  const episodes = labelled.filter(({ content }, i) => content && i % stride === 0);
  const signals = episodes.map((episode) => {
    const steps = cursorOver(episode, config).seekEnd();
    return steps.map((_, index) => tracerSignals(steps, index, config));
  });
  const failed = episodes.map(hasFailed);
  const quality = (weights: TracerWeights): number => {
    const risks = signals.map((steps) => {
      const state = new SignalState({ config });
      for (const step of steps) addRisk(state, stepRisk(step, weights));
      return trajectoryRisk(state, weights) ?? 0;
    });
    return auroc(risks, failed);
  };
  let best = { weights: PUBLISHED_WEIGHTS, quality: quality(PUBLISHED_WEIGHTS) };
  for (const [name, values] of CHOICES) {
    for (const value of values) {
      const weights = { ...best.weights, [name]: value };
      const candidate = { weights, quality: quality(weights) };
      if (candidate.quality > best.quality + MIN_GAIN) best = candidate;
    }
  }
  return best.weights;
}
