import type { Step } from '../activity/timeline.js';
import type { Automaton } from '../automaton/automaton.js';
import { Walk } from '../automaton/walk.js';
import { type DeclaredMachine, type Standing, UNBEGUN } from './conformance.js';
import { Habits } from './habits.js';
import { Profile, type Yardstick } from './profile.js';
import { PUBLISHED_WEIGHTS, stepRisk, Trajectory, tracerSignals } from './tracer.js';

/** Running totals over the first steps of a run. Adding a step and copying take constant time in the run's length. */
export class Tally {
  steps = 0;
  distinct = 0;
  /** The last step's symbol and TRACER risk. */
  symbol = '';
  stepRisk: number | undefined;
  walk: Walk | undefined;
  profile: Profile | undefined;
  /** In the declared machine, if there is one. */
  standing: Standing | undefined;
  habits = new Habits();
  private trajectory = new Trajectory();
  /** Where each symbol first came. Copies share it, so an entry counts only while the steps bear it out. */
  private readonly firstSeen = new Map<string, number>();

  constructor(
    automaton: Automaton | undefined,
    private readonly yardstick: Yardstick | undefined,
    private readonly declared?: DeclaredMachine,
  ) {
    this.walk = automaton && new Walk(automaton);
    this.profile = yardstick && new Profile(yardstick);
  }

  /** (t − distinct states visited) / t. */
  get cycleRate(): number {
    return (this.steps - this.distinct) / this.steps;
  }

  get trajectoryRisk(): number | undefined {
    return this.trajectory.risk(this.yardstick?.tracer ?? PUBLISHED_WEIGHTS);
  }

  /** Takes in the next of `steps`. */
  add(steps: readonly Step[]): void {
    const index = this.steps++;
    const step = steps[index]!;
    this.symbol = step.action.symbol;
    const first = this.firstSeen.get(this.symbol) ?? index;
    if (first >= index || steps[first]!.action.symbol !== this.symbol) {
      this.firstSeen.set(this.symbol, index);
      this.distinct++;
    }
    const signals = tracerSignals(steps, index);
    this.stepRisk = stepRisk(signals, this.yardstick?.tracer ?? PUBLISHED_WEIGHTS);
    this.trajectory.add(this.stepRisk);
    this.walk?.take(this.symbol);
    this.habits.add(steps, index);
    this.profile?.add(step, signals);
    this.standing = this.declared?.after(this.standing ?? UNBEGUN, steps, index);
  }

  copy(): Tally {
    const copy: Tally = Object.assign(Object.create(Tally.prototype), this);
    copy.walk = this.walk?.copy();
    copy.profile = this.profile?.copy();
    copy.habits = this.habits.copy();
    copy.trajectory = this.trajectory.copy();
    return copy;
  }
}
