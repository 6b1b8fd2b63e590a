import type { Step } from '../activity/timeline.js';
import type { Automaton } from '../automaton/automaton.js';
import { INIT } from '../automaton/counts.js';

/** Running totals over the first steps of a run. Adding a step and copying take constant time in the run's length. */
export class Tally {
  steps = 0;
  state = INIT;
  /** Of the last step. */
  surprise = 0;
  unseen = false;
  private bits = 0;
  private fitting = 0;
  private visited = new Set<string>();

  constructor(private readonly automaton: Automaton | undefined) {}

  /** (t − distinct states visited) / t. */
  get cycleRate(): number {
    return (this.steps - this.visited.size) / this.steps;
  }

  get crossEntropy(): number {
    return this.bits / this.steps;
  }

  /** The share of steps whose transition exists. */
  get fitness(): number {
    return this.fitting / this.steps;
  }

  /** Takes in the next of `steps`. */
  add(steps: readonly Step[]): void {
    const { symbol } = steps[this.steps++]!.action;
    // Copies share the set until one of them adds to it.
    if (!this.visited.has(symbol)) this.visited = new Set(this.visited).add(symbol);
    if (!this.automaton) return;
    const index = this.automaton.indexOf(symbol);
    this.surprise = this.automaton.surprise(this.state, index);
    this.unseen = !this.automaton.allows(this.state, index);
    this.bits += this.surprise;
    if (!this.unseen) this.fitting++;
    this.state = index;
  }

  copy(): Tally {
    return Object.assign(new Tally(this.automaton), this);
  }
}
