import { Automaton } from '../automaton/automaton.js';
import type { Counts } from '../automaton/counts.js';
import type { Episode } from '../learn/episodes.js';
import { Z95 } from '../learners/statistics.js';

export interface State {
  name: string;
  visits: number;
}

export interface Transition {
  /** Indexes of states. */
  from: number;
  to: number;
  count: number;
  share: number;
  /** The shares of failed runs and of good ones that take it, where there are both. */
  taken: { failed: number; good: number } | undefined;
  /** How many times likelier failed runs are to take it. 1 where the difference could be chance. */
  lift: number;
  rare: boolean;
}

/** A machine as it is drawn. The first state is the start. */
export interface Machine {
  states: State[];
  transitions: Transition[];
  /** Rarer states that are left out. */
  omitted: number;
}

/** More lines than this, beyond one for each state, cannot be followed by eye. */
const SPARE_EDGES = 18;

function contrast(
  failed: number,
  good: number,
  totals: { failure: number; success: number },
): Pick<Transition, 'taken' | 'lift'> {
  if (!totals.failure || !totals.success) return { taken: undefined, lift: 1 };
  const taken = { failed: failed / totals.failure, good: good / totals.success };
  // The two-proportion z-test.
  const pooled = (failed + good) / (totals.failure + totals.success);
  const error = Math.sqrt(pooled * (1 - pooled) * (1 / totals.failure + 1 / totals.success));
  const real = failed + good >= 5 && Math.abs(taken.failed - taken.good) > Z95 * error;
  return {
    taken,
    lift: real ? (failed + pooled) / (totals.failure + 1) / ((good + pooled) / (totals.success + 1)) : 1,
  };
}

/** Each state keeps its commonest way in and way out, and the commonest of the rest fill the picture. */
function markRare(transitions: Transition[], states: number): void {
  const main = new Set<Transition>();
  for (const end of ['to', 'from'] as const) {
    const covered = new Set<number>();
    for (const each of transitions.filter(({ from, to }) => from !== to))
      if (!covered.has(each[end]) && covered.add(each[end])) main.add(each);
  }
  for (const each of transitions)
    if (main.size < states + SPARE_EDGES || (each.from === each.to && each.share >= 0.1)) main.add(each);
  for (const each of transitions) each.rare = !main.has(each);
}

/** The machine of some counts, with what the labelled episodes say of each transition. */
export function machineOf(
  counts: Counts,
  episodes: readonly Episode[],
  mostStates = Number.POSITIVE_INFINITY,
): Machine {
  const { symbols, edges } = new Automaton(counts);
  const states = ['init', ...symbols].slice(0, mostStates).map((name) => ({ name, visits: 0 }));
  for (const { after, next } of counts.contexts.filter(({ after }) => after.length === 1)) {
    for (const [to, count] of next) {
      if (states[to + 1]) states[to + 1]!.visits += count;
      if (after[0]! < 0) states[0]!.visits += count;
    }
  }
  const places = new Map(states.map(({ name }, i) => [name, i]));
  const totals = { failure: 0, success: 0 };
  const runs = { failure: new Map<string, number>(), success: new Map<string, number>() };
  for (const { run, symbols: path } of episodes) {
    if (!run.outcome) continue;
    totals[run.outcome]++;
    for (const key of new Set(path.map((symbol, i) => `${places.get(path[i - 1] ?? 'init')} ${places.get(symbol)}`)))
      runs[run.outcome].set(key, (runs[run.outcome].get(key) ?? 0) + 1);
  }
  const transitions = edges
    .filter(({ from, to }) => places.has(from) && places.has(to))
    .map(({ from, to, count, share }) => {
      const key = `${places.get(from)} ${places.get(to)}`;
      const difference = contrast(runs.failure.get(key) ?? 0, runs.success.get(key) ?? 0, totals);
      return { from: places.get(from)!, to: places.get(to)!, count, share, rare: false, ...difference };
    })
    .sort((a, b) => b.count - a.count);
  markRare(transitions, states.length);
  return { states, transitions, omitted: symbols.length + 1 - states.length };
}

/** Names the colour of a transition, in the page's styles and in exports. */
export const toneOf = ({ lift }: Transition): 'worse' | 'bad' | 'plain' | 'good' =>
  lift >= 2 ? 'worse' : lift > 1.1 ? 'bad' : lift < 0.9 ? 'good' : 'plain';

/** From 1 to 6, with the square root of its count. */
export const thicknessOf = ({ count }: Transition, { transitions }: Machine): number =>
  Number((1 + 5 * Math.sqrt(count / transitions[0]!.count)).toFixed(1));
