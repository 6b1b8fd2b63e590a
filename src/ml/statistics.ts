import { mean, sum } from './data.js';

/** A figure with its 95% interval. */
export interface Estimate {
  value: number;
  low: number;
  high: number;
}

export const Z95 = 1.96;

/** The value that this share of some sorted values is below, or 0 if there are none. */
export const quantile = (sorted: ArrayLike<number>, share: number): number =>
  sorted[Math.floor(share * sorted.length)] ?? 0;

/** The chance that a failure scores above a success, with ties as half. NaN without both. */
export function auroc(scores: readonly number[], failed: readonly boolean[]): number {
  const bad = Float64Array.from(scores.filter((_, i) => failed[i])).sort();
  const good = Float64Array.from(scores.filter((_, i) => !failed[i])).sort();
  let [below, upTo, wins] = [0, 0, 0];
  for (const score of bad) {
    while (below < good.length && good[below]! < score) below++;
    while (upTo < good.length && good[upTo]! <= score) upTo++;
    wins += (below + upTo) / 2;
  }
  return wins / (bad.length * good.length);
}

/** An AUROC with Hanley and McNeil's standard error. That is taken nearer to 0.5, or a few lucky runs would leave no doubt. */
export function aurocEstimate(scores: readonly number[], failed: readonly boolean[]): Estimate {
  const value = auroc(scores, failed);
  const bad = failed.filter(Boolean).length;
  const good = failed.length - bad;
  const a = 0.5 + (value - 0.5) / (1 + 2 / Math.min(bad, good));
  const spread = a * (1 - a) + (bad - 1) * (a / (2 - a) - a * a) + (good - 1) * ((2 * a * a) / (1 + a) - a * a);
  const error = Z95 * Math.sqrt(spread / (bad * good));
  return { value, low: Math.max(0, value - error), high: Math.min(1, value + error) };
}

/** The mean of paired differences, with a normal interval. */
export function meanEstimate(values: readonly number[]): Estimate {
  const value = mean(values);
  const squares = sum(values.map((each) => (each - value) ** 2));
  const error = Math.sqrt(squares / (values.length * Math.max(1, values.length - 1)));
  return { value, low: value - Z95 * error, high: value + Z95 * error };
}

/** How many of n calibration scores lie above the conformal threshold, the ⌈(n+1)(1−α)⌉-th smallest. */
export const allowedAbove = (count: number, alpha: number): number => Math.floor((count + 1) * alpha + 1e-9) - 1;

/** The fewest calibration scores that give a threshold. */
export const scoresNeeded = (alpha: number): number => Math.ceil(1 / alpha - 1e-9) - 1;

/** A new score from the same source exceeds this with a chance of at most α. Infinite with too few scores. */
export function conformalThreshold(scores: ArrayLike<number>, alpha: number): number {
  const index = Math.max(0, scores.length - 1 - allowedAbove(scores.length, alpha));
  return Float64Array.from(scores).sort()[index] ?? Number.POSITIVE_INFINITY;
}

/** Wilson's score interval. */
export function wilson(yes: number, all: number): [low: number, high: number] {
  const half = Z95 * Math.sqrt((yes * (all - yes)) / all + Z95 ** 2 / 4);
  const bound = (sign: number): number => (yes + Z95 ** 2 / 2 + sign * half) / (all + Z95 ** 2);
  return [yes === 0 ? 0 : bound(-1), yes === all ? 1 : bound(1)];
}
