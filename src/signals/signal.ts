import type { AttributeKey } from '../otlp/span.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { Detector, FindingDeclaration } from './finding.js';
import { type SignalState, slots } from './state.js';

export interface AttributeDeclaration {
  /** Its number in a run log. A tag keeps its meaning for good. */
  tag: number;
  type: AttributeKey['type'];
  /** For the docs: when a span has it, and what it means. */
  when: string;
  about: string;
}

type Declarations = Record<string, AttributeDeclaration>;
type Types = { string: string; int: number; double: number; bool: boolean };

export type ValuesOf<Declared extends Declarations> = {
  -readonly [Name in keyof Declared]?: Types[Declared[Name]['type']] | undefined;
};

/** An input of the classifiers. Model files name their features, so a name must keep its meaning for good. */
export type Feature<Rest extends unknown[] = []> = [
  /** What the report calls it. In a feature of one state, `{}` stands for that state. */
  about: string,
  read: (state: SignalState, ...rest: Rest) => number,
  /** Cho et al. have it too. */
  set?: 'paper',
];

/** Something that an engineer can see in a trace. Symptoms explain alarms, and score runs without labels. */
export interface Symptom {
  /** Among symptoms that are equally rare, the lowest explains the alarm. */
  priority: number;
  /** It says little about what to fix, so it must be this many times rarer than another to explain an alarm. */
  handicap?: number;
  /** It rests on surprise, which means nothing while the agent has drifted from its model. */
  surprise?: true;
  /** It explains alarms, and adds nothing to the score. */
  unscored?: true;
  /** Its extent now, and the most that it has been in this run. */
  now(state: SignalState): number;
  peak?(state: SignalState): number;
  say(extent: number, state: SignalState): string;
}

/**
 * A fold over a run's steps. All of its state lies in the slots that it reserves with `slots`. To add one, write a file
 * in this folder and list it in `index.ts`.
 */
export interface Signal<Declared extends Declarations = Declarations> {
  name: string;
  /** Raise it when a feature, symptom or finding changes its meaning. A model then ignores what it was not calibrated on. */
  revision: number;
  /** It applies only to runs that have this. */
  needs?: 'automaton' | 'baseline' | 'declared';
  /** Takes in `state.steps[index]`. The signals before it in the list have done so already. */
  step?(state: SignalState, step: Step, index: number): void;
  /** See `defineFinding`. */
  detector?: Detector;
  attributes?: Declared;
  /** Writes the attributes of the latest step's span. */
  annotate?(state: SignalState, out: ValuesOf<Declared>): void;
  /** Writes the attributes of a span that reports on a run, which has a state for each of its agents. */
  report?(states: readonly SignalState[], out: ValuesOf<Declared>): void;
  features?: Record<string, Feature>;
  /** A feature for each of the model's states, named like `error_rate of tool:search`. It is 0 before the first visit. */
  stateFeatures?: Record<string, Feature<[place: number]>>;
  symptoms?(states: readonly string[]): Record<string, Symptom>;
}

export const defineSignal = <const Declared extends Declarations = Record<never, never>>(
  signal: Signal<Declared>,
): Signal<Declared> => signal;

type Attribute<Name extends string> = {
  [Key in `found.${Name}`]: { tag: number; type: 'bool'; when: string; about: string };
};

export function defineFinding<const Name extends string>(finding: FindingDeclaration<Name>): Signal<Attribute<Name>> {
  const { name, revision, tag, about } = finding;
  const attributes = { [`found.${name}`]: { tag, type: 'bool', when: 'only ever true', about } } as Attribute<Name>;
  return { name, revision, attributes, detector: { ...finding, slot: slots('step', 'count', 'reason') } };
}
