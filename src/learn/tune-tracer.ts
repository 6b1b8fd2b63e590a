import type { Config } from '../config/schema.js';
import { auroc } from '../learners/statistics.js';
import { PUBLISHED_WEIGHTS, stepRisk, type TracerWeights, Trajectory, tracerSignals } from '../risk/tracer.js';
import { cursorOver, type Episode } from './episodes.js';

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
  const signals = episodes.map((episode) =>
    cursorOver(episode, config)
      .seekEnd()
      .map((_, index, steps) => tracerSignals(steps, index)),
  );
  const failed = episodes.map(({ run }) => run.outcome === 'failure');
  const quality = (weights: TracerWeights): number => {
    const risks = signals.map((steps) => {
      const trajectory = new Trajectory();
      for (const step of steps) trajectory.add(stepRisk(step, weights));
      return trajectory.risk(weights) ?? 0;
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
