import { Automaton } from '../automaton/automaton.js';
import { type Counts, countTransitions } from '../automaton/counts.js';
import { Walk } from '../automaton/walk.js';
import type { Config } from '../config/schema.js';
import { sum } from '../learners/data.js';
import { conformalThreshold, meanEstimate } from '../learners/statistics.js';
import type { Episode } from './episodes.js';
import { forEachFold, trainingFolds } from './folds.js';

/** With fewer runs, a win for longer context could be chance. */
const MIN_RUNS_FOR_CONTEXT = 50;
/** The bits a step that longer context must surely save. */
const MIN_GAIN = 0.01;

export const countEpisodes = (episodes: readonly Episode[], depth: number, { learn }: Config): Counts =>
  countTransitions(
    episodes.map(({ symbols }) => symbols),
    { smoothing: learn.smoothing, maxSymbols: learn.max_symbols, depth },
  );

/** Learns the machine, with as much context as wins on held-out runs, and the threshold of its prediction sets. */
export function learnMachine(
  episodes: readonly Episode[],
  config: Config,
): { automaton: Counts; setBits: number | undefined } {
  const folds = trainingFolds(episodes);
  const heldOutSurprises = (depth: number): number[][] => {
    const machines = forEachFold(episodes, folds, (others) => new Automaton(countEpisodes(others, depth, config)));
    return episodes.map(({ symbols }, i) => {
      const walk = new Walk(machines[folds[i]!]!);
      return symbols.map((symbol) => walk.take(symbol).surprise);
    });
  };
  let best = { depth: 1, surprises: heldOutSurprises(1) };
  for (let depth = 2; depth <= config.learn.max_context && episodes.length >= MIN_RUNS_FOR_CONTEXT; depth++) {
    const surprises = heldOutSurprises(depth);
    const gains = surprises.map((bits, i) => (sum(best.surprises[i]!) - sum(bits)) / bits.length);
    if (meanEstimate(gains).low > MIN_GAIN) best = { depth, surprises };
  }
  // Runs begin alike and are predicted from their first step on, so first steps would only flatter the threshold.
  const threshold = conformalThreshold(
    best.surprises.flatMap((bits) => bits.slice(1)),
    1 - config.learn.set_coverage,
  );
  return {
    automaton: countEpisodes(episodes, best.depth, config),
    setBits: episodes.length > 1 && Number.isFinite(threshold) ? threshold : undefined,
  };
}
