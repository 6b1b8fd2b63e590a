import type { Config } from '../config/schema.js';
import { frequencies, groupBy } from '../ml/collections.js';
import { quantile } from '../ml/statistics.js';
import { isHandOff, isWrite } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import { type LookupsOfRun, learnLookups, lookupsIn } from './lookups.js';
import { inputOf, type Norms, SMALL_INPUT } from './norms.js';
import { type Replies, repliesIn } from './replies.js';
import { isReply } from './sameness.js';

/** What one run adds to its agent's norms. */
export interface Profile {
  largestInput: number;
  /** Each write that it had, with the calls that had worked before the first. */
  writes: [symbol: string, after: string[]][];
  lookups: LookupsOfRun;
  /** Each call that it made, and whether its last was the end of a trace. */
  endings: [symbol: string, ends: boolean][];
  replies: Replies;
}

/** With fewer runs, a step that is merely common could have come first every time by chance. */
const MIN_RUNS = 30;
const NEARLY_ALL = 0.97;
const ENDING = { runs: 3, share: 0.6 };
const MOST_SYMBOLS = 100;
const MOST_PRECEDENCES = 200;
/** An input is a finding at this many times what runs reach. */
const FAR_BEYOND = 2.5;

export function profileOf(steps: readonly Step[], config: Config): Profile {
  const [done, writes] = [new Set<string>(), new Map<string, string[]>()];
  let largestInput = 0;
  for (const step of steps) {
    const { symbol } = step.action;
    largestInput = Math.max(largestInput, inputOf(step));
    if (isReply(step) || done.size + writes.size > MOST_SYMBOLS) continue;
    if (!writes.has(symbol) && isWrite(step.action, config)) writes.set(symbol, [...done]);
    // A hand-off only routes the work, and another way to the same agent is no fault.
    if (!step.failed && !isHandOff(step.action)) done.add(symbol);
  }
  const [lookups, replies] = [lookupsIn(steps, config), repliesIn(steps, config)];
  return { largestInput, writes: [...writes], lookups, endings: endingsIn(steps), replies };
}

function endingsIn(steps: readonly Step[]): Profile['endings'] {
  const endings = new Map<string, boolean>();
  for (const [i, step] of steps.entries()) {
    const next = steps[i + 1];
    const ends = !next || (next.source.trace !== step.source.trace && !step.source.top);
    if (!isReply(step) && endings.size < MOST_SYMBOLS) endings.set(step.action.symbol, ends);
  }
  return [...endings];
}

/** A call is an agent's way of answering if nothing follows it in most of the runs that make it. */
const usualEndings = (profiles: readonly Profile[]): string[] =>
  [
    ...groupBy(
      profiles.flatMap(({ endings }) => endings),
      ([symbol]) => symbol,
    ),
  ]
    .filter(
      ([, runs]) => runs.length >= ENDING.runs && runs.filter(([, ends]) => ends).length >= ENDING.share * runs.length,
    )
    .map(([symbol]) => symbol)
    .slice(0, MOST_SYMBOLS);

/**
 * What runs reach is the largest input that is joined to the others without a wide gap, so that the faulty runs among
 * them do not set the norm. Against a long tail, it is at most three times the usual.
 */
export function inputNorm(profiles: readonly Pick<Profile, 'largestInput'>[]): Norms['input'] {
  const inputs = profiles.flatMap(({ largestInput }) => largestInput || []).sort((a, b) => a - b);
  if (inputs.length < MIN_RUNS) return undefined;
  const usual = quantile(inputs, 0.9);
  const gap = inputs.findIndex((input, i) => i >= 0.75 * inputs.length && input > FAR_BEYOND * inputs[i - 1]!);
  const reach = Math.min(inputs.at(gap < 0 ? -1 : gap - 1)!, 3 * usual);
  return { usual: Math.min(usual, reach), limit: Math.max(SMALL_INPUT, Math.round(FAR_BEYOND * reach)) };
}

export function learnNorms(profiles: readonly Profile[]): Norms {
  const byWrite = groupBy(
    profiles.flatMap(({ writes }) => writes),
    ([symbol]) => symbol,
  );
  const precedences = [...byWrite].flatMap(([step, writes]) =>
    [...frequencies(writes.flatMap(([, after]) => after))].map(([requires, kept]) => ({
      step,
      requires,
      kept,
      runs: writes.length,
    })),
  );
  const usual = precedences.filter(({ kept, runs }) => kept >= NEARLY_ALL * runs);
  const unsure = (write: string): string[] =>
    usual.flatMap(({ step, requires, runs }) => (step === write && runs < MIN_RUNS ? requires : []));
  const lookups = learnLookups(profiles.map(({ lookups }) => lookups))
    .filter(({ kept, runs }) => runs >= MIN_RUNS && kept >= NEARLY_ALL * runs)
    .slice(0, MOST_PRECEDENCES);
  return {
    input: inputNorm(profiles),
    endings: usualEndings(profiles),
    lookups: lookups.length > 0 ? lookups : undefined,
    writes: [...byWrite.keys()].slice(0, MOST_PRECEDENCES).map((write) => [write, unsure(write)]),
    precedences: usual
      .filter(({ runs }) => runs >= MIN_RUNS)
      .sort((a, b) => b.kept / b.runs - a.kept / a.runs || b.runs - a.runs)
      .slice(0, MOST_PRECEDENCES),
  };
}
