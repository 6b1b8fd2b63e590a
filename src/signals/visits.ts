import { spoken } from '../steps/symbols/symbols.js';
import { log1p, messageSize, times } from './numbers.js';
import { defineSignal, type Symptom } from './signal.js';
import { type SignalState, slots, stateSlots } from './state.js';

/** The latest step's place among the baseline's states, or -1. */
const slot = slots('place');
const own = stateSlots('visits', 'messages', 'longest', 'errors', 'results', 'arguments');

const total = (state: SignalState, place: number, which: number): number =>
  state.values[state.offsetOf(place) + which]!;
export const visitsOf = (state: SignalState, place: number): number => total(state, place, own.visits);
const perVisit = (state: SignalState, place: number, which: number): number =>
  total(state, place, which) / visitsOf(state, place);

const symptomOf = (symbol: string, place: number): Symptom => ({
  priority: 7,
  handicap: 2,
  unscored: true,
  now: (state) => visitsOf(state, place),
  say: (count) => `${spoken(symbol)} has come up ${times(count)}`,
});

/** Totals for each state. */
export const visits = defineSignal({
  name: 'visits',
  revision: 1,
  needs: 'baseline',
  step(state, step) {
    const { values } = state;
    const place = state.context.baseline!.states.get(step.action.symbol);
    values[slot.place] = place ?? -1;
    if (place === undefined) return;
    const [at, size] = [state.offsetOf(place), messageSize(step)];
    values[at + own.visits]!++;
    values[at + own.messages]! += size;
    values[at + own.longest] = Math.max(values[at + own.longest]!, size);
    values[at + own.errors]! += Number(step.failed);
    values[at + own.results]! += step.result?.size ?? 0;
    values[at + own.arguments]! += step.action.content?.size ?? 0;
  },
  // biome-ignore format: a table
  stateFeatures: {
    share: ['The share of steps that are {}', (state, place) => visitsOf(state, place) / state.count, 'paper'],
    mean_message: ["The mean length of the agent's message at {}", (state, place) => log1p(perVisit(state, place, own.messages)), 'paper'],
    longest_message: ["The length of the agent's longest message at {}", (state, place) => log1p(total(state, place, own.longest)), 'paper'],
    error_rate: ['How often {} fails', (state, place) => perVisit(state, place, own.errors), 'paper'],
    last: ['Ending on {}', ({ values }, place) => Number(values[slot.place] === place), 'paper'],
    visits: ['The number of {} steps', (state, place) => log1p(visitsOf(state, place))],
    mean_result: ['The mean size of the results of {}', (state, place) => log1p(perVisit(state, place, own.results))],
    mean_arguments: ['The mean size of the input to {}', (state, place) => log1p(perVisit(state, place, own.arguments))],
  },
  symptoms: (states) => Object.fromEntries(states.map((symbol, i) => [`visits of ${symbol}`, symptomOf(symbol, i)])),
});
