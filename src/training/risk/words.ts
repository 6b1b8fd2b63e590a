import { frequencies } from '../../ml/collections.js';
import { mean, momentsOf, sum } from '../../ml/data.js';
import { beside, denseMatrix, fitLeastSquares } from '../../ml/least-squares.js';
import type { WordRidge } from '../../risk/word-classifier.js';
import { BLOCKS, WORD_COLUMNS } from '../../signals/words.js';
import type { Episode } from '../episodes.js';
import { FOLDS } from '../folds.js';
import type { Rows } from './rows.js';
import { type RunRows, type RunWords, wordMatrix } from './word-matrix.js';

const RIDGE = { penalty: 1, steps: 25 };
/** Features are clipped at this many standard deviations, and together have this squared length. */
const FEATURES = { clip: 4, length: 0.1 };
/** The labelled runs that an LLM needs before the weights of words are trusted on it. */
const RUNS_AN_LLM = 5;

/** The words of an episode, with the key of the run that it is a part of, and its fold. */
export type FoldWords = RunWords & { key: string; fold: number };

export const knownLlms = (episodes: readonly Episode[]): string[] =>
  [...frequencies(episodes.flatMap(({ llms }) => llms))].flatMap(([llm, runs]) => (runs >= RUNS_AN_LLM ? llm : []));

/** Each run weighs 1: half for its last prefix, and half shared among all by their steps. The first few say little of how it ends. */
function weightsOf({ episodes, steps }: Rows): Float64Array {
  const totals: number[] = [];
  for (const [row, run] of episodes.entries()) totals[run] = (totals[run] ?? 0) + steps[row]!;
  return Float64Array.from(
    episodes,
    (run, row) => (steps[row]! / totals[run]! + Number(episodes[row + 1] !== run)) / 2,
  );
}

/** A ridge for each fold, fitted without it. Successes and failures weigh the same, and so do the runs of each. */
export function fitWordRidges(
  runs: readonly (FoldWords | undefined)[],
  failed: readonly boolean[],
  prefixes: Rows,
  used: readonly number[],
): WordRidge[] {
  const { columns, labels } = prefixes.examples(used, failed);
  const weights = weightsOf(prefixes);
  const scale = Math.sqrt(FEATURES.length / columns.length);
  const moments = columns.map((column) => momentsOf(column, weights));
  const standardised = columns.map((column, j) => {
    const { mean, precision } = moments[j]!;
    return column.map((value) => scale * Math.max(-FEATURES.clip, Math.min(FEATURES.clip, (value - mean) * precision)));
  });
  const withRows = runs.map((run) => run && { ...run, rowAt: new Int32Array(run.ends.length / BLOCKS).fill(-1) });
  for (const [row, run] of prefixes.episodes.entries())
    if (withRows[run]) withRows[run].rowAt[prefixes.steps[row]! - 1] = row;
  const targets = Float64Array.from(labels, (label) => 2 * label - 1);

  return Array.from({ length: FOLDS }, (_, without) => {
    const kept = runs.map((run) => run !== undefined && run.fold !== without);
    const sizes = [false, true].map((outcome) => sum(kept.map((keep, i) => Number(keep && failed[i] === outcome))));
    const balanced = weights.map((weight, row) =>
      kept[prefixes.episodes[row]!] ? (weight * mean(sizes)) / sizes[labels[row]!]! : 0,
    );
    const matrix = beside(wordMatrix(withRows.filter((_, i) => kept[i]) as RunRows[]), denseMatrix(standardised));
    const { bias, coefficients } = fitLeastSquares(matrix, { targets, weights: balanced }, RIDGE);
    const features = moments.map(({ mean, precision }, j): WordRidge['features'][number] => {
      const reach = precision && FEATURES.clip / precision;
      return [mean - reach, mean + reach, scale * precision * coefficients[2 * WORD_COLUMNS + j]!];
    });
    return {
      bias: bias - sum(features.map(([, , weight], j) => weight * moments[j]!.mean)),
      seen: [...coefficients.subarray(0, WORD_COLUMNS)],
      recent: [...coefficients.subarray(WORD_COLUMNS, 2 * WORD_COLUMNS)],
      features,
    };
  });
}

/** One ridge that gives the mean score of several. Four decimals are plenty for a word, and keep the file small. */
export function averageRidge(ridges: readonly WordRidge[]): WordRidge {
  const meanOf = (read: (ridge: WordRidge) => number): number => mean(ridges.map(read));
  const meansOf = (name: 'seen' | 'recent'): number[] =>
    ridges[0]![name].map((_, j) => Number(meanOf((ridge) => ridge[name][j]!).toFixed(4)) || 0);
  return {
    bias: meanOf(({ bias }) => bias),
    seen: meansOf('seen'),
    recent: meansOf('recent'),
    features: ridges[0]!.features.map(([low, high], j) => [low, high, meanOf(({ features }) => features[j]![2])]),
  };
}
