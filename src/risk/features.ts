import { type Profile, TOTAL } from './profile.js';
import type { Tally } from './tally.js';

type Feature = (tally: Tally, profile: Profile) => number;
type StateFeature = (tally: Tally, profile: Profile, state: number, symbol: string) => number;

/** Most counts and sizes are small whole numbers. */
const LOGS = Float64Array.from({ length: 4096 }, (_, value) => Math.log1p(value));
const log1p = (value: number): number => ((value & 4095) === value ? LOGS[value & 4095]! : Math.log1p(value));
const perVisit = (profile: Profile, state: number, which: number): number =>
  profile.total(state, which) / (profile.total(state, TOTAL.visits) || 1);

// Model files name their features, so a name must keep its meaning for good.

/** The features of Cho et al. */
const PAPER: Record<string, Feature> = {
  cross_entropy: (_, { walk }) => walk.crossEntropy,
  largest_surprise: (_, profile) => profile.largestSurprise,
  surprise_drift: (_, profile) => profile.drift,
  least_probability: (_, profile) => 2 ** -profile.largestSurprise,
  high_surprise_share: ({ steps }, profile) => profile.highSurprises / steps,
  // A user's turn is a state in the paper, though no step here.
  user_share: ({ steps, habits }) => habits.userTurns / steps,
  mean_user_size: ({ habits }) => log1p(habits.userSize / (habits.userTurns || 1)),
  longest_user_size: ({ habits }) => log1p(habits.longestUserSize),
};

const PAPER_BY_STATE: Record<string, StateFeature> = {
  share: ({ steps }, profile, state) => profile.total(state, TOTAL.visits) / steps,
  mean_message: (_, profile, state) => log1p(perVisit(profile, state, TOTAL.size)),
  longest_message: (_, profile, state) => log1p(profile.total(state, TOTAL.longest)),
  error_rate: (_, profile, state) => perVisit(profile, state, TOTAL.errors),
  last: (tally, _, __, symbol) => Number(tally.symbol === symbol),
};

const EXTENDED: Record<string, Feature> = {
  steps: ({ steps }) => Math.log(steps),
  distinct: ({ distinct }) => distinct,
  cycle_rate: ({ cycleRate }) => cycleRate,
  calls: ({ steps, habits }) => log1p(steps - habits.replies),
  errors: ({ habits }) => log1p(habits.errors),
  error_rate: ({ steps, habits }) => habits.errors / steps,
  error_streak: ({ habits }) => log1p(habits.errorStreak),
  longest_error_streak: ({ habits }) => log1p(habits.longestErrorStreak),
  recent_errors: ({ habits }) => habits.recentErrors,
  stay: ({ habits }) => log1p(habits.stay),
  longest_stay: ({ habits }) => log1p(habits.longestStay),
  repeats: ({ habits }) => log1p(habits.repeats),
  repeat_rate: ({ steps, habits }) => habits.repeats / steps,
  idle_repeats: ({ habits }) => log1p(habits.idleRepeats),
  recent_repeats: ({ habits }) => habits.recentRepeats,
  similarity: ({ steps, habits }) => habits.similarity / steps,
  last_similarity: ({ habits }) => habits.lastSimilarity,
  input_tokens: ({ habits }) => log1p(habits.inputTokens),
  context_tokens: ({ habits }) => log1p(habits.contextTokens),
  message_size: ({ habits }) => log1p(habits.messageSize),
  mean_message: ({ steps, habits }) => log1p(habits.messageSize / steps),
  argument_size: ({ habits }) => log1p(habits.argumentSize),
  result_size: ({ habits }) => log1p(habits.resultSize),
  user_turns: ({ habits }) => log1p(habits.userTurns),
  user_size: ({ habits }) => log1p(habits.userSize),
  last_user_size: ({ habits }) => log1p(habits.lastUserSize),
  trajectory_risk: ({ trajectoryRisk }) => trajectoryRisk ?? 0,
  step_risk: ({ stepRisk }) => stepRisk ?? 0,
  uncertainty: ({ steps }, { signals }) => signals[0]! / steps,
  repetition: ({ steps }, { signals }) => signals[1]! / steps,
  result_gap: ({ steps, habits }, { signals }) => signals[2]! / (steps - habits.replies || 1),
  user_gap: ({ habits }, { signals }) => signals[3]! / (habits.userTurns || 1),
  last_message: ({ habits }) => log1p(habits.lastMessageSize),
  last_result: ({ habits }) => log1p(habits.lastResultSize),
};

const EXTENDED_BY_STATE: Record<string, StateFeature> = {
  visits: (_, profile, state) => log1p(profile.total(state, TOTAL.visits)),
  mean_result: (_, profile, state) => log1p(perVisit(profile, state, TOTAL.results)),
  mean_arguments: (_, profile, state) => log1p(perVisit(profile, state, TOTAL.argumentSize)),
};

/** Features by name. One that belongs to a state is named like `error_rate of tool:search`. */
export function featureTable(states: readonly string[], set: 'paper' | 'extended'): Map<string, Feature> {
  const whole = set === 'paper' ? PAPER : { ...PAPER, ...EXTENDED };
  const byState = set === 'paper' ? PAPER_BY_STATE : { ...PAPER_BY_STATE, ...EXTENDED_BY_STATE };
  const table = new Map(Object.entries(whole));
  states.forEach((symbol, state) => {
    for (const [name, feature] of Object.entries(byState)) {
      table.set(`${name} of ${symbol}`, (tally, profile) => feature(tally, profile, state, symbol));
    }
  });
  return table;
}

/** Reads the named features of a tally, into one vector that the next reading overwrites. */
export function featureReader(names: readonly string[], states: readonly string[]): (tally: Tally) => Float32Array {
  const places = new Map(names.map((name, place) => [name, place]));
  const wanted = <Kind>(table: Record<string, Kind>, suffix: string): { place: number; read: Kind }[] =>
    Object.entries(table).flatMap(([name, read]) =>
      places.has(name + suffix) ? [{ place: places.get(name + suffix)!, read }] : [],
    );
  const whole = wanted({ ...PAPER, ...EXTENDED }, '');
  const byState = states.map((symbol) => wanted({ ...PAPER_BY_STATE, ...EXTENDED_BY_STATE }, ` of ${symbol}`));
  const values = new Float32Array(names.length);
  return (tally) => {
    const profile = tally.profile!;
    values.fill(0);
    for (const { place, read } of whole) values[place] = read(tally, profile);
    for (let state = 0; state < states.length; state++) {
      // Every feature of a state is 0 until the run has been there, and most runs visit few.
      if (profile.total(state, TOTAL.visits) === 0) continue;
      for (const { place, read } of byState[state]!) values[place] = read(tally, profile, state, states[state]!);
    }
    return values;
  };
}
