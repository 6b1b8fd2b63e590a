import type { Config } from '../../config/schema.js';
import { groupBy } from '../../ml/collections.js';
import { mean, sum } from '../../ml/data.js';
import { seeded, shuffled } from '../../ml/random.js';
import { auroc, type Estimate, meanEstimate } from '../../ml/statistics.js';
import { Predictor } from '../../risk/predictor.js';
import { cursorOver, type Episode, hasFailed } from '../episodes.js';
import { learnPredictor } from '../predictor.js';
import { withOutcome } from '../rebuild/split.js';
import type { Validation } from './cross-validate.js';
import { excessByBin } from './figures.js';

/** How good the risk of finished runs is with so many labels, as a mean over the folds. */
export interface CurvePoint {
  labels: number;
  auroc: Estimate;
  calibration_error: number;
}

const SIZES = [10, 20, 40, 100, 200, 400];
/** Smaller samples are made up to this many runs with unlabelled ones, as a real archive would be. */
const LEAST_RUNS = 100;

/** A random order, but for two runs of each outcome at its head. Each sample is a beginning of it. */
function labellingOrder(training: readonly Episode[], seed: number): Episode[] {
  const labelled = shuffled(training, seeded(seed)).filter(({ run }) => run.outcome);
  const first = [...groupBy(labelled, ({ run }) => run.outcome).values()].flatMap((own) => own.slice(0, 2));
  return [...new Set([...first, ...labelled])];
}

type Risks = (number | undefined)[];

function risksWith(order: readonly Episode[], labels: number, test: readonly Episode[], config: Config): Risks {
  const sample = order
    .slice(0, Math.max(labels, LEAST_RUNS))
    .map((episode, i) => (i < labels ? episode : withOutcome(episode, undefined)));
  const predictor = new Predictor(learnPredictor(sample, config));
  return test.map((episode) => {
    const state = cursorOver(episode, config, { baselineFor: () => predictor.baseline }).total();
    return predictor.for(state).risk(state, 'final');
  });
}

/** What fewer labels would have given on the same folds. Its last point is the model with all of them. */
export function learningCurve({ trials, trainings }: Validation, config: Config): CurvePoint[] {
  const folds = trainings.map((training, fold) => {
    const own = trials.filter((trial) => trial.fold === fold && trial.outcome);
    const test = own.map(({ episode }) => episode);
    return { order: labellingOrder(training, fold), test, withAll: own.map(({ end }) => end.model) };
  });
  const pointAt = (labels: number, risksIn: (fold: (typeof folds)[number]) => Risks): CurvePoint[] => {
    const judged = folds.flatMap((fold) => {
      const [risks, failed] = [risksIn(fold).filter((risk) => risk !== undefined), fold.test.map(hasFailed)];
      if (risks.length < failed.length || new Set(failed).size < 2) return [];
      const excess = excessByBin(risks, (i) => failed[i]!);
      return { area: auroc(risks, failed), error: sum(excess.map(Math.abs)) / risks.length };
    });
    if (judged.length < 2) return [];
    const { value, low, high } = meanEstimate(judged.map(({ area }) => area));
    const figure = { value, low: Math.max(0, low), high: Math.min(1, high) };
    return [{ labels, auroc: figure, calibration_error: mean(judged.map(({ error }) => error)) }];
  };
  const sizes = folds.map(({ order }) => order.length);
  return [
    ...SIZES.filter((labels) => 1.25 * labels <= Math.min(...sizes)).flatMap((labels) =>
      pointAt(labels, ({ order, test }) => risksWith(order, labels, test, config)),
    ),
    ...pointAt(Math.round(mean(sizes)), ({ withAll }) => withAll),
  ];
}
