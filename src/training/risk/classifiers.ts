import { type Examples, mean, momentsOf, priorLogit, rounded, sigmoid, sum } from '../../ml/data.js';
import type { Forest } from '../../ml/forest.js';
import { fitLasso, fitRidge, type Linear } from '../../ml/logistic.js';
import { type BoostOptions, fitForest } from '../../ml/trees.js';
import { type Calibration, type Classifier, calibrated } from '../../risk/classifier.js';

export type Uncalibrated = Pick<Classifier, 'linear' | 'forest'>;

const RIDGE = 100;
const LINEAR_SHARE = 0.5;
const SLOW_TREES: BoostOptions = { trees: 200, rate: 0.03, rows: 0.5, columns: 0.3, minLeaf: 5, penalty: 3 };
const ROWS_A_TREE = 4000;
const PAPER_TREES: BoostOptions = { trees: 200, rate: 0.1, rows: 1, columns: 1, minLeaf: 1, penalty: 0.001 };
const PAPER_LASSO = 2;

const compact = (linear: Linear, forest: Forest): Uncalibrated => ({
  linear: { bias: rounded(linear.bias), weights: linear.weights.map(rounded) },
  forest: { ...forest, thresholds: forest.thresholds.map(rounded), leaves: forest.leaves.map(rounded) },
});

/** Ridge regression and slow, subsampled trees. Each wins on some agents, and their sum is the steadiest. */
export function fitExtended(data: Examples, trees: number): Uncalibrated {
  const { bias, weights } = fitRidge(data, RIDGE);
  const rate = (SLOW_TREES.rate * SLOW_TREES.trees) / trees;
  const rows = Math.min(SLOW_TREES.rows, ROWS_A_TREE / data.labels.length);
  const forest = fitForest(data, { ...SLOW_TREES, trees, rate, rows });
  // The base rate is left to calibration. A fold with many failures leaves few in the others, so across folds a score
  // that held it would seem to point the wrong way.
  const linear = {
    bias: LINEAR_SHARE * (bias - priorLogit(data)),
    weights: weights.map((weight) => LINEAR_SHARE * weight),
  };
  return compact(linear, { ...forest, bias: 0 });
}

/** The classifier of Cho et al.: class-weighted boosted trees, on the features that L1 regression selects. */
export function fitPaper(data: Examples): Uncalibrated {
  const odds = Math.exp(priorLogit(data));
  const weights = data.weights.map((weight, i) => (weight * (1 + (data.labels[i] ? 1 / odds : odds))) / 2);
  const selected = fitLasso({ ...data, weights }, PAPER_LASSO).weights.flatMap((weight, j) =>
    weight === 0 ? [] : [j],
  );
  const forest = fitForest({ ...data, weights, columns: selected.map((j) => data.columns[j]!) }, PAPER_TREES);
  return compact({ bias: 0, weights: [] }, { ...forest, features: forest.features.map((j) => selected[j]!) });
}

/** One classifier that gives the mean score of several. */
export function average(members: readonly Uncalibrated[]): Uncalibrated {
  const forests = members.map(({ forest }) => forest);
  const linear = {
    bias: mean(members.map(({ linear }) => linear.bias)),
    weights: members[0]!.linear.weights.map((_, j) => mean(members.map(({ linear }) => linear.weights[j]!))),
  };
  return compact(linear, {
    bias: mean(forests.map(({ bias }) => bias)),
    features: forests.flatMap(({ features }) => features),
    thresholds: forests.flatMap(({ thresholds }) => thresholds),
    leaves: forests.flatMap(({ leaves }) => leaves.map((leaf) => leaf / members.length)),
  });
}

/** A score is built to be near the log-odds. With this many runs, that and the fitted slope have an equal say. */
const SLOPE_EQUAL_AT = 40;

/** Platt scaling of the held-out scores of some runs. A score that clearly points the wrong way is given next to no say. */
export function calibrate(cases: { score: number; step: number; failed: boolean }[], runs: number): Calibration {
  const weights = new Float64Array(cases.length).fill(runs / cases.length);
  const labels = Uint8Array.from(cases, ({ failed }) => Number(failed));
  const logSteps = Float32Array.from(cases, ({ step }) => Math.log(step));
  const fit = (scores: Float32Array): Linear => fitRidge({ columns: [scores, logSteps], labels, weights }, 1);
  const both = fit(Float32Array.from(cases, ({ score }) => score));
  const [score, steps] = (both.weights[0]! > 0 ? both : fit(new Float32Array(cases.length))).weights;
  const own = runs / (runs + SLOPE_EQUAL_AT);
  const calibration = { bias: 0, score: own * score! + (1 - own), steps: own * steps! };
  // The bias makes the mean risk the share of failures, by Laplace's rule of succession. It is found by bisection.
  const share = ((runs * sum(labels)) / cases.length + 1) / (runs + 2);
  const logits = cases.map((each) => calibrated(calibration, each.score, each.step));
  for (let move = 32; move > 1e-5; move /= 2)
    calibration.bias += mean(logits.map((logit) => sigmoid(logit + calibration.bias))) < share ? move : -move;
  return calibration;
}

/** How much the agent has written or, where the spans do not tell, how many steps it has taken. Both are logarithms. */
const PRIOR_FEATURES = ['message_size', 'steps'];
/** The log-odds of failure for each standard deviation of it. */
const PRIOR_SLOPE = 0.8;
/** With this many labels, the prior and the learned score have an equal say. */
const EQUAL_AT = 30;

/** Shrinks a classifier towards one that needs no labels: the more an agent writes, the likelier it is to be failing. */
export function towardsPrior(learned: Uncalibrated, all: Examples, features: readonly string[]): Uncalibrated {
  const place = PRIOR_FEATURES.map((name) => features.indexOf(name)).find((index) => index >= 0);
  if (place === undefined) return learned;
  const { mean: centre, precision } = momentsOf(all.columns[place]!, all.weights);
  const own = 1 / (1 + EQUAL_AT / sum(all.weights));
  const slope = (1 - own) * PRIOR_SLOPE * precision;
  const { linear, forest } = learned;
  return {
    linear: {
      bias: own * linear.bias - slope * centre,
      weights: linear.weights.map((weight, j) => own * weight + (j === place ? slope : 0)),
    },
    forest: { ...forest, leaves: forest.leaves.map((leaf) => own * leaf) },
  };
}
