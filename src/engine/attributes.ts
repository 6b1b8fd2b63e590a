import { type Addition, MIRROR, PREFIX } from '../otlp/span.js';

interface Declaration {
  type: Addition['type'];
  when: string;
  about: string;
}

/** Every attribute that we write, without its prefix. docs/attributes.md is generated from this. */
export const ATTRIBUTES = {
  activity: { type: 'string', when: 'always', about: "The step's symbol, such as `tool:search`." },
  step: { type: 'int', when: 'always', about: 'Its place in the run, from 1. A request and its tool span share one.' },
  cycle_rate: { type: 'double', when: 'always', about: 'Revisits per step: (steps − distinct symbols) / steps.' },
  loop: { type: 'bool', when: 'always', about: 'The run is repeating the same calls with the same results.' },
  surprise: { type: 'double', when: 'with a model', about: '−log₂ of the probability of this step, in bits.' },
  cross_entropy: { type: 'double', when: 'with a model', about: 'The mean surprise so far.' },
  unseen_transition: { type: 'bool', when: 'with a model', about: 'The machine has no such transition.' },
  next_activity: { type: 'string', when: 'with a model', about: 'The likeliest next symbol.' },
  next_set: {
    type: 'string',
    when: 'with a model, unless it abstains',
    about: 'The prediction set: the likely next symbols, separated by `, `.',
  },
  model: { type: 'string', when: 'with a model', about: 'The model used, as `name@version`.' },
  'tracer.step_risk': {
    type: 'double',
    when: 'with content',
    about: "TRACER's risk of this step. It is no probability.",
  },
  'tracer.trajectory_risk': { type: 'double', when: 'with content', about: "TRACER's risk of the steps so far." },
  risk: { type: 'double', when: 'the model had labels', about: 'The chance that this run fails, from 0 to 1.' },
  stall: {
    type: 'bool',
    when: 'the run has evaluation scores',
    about: 'Ten scores in a row gained under 0.02, with the peak under 0.5.',
  },
  regression: {
    type: 'bool',
    when: 'the run has evaluation scores',
    about: 'The latest score is more than 0.15 under the peak.',
  },
  risk_level: {
    type: 'string',
    when: 'with a model, a loop or an alarm',
    about:
      '`high` with an alarm, `elevated` on a loop, a stall or a regression, or above the threshold for four times the budget, else `low`.',
  },
  alarm: { type: 'bool', when: 'always', about: 'The run needs attention. It stays true once raised.' },
  reason: { type: 'string', when: 'with an alarm or a loop', about: 'Why, in a sentence.' },
  alarm_raised: { type: 'bool', when: 'once a run', about: 'This span raised the alarm. Count these to count runs.' },
  'declared.state': { type: 'string', when: 'with a declared machine', about: "The step's state in it." },
  'declared.violation': { type: 'bool', when: 'with a declared machine', about: 'This step breaks it.' },
  'declared.kind': {
    type: 'string',
    when: 'with a violation',
    about: '`transition`, `terminal`, `limit` or `undeclared`.',
  },
  'declared.reason': { type: 'string', when: 'with a violation', about: 'What was broken, in a sentence.' },
  'run.steps': { type: 'int', when: 'always', about: 'Steps so far.' },
  'run.cycle_rate': { type: 'double', when: 'always', about: 'The cycle rate so far.' },
  'run.risk': { type: 'double', when: 'the model had labels', about: 'The chance that the run has failed or will.' },
  'run.tracer_risk': { type: 'double', when: 'with content', about: "TRACER's trajectory risk." },
  'run.alarm': { type: 'bool', when: 'always', about: 'An alarm has been raised.' },
  'run.reason': { type: 'string', when: 'with an alarm', about: 'Why it was raised.' },
  'run.fitness': { type: 'double', when: 'with a model', about: 'The share of steps whose transition exists.' },
  'run.cross_entropy': { type: 'double', when: 'with a model', about: 'The mean surprise so far.' },
  'run.violations': { type: 'int', when: 'with a declared machine', about: 'Steps so far that broke it.' },
} as const satisfies Record<string, Declaration>;

type Name = keyof typeof ATTRIBUTES;
type Types = { string: string; int: number; double: number; bool: boolean };

/** The attributes of one span. What is unknown is left out. */
export type Verdict = { [Key in Name]?: Types[(typeof ATTRIBUTES)[Key]['type']] | undefined };

const TABLE = new Map(Object.entries(ATTRIBUTES).map(([name, { type }]) => [name, { key: PREFIX + name, type }]));

export function toAdditions(verdict: Verdict): Addition[] {
  const additions: Addition[] = [];
  for (const name in verdict) {
    const value = verdict[name as Name];
    // Backends cannot query NaN or Infinity, and JSON cannot carry them.
    if (value === undefined || (typeof value === 'number' && !Number.isFinite(value))) continue;
    const { key, type } = TABLE.get(name)!;
    additions.push({ key, type, value });
  }
  return additions;
}

const MIRRORED = [
  'activity',
  'loop',
  'risk',
  'risk_level',
  'alarm',
  'reason',
  'declared.violation',
  'run.risk',
] as const;

/** Langfuse filters only on its own metadata, whose values are text and whose keys must have no dots. */
export function mirrorForLangfuse(verdict: Verdict): Addition[] {
  const text = (key: string, value: unknown): Addition[] =>
    value === undefined ? [] : [{ key, type: 'string', value: String(value) }];
  return [
    ...MIRRORED.flatMap((name) => text(MIRROR.span + name.replace('.', '_'), verdict[name])),
    // The last span to arrive sets a trace's metadata, so only `true` is ever written there.
    ...text(`${MIRROR.trace}alarm`, verdict.alarm || undefined),
  ];
}
