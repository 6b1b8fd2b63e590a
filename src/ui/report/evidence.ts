// The figures behind the report's plots.

import { Automaton } from '../../automaton/automaton.js';
import { walkThrough } from '../../automaton/walk.js';
import type { Config } from '../../config/schema.js';
import { mean } from '../../ml/data.js';
import { seeded, shuffled } from '../../ml/random.js';
import { conformalThreshold } from '../../ml/statistics.js';
import type { AgentModel } from '../../model/models.js';
import { rawScore } from '../../risk/classifier.js';
import { featureTable } from '../../risk/features.js';
import { urgency } from '../../risk/predictor.js';
import { cursorOver, type Episode } from '../../training/episodes.js';
import type { Scores, Trial } from '../../training/evaluate/trials.js';
import { evaluationFolds } from '../../training/folds.js';
import { countEpisodes } from '../../training/machine.js';

export type Evidence = { catches: CatchRate[]; calibration: Bin[]; influences: Influence[]; fits: Fit[] };

const BUDGETS = [0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2];
export const METHODS: [name: string, score: (reading: Scores & { step: number }) => number | undefined][] = [
  ['this model', ({ model, step }) => (model === undefined ? undefined : urgency(model, step))],
  ['a cap on steps', ({ length }) => length],
  ["paper's classifier", ({ paper_classifier }) => paper_classifier],
  ['TRACER alone', ({ tracer }) => tracer],
];

export interface CatchRate {
  method: string;
  budget: number;
  caught: number;
}

/** For each method and budget: the share of failures that peak above the threshold which the good runs allow. */
export function catches(trials: readonly Trial[]): CatchRate[] {
  return METHODS.flatMap(([method, score]) => {
    const peakOf = ({ readings }: Trial): number =>
      readings.reduce((most, reading) => Math.max(most, score(reading) ?? most), Number.NEGATIVE_INFINITY);
    const peaks = (outcome: string): number[] => trials.filter((trial) => trial.outcome === outcome).map(peakOf);
    const [good, failed] = [peaks('success'), peaks('failure')];
    return BUDGETS.flatMap((budget) => {
      const threshold = conformalThreshold(good, budget);
      return Number.isFinite(threshold) && failed.length > 0
        ? [{ method, budget, caught: mean(failed.map((peak) => Number(peak > threshold))) }]
        : [];
    });
  });
}

export interface Bin {
  risk: number;
  failed: number;
  runs: number;
}

/** Runs by their final risk, in up to ten groups of equal size. */
export function calibration(trials: readonly Trial[]): Bin[] {
  const scored = trials
    .filter(({ outcome, end }) => outcome && end.model !== undefined)
    .sort((a, b) => a.end.model! - b.end.model!);
  const bins = Math.min(10, Math.floor(scored.length / 10));
  return Array.from({ length: bins }, (_, i) => {
    const own = scored.slice(Math.round((i * scored.length) / bins), Math.round(((i + 1) * scored.length) / bins));
    return {
      risk: mean(own.map(({ end }) => end.model!)),
      failed: mean(own.map(({ outcome }) => Number(outcome === 'failure'))),
      runs: own.length,
    };
  });
}

interface Influence {
  /** The feature, in words. */
  about: string;
  /** The mean change in the score, in log-odds, when the feature is taken from another run. */
  weight: number;
  /** More of it goes with a higher risk. */
  raises: boolean;
}

const INFLUENCE_RUNS = 600;
const INFLUENCES = 8;

/** Permutation importance for the classifier of finished runs. */
export function influences(model: AgentModel, episodes: readonly Episode[], config: Config): Influence[] {
  const content = episodes.filter((each) => each.content).length >= episodes.length / 2;
  const predictor = model.predictorFor(content);
  const { features, final } = predictor?.data.risk ?? {};
  const served = episodes.filter((each) => model.predictorFor(each.content) === predictor);
  const sample = shuffled(served, seeded(1)).slice(0, INFLUENCE_RUNS);
  if (!features || !final || sample.length < 10) return [];
  const rows = sample.map((episode) => predictor!.features(cursorOver(episode, config, model).total()).slice());
  const table = featureTable(predictor!.data.states);
  const scores = rows.map((row) => rawScore(final, row));
  return features
    .map((feature, j) => {
      let [moved, agreement] = [0, 0];
      rows.forEach((row, i) => {
        const [own, other] = [row[j]!, rows[(i + 1) % rows.length]![j]!];
        row[j] = other;
        const change = own === other ? 0 : final.calibration.score * (rawScore(final, row) - scores[i]!);
        row[j] = own;
        moved += Math.abs(change);
        agreement += change * Math.sign(other - own);
      });
      return { about: table.get(feature)!.about, weight: moved / rows.length, raises: agreement > 0 };
    })
    .filter(({ weight }) => weight > 0)
    .sort((a, b) => b.weight - a.weight)
    .slice(0, INFLUENCES);
}

export interface Fit {
  runs: number;
  fitness: number;
}

const FITNESS_RUNS = 2000;

/** How well machines of ever more runs fit a fifth that none of them has seen. */
export function fitnessCurve(episodes: readonly Episode[], config: Config): Fit[] {
  const folds = evaluationFolds(episodes, 'report');
  const tested = episodes.filter((_, i) => folds[i] === 0).slice(0, FITNESS_RUNS);
  const others = episodes.filter((_, i) => folds[i] !== 0);
  const training = shuffled(others, seeded(1));
  const sizes = [1, 10, 100, 1000, 10_000]
    .flatMap((power) => [power, 2 * power, 5 * power])
    .filter((size) => 1.3 * size < training.length);
  return (sizes.length > 0 ? [...sizes, training.length] : []).map((runs) => {
    const automaton = new Automaton(countEpisodes(training.slice(0, runs), 1, config));
    return { runs, fitness: mean(tested.map(({ symbols }) => walkThrough(automaton, symbols).fitness)) };
  });
}
