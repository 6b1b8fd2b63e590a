import type { Step } from '../activity/timeline.js';
import type { Automaton } from '../automaton/automaton.js';
import { Walk } from '../automaton/walk.js';
import { copyInto, zeros } from '../learners/data.js';
import { messageSize } from './habits.js';
import type { TracerSignals, TracerWeights } from './tracer.js';

/** What a run is measured against. */
export interface Yardstick {
  /** The symbols that have features of their own, and their places. */
  states: ReadonlyMap<string, number>;
  /** The automaton of good runs, or of all where there are no labels. */
  reference: Automaton;
  tracer: TracerWeights;
}

/** What is totalled for each state. */
export const TOTAL = { visits: 0, size: 1, longest: 2, errors: 3, results: 4, argumentSize: 5 } as const;
const TOTALS = Object.keys(TOTAL).length;

/** A step above this many bits is one that about 3% or fewer of the reference runs would take there. */
const HIGH_SURPRISE = 5;

/** A run so far, state by state and under the reference automaton. */
export class Profile {
  readonly walk: Walk;
  largestSurprise = 0;
  highSurprises = 0;
  /** The last transition of high surprise. */
  oddTransition: readonly [from: string, to: string] | undefined;
  /** The sums of TRACER's signals. */
  readonly signals = zeros(4);
  private last = 'init';
  private readonly totals: number[];
  /** The bits after each step. Copies share it, and each writes only beyond the steps that they have in common. */
  private bitsAfter = zeros(1);

  constructor(readonly yardstick: Yardstick) {
    this.walk = new Walk(yardstick.reference);
    this.totals = zeros(TOTALS * yardstick.states.size);
  }

  /** The second half's cross-entropy less the first's. */
  get drift(): number {
    const { steps, bits } = this.walk;
    const half = steps >> 1;
    return half === 0 ? 0 : (bits - this.bitsAfter[half]!) / (steps - half) - this.bitsAfter[half]! / half;
  }

  total(state: number, which: number): number {
    return this.totals[TOTALS * state + which]!;
  }

  add(step: Step, signals: TracerSignals): void {
    const { symbol } = step.action;
    // From a state that the reference runs never left, every symbol is equally likely and none surprising.
    const uncharted = this.walk.context.total === 0;
    const { surprise, steps, bits } = this.walk.take(symbol);
    this.bitsAfter[steps] = bits;
    this.largestSurprise = Math.max(this.largestSurprise, surprise);
    if (surprise > HIGH_SURPRISE || uncharted) {
      this.highSurprises++;
      this.oddTransition = [this.last, symbol];
    }
    this.last = symbol;
    for (let i = 0; i < signals.length; i++) this.signals[i]! += signals[i] || 0;
    const state = this.yardstick.states.get(symbol);
    if (state === undefined) return;
    const at = TOTALS * state;
    const size = messageSize(step);
    this.totals[at + TOTAL.visits]!++;
    this.totals[at + TOTAL.size]! += size;
    this.totals[at + TOTAL.longest] = Math.max(this.totals[at + TOTAL.longest]!, size);
    this.totals[at + TOTAL.errors]! += Number(step.failed);
    this.totals[at + TOTAL.results]! += step.result?.size ?? 0;
    this.totals[at + TOTAL.argumentSize]! += step.action.content?.size ?? 0;
  }

  become(other: Profile): void {
    this.walk.become(other.walk);
    this.largestSurprise = other.largestSurprise;
    this.highSurprises = other.highSurprises;
    this.oddTransition = other.oddTransition;
    this.last = other.last;
    this.bitsAfter = other.bitsAfter;
    copyInto(this.signals, other.signals);
    copyInto(this.totals, other.totals);
  }
}
