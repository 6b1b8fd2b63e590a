import { z } from 'zod';
import { compileCondition, type Variable } from './cel/condition.js';
import { causeOf } from './input-error.js';

export const actionSchema = z.enum(['alarm', 'mark']);

/** The name under which a declared machine is broken. */
export const DECLARED_RULE = 'declared';

export const LIMITS = ['max_steps', 'max_tokens', 'max_cost'] as const;
const DEMANDS = ['requires', 'at_most', 'not_after'] as const;

/** What a condition can read in each of its places: of the rule's own call, of an earlier one, and of the user's turn. */
export const VARIABLES = { own: ['args'], earlier: ['args', 'result'], user: ['text'] } as const;

const text = z.string().trim().min(1);
/** YAML reads the condition `true` as a boolean. */
const condition = z.preprocess((given) => (typeof given === 'boolean' ? String(given) : given), text).optional();
const listOf = (given: unknown): unknown => (typeof given === 'string' ? [given] : given);

/** Each of a call's arguments, with its name in the earlier call. A list has those whose names are the same. */
const sameSchema = z.preprocess(
  (given) => {
    const names = listOf(given);
    return Array.isArray(names) ? Object.fromEntries(names.map((name) => [name, name])) : given;
  },
  z.record(text, text).refine((names) => Object.keys(names).length > 0, 'it needs the name of an argument'),
);

/** What must, or must not, have come before a call. A text stands for its `step`. */
const precedentSchema = z.preprocess(
  (given) => (typeof given === 'string' ? { step: given } : given),
  z.strictObject({ step: text.optional(), same: sameSchema.optional(), when: condition, user: condition }),
);

const ruleShape = z.strictObject({
  name: text.max(100),
  step: text.optional(),
  when: condition,
  requires: precedentSchema.optional(),
  at_most: z.int().min(0).optional(),
  per: z.preprocess(listOf, z.array(text).min(1)).optional(),
  not_after: precedentSchema.optional(),
  max_steps: z.int().positive().optional(),
  max_tokens: z.int().positive().optional(),
  max_cost: z.number().positive().optional(),
  message: text.max(500).optional(),
  action: actionSchema.default('alarm'),
});

/** Something that no run may do. docs/guides/rules.md explains each key. */
export type Rule = z.output<typeof ruleShape>;
export type Precedent = z.output<typeof precedentSchema>;

/** The short forms that a config may use. */
export type GivenRule = Omit<Rule, 'requires' | 'not_after'> &
  Record<'requires' | 'not_after', string | (Omit<Precedent, 'same'> & { same: Precedent['same'] | string[] })>;

function faultOf(rule: Rule): string | undefined {
  const demand = DEMANDS.find((key) => rule[key] !== undefined);
  const limit = LIMITS.find((key) => rule[key] !== undefined);
  if (rule.name === DECLARED_RULE) return 'needs another name, since this one stands for the declared machine';
  if (limit && (demand || rule.step || rule.when))
    return `has ${limit}, which is about the whole run and must stand alone`;
  if (demand && !rule.step) return `has ${demand}, so it needs a step`;
  if (!demand && !limit) return `needs one of ${[...DEMANDS, ...LIMITS].join(', ')}`;
  if (rule.per && rule.at_most === undefined) return 'has per, so it needs at_most';
  for (const key of ['requires', 'not_after'] as const) {
    if (!rule[key] || rule[key].step) continue;
    const { same, when, user } = rule[key];
    if (same || when || !user) return `needs a step in ${key}${same || when ? '' : ', or a condition on the user'}`;
  }
  return undefined;
}

const conditionsOf = (rule: Rule): [path: string[], source: string | undefined, variables: readonly Variable[]][] => [
  [['when'], rule.when, VARIABLES.own],
  [['requires', 'when'], rule.requires?.when, VARIABLES.earlier],
  [['requires', 'user'], rule.requires?.user, VARIABLES.user],
  [['not_after', 'when'], rule.not_after?.when, VARIABLES.earlier],
  [['not_after', 'user'], rule.not_after?.user, VARIABLES.user],
];

const ruleSchema = ruleShape.superRefine((rule, context) => {
  const refuse = (message: string, path: string[] = []): void =>
    context.addIssue({ code: 'custom', path, message: `the rule "${rule.name}" ${message}` });
  const fault = faultOf(rule);
  if (fault) refuse(fault);
  for (const [path, source, variables] of conditionsOf(rule)) {
    try {
      if (source) compileCondition(source, variables);
    } catch (error) {
      refuse(`has a bad condition: ${causeOf(error)}`, path);
    }
  }
});

export const rulesSchema = z
  .array(ruleSchema)
  .superRefine((rules, context) => {
    for (const [index, { name }] of rules.entries())
      if (rules.findIndex((other) => other.name === name) < index)
        context.addIssue({ code: 'custom', message: `two rules are named "${name}"`, path: [index] });
  })
  .default([]);

/** The rules for all agents, and those for single ones. */
export const everyRule = ({ rules, agents }: { rules: Rule[]; agents: { rules: Rule[] }[] }): Rule[] =>
  agents.length === 0 ? rules : [...rules, ...agents.flatMap((agent) => agent.rules)];
