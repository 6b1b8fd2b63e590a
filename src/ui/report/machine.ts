import { Automaton } from '../../automaton/automaton.js';
import type { Counts } from '../../automaton/counts.js';
import type { Outcome } from '../../config/outcome.js';
import type { Picture, Tone } from '../../insights/answers.js';
import { Z95 } from '../../ml/statistics.js';
import { percent, whole } from '../format.js';

interface Transition {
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
  states: { name: string; visits: number }[];
  transitions: Transition[];
  /** Rarer states that are left out. */
  omitted: number;
}

/** More states than this cannot be read in one picture. */
export const STATES_DRAWN = 60;
/** More lines than this, beyond one for each state, cannot be followed by eye. */
const SPARE_EDGES = 18;

function contrast(failed: number, good: number, totals: Record<Outcome, number>): Pick<Transition, 'taken' | 'lift'> {
  if (!totals.failure || !totals.success) return { taken: undefined, lift: 1 };
  const taken = { failed: failed / totals.failure, good: good / totals.success };
  // The two-proportion z-test.
  const pooled = (failed + good) / (totals.failure + totals.success);
  const error = Math.sqrt(pooled * (1 - pooled) * (1 / totals.failure + 1 / totals.success));
  const significant = failed + good >= 5 && Math.abs(taken.failed - taken.good) > Z95 * error;
  const lift = (failed + pooled) / (totals.failure + 1) / ((good + pooled) / (totals.success + 1));
  return { taken, lift: significant ? lift : 1 };
}

/** Each state keeps its commonest way in and way out, and the commonest of the rest fill the picture. */
export function markRare(transitions: Pick<Transition, 'from' | 'to' | 'share' | 'rare'>[], states: number): void {
  const main = new Set<object>();
  for (const end of ['to', 'from'] as const) {
    const covered = new Set<number>();
    for (const each of transitions.filter(({ from, to }) => from !== to))
      if (!covered.has(each[end]) && covered.add(each[end])) main.add(each);
  }
  for (const each of transitions)
    if (main.size < states + SPARE_EDGES || (each.from === each.to && each.share >= 0.1)) main.add(each);
  for (const each of transitions) each.rare = !main.has(each);
}

type Labelled = { run: { outcome?: Outcome | undefined }; symbols: readonly string[] };

/** The machine of some counts, with what the labelled episodes say of each transition. */
export function machineOf(counts: Counts, episodes: readonly Labelled[], maxStates = Infinity): Machine {
  const { symbols, edges } = new Automaton(counts);
  const states = ['init', ...symbols].slice(0, maxStates).map((name) => ({ name, visits: 0 }));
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
export const toneOf = ({ lift }: Transition): Tone =>
  lift >= 2 ? 'worse' : lift > 1.1 ? 'bad' : lift < 0.9 ? 'good' : 'plain';

function describe({ count, share, taken }: Transition): string {
  const contrast = taken
    ? `; taken by ${percent(taken.failed)} of failed runs and ${percent(taken.good)} of good ones`
    : '';
  return `${whole(count)} times, ${percent(share)} of its state's exits${contrast}`;
}

const LEGEND = {
  worse: 'failed runs take it twice as often or more',
  bad: 'more often',
  plain: 'no differently',
  good: 'less often',
};

/** Coloured by what the labelled runs say. */
export function pictureOf({ states, transitions, omitted }: Machine): Picture {
  const labelled = Boolean(transitions[0]?.taken);
  return {
    states: states.map((state) => ({ ...state, tone: 'plain', note: `${whole(state.visits)} visits` })),
    transitions: transitions.map((each) => {
      const { from, to, count, rare } = each;
      return { from, to, count, rare, tone: toneOf(each), note: describe(each) };
    }),
    omitted,
    about: `The machine has ${states.length} states. Larger ones are visited more, and thicker lines taken more.${labelled ? '' : ' Colouring the lines takes runs labelled success and failure.'}`,
    legend: labelled ? LEGEND : {},
  };
}
