// Learns what an agent's claim of success sounds like, with no labels: its own writes say which replies are claims.
import type { Config } from '../config/schema.js';
import { mean, sigmoid } from '../ml/data.js';
import { fitLeastSquares, type Matrix } from '../ml/least-squares.js';
import { claimScore, scaleOf } from '../signals/claim-model.js';
import type { ClaimModel } from '../signals/norms.js';
import { keyCheck } from '../signals/words.js';
import { WORD_BITS, wordAt } from '../steps/hashing/fingerprint.js';
import type { Episode } from './episodes.js';
import { forEachFold } from './folds.js';
import { commonColumns } from './risk/word-matrix.js';
import { knownLlms } from './risk/words.js';

/** The runs that it takes with replies of each kind, and the most runs that it learns from. */
const RUNS = { fewest: 20, most: 2000 };
const FIT = { penalty: 0.03, steps: 15, rounds: 6 };
/** A false claim is harm and always alarms. So a reply is a claim only at these odds, and only if this few held-out runs had another reply as high. */
const CUT = { odds: 9, falseClaims: 0.005 };
/** A model that finds fewer of the held-out claims above its cut is not used. */
const LEAST_RECALL = 0.4;

type Weights = Pick<ClaimModel, 'bias' | 'weights'>;

function bitsOf(words: string): Uint16Array {
  const bits = new Uint16Array(words.length / 2);
  for (let i = 0; i < bits.length; i++) bits[i] = wordAt(words, i);
  return bits;
}

const repliesOf = ({ profile: { replies } }: Episode): string[] => [...replies.claims, ...replies.others];

function matrixOf(replies: readonly string[], isCommon: (bit: number) => boolean): Matrix {
  const [rows, scales] = [replies.map((words) => bitsOf(words).filter(isCommon)), replies.map(scaleOf)];
  return {
    columns: WORD_BITS,
    times(coefficients, out) {
      rows.forEach((bits, row) => {
        let total = 0;
        for (let i = 0; i < bits.length; i++) total += coefficients[bits[i]!]!;
        out[row]! += scales[row]! * total;
      });
    },
    transposedTimes(values, out) {
      rows.forEach((bits, row) => {
        const value = scales[row]! * values[row]!;
        for (let i = 0; i < bits.length; i++) out[bits[i]!]! += value;
      });
    },
  };
}

/** Logistic regression by iteratively reweighted least squares. */
function fit(episodes: readonly Episode[]): Weights {
  const claims = episodes.flatMap(({ profile }) => profile.replies.claims);
  const replies = [...claims, ...episodes.flatMap(({ profile }) => profile.replies.others)];
  const parts = episodes.map((episode) => ({ key: episode.run.key, columns: bitsOf(repliesOf(episode).join('')) }));
  const matrix = matrixOf(replies, commonColumns(parts, WORD_BITS));
  const logits = new Float64Array(replies.length);
  let fitted = { bias: 0, coefficients: new Float64Array(WORD_BITS) as Float64Array };
  for (let round = 0; round < FIT.rounds; round++) {
    const chances = logits.map(sigmoid);
    const weights = chances.map((chance) => Math.max(1e-3, chance * (1 - chance)));
    const targets = logits.map((logit, i) => logit + (Number(i < claims.length) - chances[i]!) / weights[i]!);
    fitted = fitLeastSquares(matrix, { targets, weights }, FIT);
    matrix.times(fitted.coefficients, logits.fill(fitted.bias));
  }
  return { bias: fitted.bias, weights: [...fitted.coefficients] };
}

/**
 * A model for each fold that was fitted without it, and their mean, which is the one to serve. Nothing, unless held-out
 * runs show it to be precise.
 */
export function learnClaims(
  all: readonly Episode[],
  allFolds: readonly number[],
  config: Config,
): { served: ClaimModel; byFold: ClaimModel[] } | undefined {
  const [episodes, folds] = [all.slice(0, RUNS.most), allFolds.slice(0, RUNS.most)];
  const having = (kind: 'claims' | 'others'): number =>
    episodes.filter(({ profile }) => profile.replies[kind].length > 0).length;
  if (Math.min(having('claims'), having('others')) < RUNS.fewest) return undefined;
  const fits = forEachFold(episodes, folds, fit);
  const heldOut = (kind: 'claims' | 'others'): number[][] =>
    episodes.map(({ profile }, i) => profile.replies[kind].map((words) => claimScore(fits[folds[i]!]!, words)));
  const peaks = heldOut('others')
    .filter((scores) => scores.length > 0)
    .map((scores) => Math.max(...scores))
    .sort((a, b) => b - a);
  const cut = Math.max(Math.log(CUT.odds), peaks[Math.floor(CUT.falseClaims * peaks.length)]!);
  const [recall, falseClaims] = [heldOut('claims').flat(), peaks].map((scores) =>
    mean(scores.map((score) => Number(score > cut))),
  ) as [number, number];
  if (recall < LEAST_RECALL) return undefined;
  const rest = { cut, recall, falseClaims, llms: knownLlms(episodes), key: keyCheck(config.hash_key) };
  const meanOf = (read: (each: Weights) => number): number => Number(mean(fits.map(read)).toFixed(3)) || 0;
  const weights = Array.from({ length: WORD_BITS }, (_, bit) => meanOf((each) => each.weights[bit]!));
  return {
    served: { bias: meanOf(({ bias }) => bias), weights, ...rest },
    byFold: fits.map((each) => ({ ...each, ...rest })),
  };
}
