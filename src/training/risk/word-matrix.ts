import { groupBy } from '../../ml/collections.js';
import type { Matrix } from '../../ml/least-squares.js';
import { BLOCKS, textsOf, WORD_COLUMNS, WORD_SCALES } from '../../signals/words.js';
import { WORD_BITS, wordAt } from '../../steps/hashing/fingerprint.js';
import type { Step } from '../../steps/timeline/timeline.js';

/** The words of one run, text by text: each step has four. */
export interface RunWords {
  /** Each text's columns, with those that are new to the run first. */
  columns: Uint16Array;
  /** Where each text's new columns end, and where all of them do. */
  newEnds: Int32Array;
  ends: Int32Array;
  /** What a bit counts for in the vector of all that was seen up to this text, and in this text's own. */
  seenScales: Float32Array;
  ownScales: Float32Array;
}

/** Nothing, if some of the run was recorded without words. */
export function wordsOfRun(steps: readonly Step[]): RunWords | undefined {
  const texts = steps.flatMap(textsOf);
  if (texts.some((text) => text && text.words === undefined)) return undefined;
  const columns = new Uint16Array(texts.reduce((size, text) => size + (text?.words?.length ?? 0) / 2, 0));
  const [newEnds, ends] = [new Int32Array(texts.length), new Int32Array(texts.length)];
  const [seenScales, ownScales] = [new Float32Array(texts.length), new Float32Array(texts.length)];
  const [seen, counts] = [new Uint8Array(WORD_COLUMNS), new Int32Array(BLOCKS)];
  texts.forEach((text, t) => {
    const [words, block, from] = [text?.words ?? '', t % BLOCKS, ends[t - 1] ?? 0];
    const count = words.length / 2;
    let [front, back] = [from, from + count];
    for (let i = 0; i < count; i++) {
      const column = block * WORD_BITS + wordAt(words, i);
      columns[seen[column] ? --back : front++] = column;
      seen[column] = 1;
    }
    counts[block]! += front - from;
    newEnds[t] = front;
    ends[t] = from + count;
    seenScales[t] = WORD_SCALES.seen / Math.sqrt(counts[block] || 1);
    ownScales[t] = WORD_SCALES.step / Math.sqrt(count || 1);
  });
  return { columns, newEnds, ends, seenScales, ownScales };
}

/** One agent's part in the run with this key, and for each of its steps the row of that prefix, or -1. */
export type RunRows = RunWords & { key: string; rowAt: Int32Array };

/** A bit that fewer runs have set gets no weight, since one would show that some run had a guessed word. */
const FEWEST_RUNS = 10;

/** Tells which of `width` columns enough runs have set. Parts with the same key are of one run. */
export function commonColumns(
  parts: readonly { key: string; columns: Uint16Array }[],
  width: number,
): (column: number) => boolean {
  const counts = new Int32Array(width);
  for (const own of groupBy(parts, ({ key }) => key).values()) {
    const seen = new Uint8Array(width);
    for (const { columns } of own) for (const column of columns) seen[column] = 1;
    for (let column = 0; column < width; column++) counts[column]! += seen[column]!;
  }
  return (column) => counts[column]! >= FEWEST_RUNS;
}

function forwards(run: RunRows, coefficients: Float64Array, rows: Float64Array): void {
  const { columns, newEnds, ends, seenScales, ownScales, rowAt } = run;
  const sums = new Float64Array(BLOCKS);
  for (let step = 0, t = 0, from = 0, recent = 0; step < rowAt.length; step++) {
    let score = 0;
    recent *= WORD_SCALES.decay;
    for (let block = 0; block < BLOCKS; block++, from = ends[t++]!) {
      let [fresh, own] = [0, 0];
      for (let i = from, to = newEnds[t]!; i < to; i++) fresh += coefficients[columns[i]!]!;
      for (let i = from, to = ends[t]!; i < to; i++) own += coefficients[WORD_COLUMNS + columns[i]!]!;
      sums[block]! += fresh;
      recent += ownScales[t]! * own;
      score += seenScales[t]! * sums[block]!;
    }
    if (rowAt[step]! >= 0) rows[rowAt[step]!]! += score + recent;
  }
}

function backwards(run: RunRows, rows: Float64Array, out: Float64Array): void {
  const { columns, newEnds, ends, seenScales, ownScales, rowAt } = run;
  const sums = new Float64Array(BLOCKS);
  for (let step = rowAt.length - 1, recent = 0; step >= 0; step--) {
    const value = rowAt[step]! >= 0 ? rows[rowAt[step]!]! : 0;
    recent = value + WORD_SCALES.decay * recent;
    for (let block = 0, t = step * BLOCKS; block < BLOCKS; block++, t++) {
      sums[block]! += value * seenScales[t]!;
      const from = t > 0 ? ends[t - 1]! : 0;
      for (let i = from, to = newEnds[t]!, share = sums[block]!; i < to; i++) out[columns[i]!]! += share;
      for (let i = from, to = ends[t]!, share = recent * ownScales[t]!; i < to; i++)
        out[WORD_COLUMNS + columns[i]!]! += share;
    }
  }
}

/**
 * The two word vectors of some prefixes, as `signals/words.ts` defines them. Each prefix follows from the one before,
 * so a product takes one pass over a run's words, however many of its prefixes are rows. Rare columns get no gradient,
 * so a fit that starts from zero leaves them there.
 */
export function wordMatrix(runs: readonly RunRows[]): Matrix {
  const isCommon = commonColumns(runs, WORD_COLUMNS);
  const rare = [...Array(WORD_COLUMNS).keys()].filter((column) => !isCommon(column));
  return {
    columns: 2 * WORD_COLUMNS,
    times(coefficients, rows) {
      for (const run of runs) forwards(run, coefficients, rows);
    },
    transposedTimes(rows, columns) {
      for (const run of runs) backwards(run, rows, columns);
      for (const column of rare) columns[column] = columns[WORD_COLUMNS + column] = 0;
    },
  };
}
