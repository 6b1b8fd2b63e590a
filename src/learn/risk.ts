import type { Config } from '../config/schema.js';
import { sigmoid, sum } from '../learners/data.js';
import { seeded } from '../learners/random.js';
import { type Classifier, calibrated, rawScore } from '../risk/classifier.js';
import { featureReader, featureTable } from '../risk/features.js';
import { type PredictorData, urgency } from '../risk/predictor.js';
import type { Yardstick } from '../risk/profile.js';
import { average, calibrate, fitExtended, fitPaper, type Uncalibrated } from './classifiers.js';
import type { Episode } from './episodes.js';
import { FOLDS } from './folds.js';
import { replay } from './replay.js';
import { Rows } from './rows.js';

/** Beyond this many prefixes, each run gives an even sample of its own. */
const MAX_PREFIXES = 16_000;

/** The folds' forests are served together, so each has fewer trees. */
const TREES_A_FOLD = 80;

/** An episode, its fold, and a yardstick made without that fold. */
export interface HeldOut {
  episode: Episode;
  fold: number;
  yardstick: Yardstick;
}

function gatherRows(
  labelled: readonly HeldOut[],
  names: string[],
  states: string[],
  config: Config,
): { prefix: Rows; final: Rows } {
  const read = featureReader(names, states);
  const lengths = labelled.map(({ episode }) => episode.symbols.length);
  const quotas = (most: number): number[] => lengths.map((length) => Math.min(length, most));
  let most = 200;
  while (most > 1 && sum(quotas(most)) > MAX_PREFIXES) most--;
  const rows = { prefix: new Rows(names.length, sum(quotas(most))), final: new Rows(names.length, labelled.length) };
  const random = seeded(1);
  labelled.forEach(({ episode, yardstick }, index) => {
    const [length, offset] = [lengths[index]!, random()];
    const count = Math.min(length, most);
    const wanted = new Set(Array.from({ length: count }, (_, i) => 1 + Math.floor(((i + offset) * length) / count)));
    // A step is read when it is requested and again when it is done. The later reading stands.
    const readings = new Map<number, Float32Array>();
    const cursor = replay(episode, { yardstickFor: () => yardstick }, config, ({ tally }) => {
      if (wanted.has(tally.steps)) readings.set(tally.steps, read(tally).slice());
    });
    for (const values of readings.values()) rows.prefix.add(index, values);
    rows.final.add(index, read(cursor.total()));
  });
  return rows;
}

export interface LearnedRisk {
  risk: NonNullable<PredictorData['risk']>;
  /** The highest urgency that each run reached under a classifier that had not seen it. */
  peaks: number[];
}

/** Fits the classifiers for runs in progress and for finished runs, and calibrates both on held-out scores. */
export function learnRisk(labelled: readonly HeldOut[], states: string[], config: Config): LearnedRisk {
  const names = [...featureTable(states, config.learn.classifier).keys()];
  const rows = gatherRows(labelled, names, states, config);
  const used = [...names.keys()].filter((j) => rows.prefix.varies(j) || rows.final.varies(j));
  const features = used.map((j) => names[j]!);
  const failed = labelled.map(({ episode }) => episode.run.outcome === 'failure');
  const fit = (stage: Rows, without: number, trees?: number): Uncalibrated =>
    (config.learn.classifier === 'paper' ? fitPaper : fitExtended)(
      stage.examples(used, failed, (i) => labelled[i]!.fold !== without),
      trees,
    );
  const byFold = Array.from({ length: FOLDS }, (_, fold) => ({
    prefix: fit(rows.prefix, fold, TREES_A_FOLD),
    final: fit(rows.final, fold),
  }));

  const read = featureReader(features, states);
  type Scores = { scores: number[]; steps: number[] };
  const heldOut = labelled.map(({ episode, fold, yardstick }): Record<'prefix' | 'final', Scores> => {
    const prefix: Scores = { scores: [], steps: [] };
    const cursor = replay(episode, { yardstickFor: () => yardstick }, config, ({ tally }) => {
      prefix.scores.push(rawScore(byFold[fold]!.prefix, read(tally)));
      prefix.steps.push(tally.steps);
    });
    const total = cursor.total();
    return { prefix, final: { scores: [rawScore(byFold[fold]!.final, read(total))], steps: [total.steps] } };
  });
  const finish = (stage: 'prefix' | 'final', fitted: Uncalibrated): Classifier => {
    const all = heldOut.map((each) => each[stage]);
    const outcomes = all.flatMap(({ scores }, i) => scores.map(() => failed[i]!));
    const calibration = calibrate(
      all.flatMap(({ scores }) => scores),
      all.flatMap(({ steps }) => steps),
      outcomes,
      all.length,
    );
    return { ...fitted, calibration };
  };
  // The alarm's threshold comes from the folds' classifiers, and one fitted afresh to all runs would overshoot it.
  const prefix = finish('prefix', average(byFold.map((each) => each.prefix)));
  const risk = { features, prefix, final: finish('final', fit(rows.final, -1)) };
  const peaks = heldOut.map(({ prefix: { scores, steps } }) =>
    scores.reduce(
      (peak, score, i) => Math.max(peak, urgency(sigmoid(calibrated(risk.prefix, score, steps[i]!)), steps[i]!)),
      -Number.MAX_VALUE,
    ),
  );
  return { risk, peaks };
}
