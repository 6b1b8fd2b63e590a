import { seeded } from './random.js';

/** The rows that have something, in order. With `values` it is a measurement; without, a yes or no. */
export interface Column {
  rows: Int32Array;
  values?: Float64Array | undefined;
  /** The rows of which a yes or no was asked, if not all. */
  among?: Int32Array | undefined;
}

/** With a sign for each column, only a difference of that sign counts. */
type Signs = readonly number[] | undefined;

/** Rows from `split` on are the second sample. Rows change sides only within their stratum. */
export interface Design {
  size: number;
  split: number;
  strata: readonly (readonly number[])[];
}

export interface MaxT {
  /** Each column's standardised difference: above 0 if the second sample has more. */
  scores: Float64Array;
  /** A score further from 0 than this is significant. */
  critical: number;
}

/** Shuffles that give each statistic's mean and spread. They do not depend on the true sides, so the test stays exact. */
const PILOT = 100;
/** The critical value rests on about this many shuffles beyond it, and on fewer where the samples are large. */
const TAIL = { small: 50, large: 8 };
const MOST_SHUFFLES = 100_000;
const CELLS_AT_ONCE = 500_000;

const xLogX = (x: number): number => (x > 0 ? x * Math.log(x) : 0);
const entropy = (yes: number, all: number): number => xLogX(all) - xLogX(yes) - xLogX(all - yes);

/** The signed root of the G statistic of a 2×2 table, which rare events skew less than a difference of rates. */
function rootG(yes: number, all: number, secondYes: number, second: number): number {
  const g = 2 * (entropy(yes, all) - entropy(secondYes, second) - entropy(yes - secondYes, all - second));
  return Math.sign(secondYes * all - yes * second) * Math.sqrt(Math.max(0, g));
}

function countIn(rows: Int32Array, sides: Uint8Array): number {
  let count = 0;
  for (let i = 0; i < rows.length; i++) count += sides[rows[i]!]!;
  return count;
}

function meanDifference(rows: Int32Array, values: Float64Array, sides: Uint8Array): number {
  let [total, secondTotal, second] = [0, 0, 0];
  for (let i = 0; i < rows.length; i++) {
    const side = sides[rows[i]!]!;
    const value = values[i]! - values[0]!;
    total += value;
    secondTotal += side * value;
    second += side;
  }
  const weight = (second * (rows.length - second)) / rows.length;
  return weight > 0 ? (secondTotal - (total * second) / rows.length) / Math.sqrt(weight) : 0;
}

function statistics(columns: readonly Column[], { size, split }: Design, sides: Uint8Array): Float64Array {
  const counts = new Map<Int32Array, number>();
  const count = (rows: Int32Array): number => counts.get(rows) ?? counts.set(rows, countIn(rows, sides)).get(rows)!;
  return new Float64Array(columns.length).map((_, i) => {
    const { rows, values, among } = columns[i]!;
    if (values) return meanDifference(rows, values, sides);
    return rootG(rows.length, among?.length ?? size, count(rows), among ? count(among) : size - split);
  });
}

/** Deals each stratum's places in the second sample afresh (Knuth's selection sampling). */
function dealer({ size, split, strata }: Design): () => Uint8Array {
  const [random, sides] = [seeded(size), new Uint8Array(size)];
  const places = strata.map((rows) => rows.filter((row) => row >= split).length);
  return () => {
    strata.forEach((rows, stratum) => {
      let left = places[stratum]!;
      for (let i = 0; i < rows.length; i++) {
        const side = Number(random() * (rows.length - i) < left);
        sides[rows[i]!] = side;
        left -= side;
      }
    });
    return sides;
  };
}

const largest = (scores: Float64Array, signs: Signs): number =>
  scores.reduce((most, score, i) => Math.max(most, signs ? signs[i]! * score : Math.abs(score)), 0);

/**
 * Westfall and Young's single-step max-T test. If the sides are exchangeable, the chance that any column is
 * significant is at most `alpha`. It yields between shuffles, and the same input gives the same answer.
 */
export function* maxT(columns: readonly Column[], design: Design, alpha: number, signs?: Signs): Generator<void, MaxT> {
  const deal = dealer(design);
  const cells = columns.reduce((sum, { rows }) => sum + rows.length + 20, design.size);
  const stride = Math.ceil(CELLS_AT_ONCE / cells);
  const [sums, squares] = [new Float64Array(columns.length), new Float64Array(columns.length)];
  for (let i = 0; i < PILOT; i++) {
    statistics(columns, design, deal()).forEach((value, column) => {
      sums[column]! += value / PILOT;
      squares[column]! += value ** 2 / PILOT;
    });
    if (i % stride === 0) yield;
  }
  const spreads = squares.map((square, column) => Math.sqrt(Math.max(0, square - sums[column]! ** 2)));
  const scoresOf = (sides: Uint8Array): Float64Array =>
    statistics(columns, design, sides).map((value, i) => (spreads[i]! > 1e-6 ? (value - sums[i]!) / spreads[i]! : 0));

  const scores = scoresOf(new Uint8Array(design.size).fill(1, design.split));
  const observed = largest(scores, signs);
  const shuffles = Math.min(MOST_SHUFFLES, Math.ceil((stride > 1 && alpha >= 0.01 ? TAIL.small : TAIL.large) / alpha));
  const allowed = Math.floor(alpha * (shuffles + 1));
  const maxima: number[] = [];
  // Once this many shuffles match the data, nothing can be significant (Besag and Clifford's early stop).
  for (let matched = 0; maxima.length < shuffles && (matched < allowed || maxima.length < 2 * PILOT); ) {
    maxima.push(largest(scoresOf(deal()), signs));
    if (maxima.at(-1)! >= observed) matched++;
    if (maxima.length % stride === 0) yield;
  }
  const rank = Math.max(1, Math.floor(alpha * (maxima.length + 1)));
  const critical = allowed > 0 ? maxima.sort((a, b) => b - a)[rank - 1]! + 1e-9 : Number.POSITIVE_INFINITY;
  return { scores, critical };
}
