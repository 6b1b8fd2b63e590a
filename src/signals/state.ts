import type { NextSet } from '../automaton/abstention.js';
import type { Automaton } from '../automaton/automaton.js';
import type { Config } from '../config/schema.js';
import type { Step, Timeline } from '../steps/timeline/timeline.js';
import type { Baseline } from './baseline.js';
import type { DeclaredMachine } from './declared-machine.js';
import type { Norms } from './norms.js';

/** What signals read beside their own slots. It stays the same for the life of a state. */
export interface SignalContext {
  config: Config;
  automaton?: Automaton | undefined;
  /** What makes the automaton's prediction sets. */
  nextSet?: NextSet | undefined;
  baseline?: Baseline | undefined;
  declared?: DeclaredMachine | undefined;
  norms?: Norms | undefined;
  /** The `findings` setting as it was when the state began. Without it, no finding is looked for. */
  findings?: Config['findings'] | undefined;
  /** How far back they look for an earlier write, where that is not `LONGEST_SEARCH`. */
  reach?: number | undefined;
  /** They are asked about a call that has yet to run. */
  proposed?: true;
}

/** The first slot counts the steps. */
const reserved = { run: 1, state: 0 };

function reserve<Name extends string>(kind: 'run' | 'state', names: (Name | [Name, number])[]): Record<Name, number> {
  const places = names.map((each) => {
    const [name, length] = typeof each === 'string' ? [each, 1] : each;
    reserved[kind] += length;
    return [name, reserved[kind] - length];
  });
  return Object.fromEntries(places);
}

/**
 * Reserves numbers in every run's array, each 0 at first, and gives their indexes. Call it as the module loads.
 *
 * @example
 * const slot = slots('failures', ['histogram', 64]);
 * state.values[slot.failures]++;
 */
export const slots = <const Name extends string>(...names: (Name | [Name, number])[]): Record<Name, number> =>
  reserve('run', names);

/** The same, for each of the baseline's states. Add `state.offsetOf(place)` to these indexes. */
export const stateSlots = <const Name extends string>(...names: Name[]): Record<Name, number> =>
  reserve('state', names);

/** All that the signals know after the first steps of a run, as one flat array. */
export class SignalState {
  readonly values: Float64Array;
  /** Where the steps come from. It is no part of the state, and is set by whoever folds them in. */
  timeline!: Timeline;

  constructor(readonly context: SignalContext) {
    this.values = new Float64Array(this.offsetOf(context.baseline?.states.size ?? 0));
  }

  /** How many steps it has taken in. `steps` may hold more. */
  get count(): number {
    return this.values[0]! | 0;
  }

  get steps(): readonly Step[] {
    return this.timeline.steps;
  }

  /** The latest step's. */
  get symbol(): string {
    return this.steps[this.count - 1]!.action.symbol;
  }

  offsetOf(place: number): number {
    return reserved.run + place * reserved.state;
  }

  copyFrom(other: SignalState): this {
    this.values.set(other.values);
    return this;
  }
}
