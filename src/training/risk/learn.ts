import type { Config } from '../../config/schema.js';
import { mean, sigmoid, sum } from '../../ml/data.js';
import { seeded } from '../../ml/random.js';
import { auroc } from '../../ml/statistics.js';
import { type Calibration, calibrated, rawScore } from '../../risk/classifier.js';
import { featureReader, featureTable } from '../../risk/features.js';
import { type PredictorData, urgency } from '../../risk/predictor.js';
import { blended, ridgeScore, type WordRidge } from '../../risk/word-classifier.js';
import type { Baseline } from '../../signals/baseline.js';
import type { SignalState } from '../../signals/state.js';
import { keyCheck, wordScore } from '../../signals/words.js';
import { type Episode, hasFailed } from '../episodes.js';
import { FOLDS } from '../folds.js';
import { replay } from '../replay.js';
import { average, calibrate, fitExtended, fitPaper, towardsPrior, type Uncalibrated } from './classifiers.js';
import { Rows } from './rows.js';
import { wordsOfRun } from './word-matrix.js';
import { averageRidge, type FoldWords, fitWordRidges, knownLlms } from './words.js';

/** Beyond this many prefixes, each run gives an even sample of its own. */
const MAX_PREFIXES = 16_000;

/** The folds' forests are served together, so each has fewer trees. */
const TREES_A_FOLD = 80;

/** The held-out AUROC that words must add, as a mean over finished and running runs, and the share of labelled runs that must have them. */
const WORDS = { gain: 0.005, share: 0.8 };

/** One for runs in progress, and one for finished runs. */
type Stage = 'prefix' | 'final';
type Stages<Value> = Record<Stage, Value>;

const eachStage = <Value>(make: (stage: Stage) => Value): Stages<Value> => ({
  prefix: make('prefix'),
  final: make('final'),
});

/** An episode, its fold, and a baseline made without that fold. */
export interface HeldOut {
  episode: Episode;
  fold: number;
  baseline: Baseline;
}

/** What a classifier made of each run, without having seen it. */
export interface HeldOutRisks {
  /** The highest urgency that each reached, and its risk when it had finished. */
  peaks: number[];
  finals: number[];
}

interface LearnedRisk extends HeldOutRisks {
  risk: NonNullable<PredictorData['risk']>;
  /** Only where they do better. */
  words?: HeldOutRisks & { model: Omit<NonNullable<PredictorData['words']>, 'auroc'> };
}

/** A classifier's score at one step of a run, and the score of the words' ridge. */
type Reading = { step: number; score: number; ridge: number };

function gather(labelled: readonly HeldOut[], names: string[], states: string[], config: Config) {
  const read = featureReader(names, states);
  const lengths = labelled.map(({ episode }) => episode.symbols.length);
  const quotas = (most: number): number[] => lengths.map((length) => Math.min(length, most));
  let most = 200;
  while (most > 1 && sum(quotas(most)) > MAX_PREFIXES) most--;
  const rows = { prefix: new Rows(names.length, sum(quotas(most))), final: new Rows(names.length, labelled.length) };
  const random = seeded(1);
  const words = labelled.map(({ episode, fold, baseline }, index): FoldWords | undefined => {
    const [length, offset] = [lengths[index]!, random()];
    const count = Math.min(length, most);
    const wanted = new Set(Array.from({ length: count }, (_, i) => 1 + Math.floor(((i + offset) * length) / count)));
    // A step is read when it is requested and again when it is done. The later reading stands.
    const readings = new Map<number, Float32Array>();
    const cursor = replay(episode, { baselineFor: () => baseline }, config, (state) => {
      if (wanted.has(state.count)) readings.set(state.count, read(state).slice());
    });
    for (const [step, values] of readings) rows.prefix.add(index, values, step);
    rows.final.add(index, read(cursor.total()), length);
    const own = config.learn.words && episode.content ? wordsOfRun(cursor.steps) : undefined;
    return own && { ...own, key: episode.run.key, fold };
  });
  return { rows, words };
}

/** Calibrates one score at both stages, and says what it then makes of each run. */
function judge(
  readings: readonly Stages<Reading[]>[],
  failed: readonly boolean[],
  scoreOf: (reading: Reading, stage: Stage) => number,
): HeldOutRisks & Stages<Calibration> {
  const calibrations = eachStage((stage) => {
    const cases = readings.flatMap((run, i) =>
      run[stage].map((reading) => ({ score: scoreOf(reading, stage), step: reading.step, failed: failed[i]! })),
    );
    return calibrate(cases, readings.length);
  });
  const riskAt = (reading: Reading, stage: Stage): number =>
    sigmoid(calibrated(calibrations[stage], scoreOf(reading, stage), reading.step));
  const peaks = readings.map((run) =>
    run.prefix.reduce((peak, each) => Math.max(peak, urgency(riskAt(each, 'prefix'), each.step)), -Number.MAX_VALUE),
  );
  return { ...calibrations, peaks, finals: readings.map((run) => riskAt(run.final[0]!, 'final')) };
}

/** Fits the classifiers for runs in progress and for finished runs, and calibrates both on held-out scores. */
export function learnRisk(labelled: readonly HeldOut[], states: string[], config: Config, few: boolean): LearnedRisk {
  const names = [...featureTable(states, config.learn.classifier).keys()];
  const { rows, words } = gather(labelled, names, states, config);
  const used = [...names.keys()].filter((j) => rows.prefix.varies(j) || rows.final.varies(j));
  const features = used.map((j) => names[j]!);
  const failed = labelled.map(({ episode }) => hasFailed(episode));
  const paper = config.learn.classifier === 'paper';
  const fit = (stage: Rows, without: number): Uncalibrated => {
    const examples = stage.examples(used, failed, (i) => labelled[i]!.fold !== without);
    if (paper) return fitPaper(examples);
    return towardsPrior(fitExtended(examples, TREES_A_FOLD), stage.examples(used, failed), features);
  };
  const byFold = Array.from({ length: FOLDS }, (_, fold) => eachStage((stage) => fit(rows[stage], fold)));
  const triesWords = !few && !paper && mean(words.map((each) => Number(Boolean(each)))) >= WORDS.share;
  const ridges: WordRidge[] = triesWords ? fitWordRidges(words, failed, rows.prefix, used) : [];
  const fitsOn = { llms: knownLlms(labelled.map(({ episode }) => episode)), key: keyCheck(config.hash_key) };

  const read = featureReader(features, states);
  const readings = labelled.map(({ episode, fold, baseline: plain }): Stages<Reading[]> => {
    const ridge = ridges[fold];
    const baseline = { ...plain, words: ridge && { ...ridge, ...fitsOn } };
    const readingOf = (state: SignalState, stage: Stage, values = read(state)): Reading => ({
      step: state.count,
      score: rawScore(byFold[fold]![stage], values),
      ridge: ridge ? ridgeScore(ridge, wordScore(state), values) : 0,
    });
    const prefix: Reading[] = [];
    const cursor = replay(episode, { baselineFor: () => baseline }, config, (state) =>
      prefix.push(readingOf(state, 'prefix')),
    );
    return { prefix, final: [readingOf(cursor.total(), 'final')] };
  });

  const plain = judge(readings, failed, ({ score }) => score);
  // Thresholds come from the folds' classifiers, and one fitted afresh to all runs would overshoot them.
  const served = eachStage((stage) => ({ ...average(byFold.map((each) => each[stage])), calibration: plain[stage] }));
  const learned = { risk: { features, ...served }, peaks: plain.peaks, finals: plain.finals };
  if (!triesWords) return learned;
  const { peaks, finals, ...calibrations } = judge(readings, failed, ({ ridge, score, step }, stage) =>
    blended(ridge, calibrated(plain[stage], score, step)),
  );
  const quality = (risks: HeldOutRisks): number =>
    mean([risks.finals, risks.peaks].map((scores) => auroc(scores, failed)));
  if (!(quality({ peaks, finals }) > quality(plain) + WORDS.gain)) return learned;
  return { ...learned, words: { peaks, finals, model: { ridge: averageRidge(ridges), ...fitsOn, ...calibrations } } };
}
