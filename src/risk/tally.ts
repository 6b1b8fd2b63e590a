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
  readonly walk: Walk | undefined;
  readonly profile: Profile | undefined;
  /** In the declared machine, if there is one. */
  standing: Standing | undefined;
  readonly habits = new Habits();
  private readonly trajectory = new Trajectory();
  /** Where each symbol first came. Copies share it, so an entry counts only while the steps bear it out. */
  private firstSeen = new Map<string, number>();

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

  /** Makes this the same as another tally of the same run and guides. */
  become(other: Tally): void {
    this.steps = other.steps;
    this.distinct = other.distinct;
    this.symbol = other.symbol;
    this.stepRisk = other.stepRisk;
    this.standing = other.standing;
    this.firstSeen = other.firstSeen;
    this.walk?.become(other.walk!);
    this.profile?.become(other.profile!);
    this.habits.become(other.habits);
    this.trajectory.become(other.trajectory);
  }
}
