// How a broken rule is told. A rule with a message of its own keeps its conditions to itself, since the model reads this too.
import type { Precedent, Rule } from '../../config/rules.js';
import { times } from '../../signals/numbers.js';
import { spoken } from '../../steps/symbols.js';
import type { Step } from '../../steps/timeline.js';

const LONGEST_CONDITION = 200;

export const nameOf = ({ action }: Step): string => action.tool ?? spoken(action.symbol);

function shown({ message }: Rule, condition: string): string {
  const line = condition.replace(/\s+/g, ' ');
  return message || line.length > LONGEST_CONDITION ? "the rule's condition holds" : line;
}

function qualified(rule: Rule, { same, when }: Precedent): string {
  const names = same && ` with the same ${Object.keys(same).join(' and ')}`;
  return `${names ?? ''}${when ? `, where ${shown(rule, when)}` : ''}`;
}

export const needsStep = (rule: Rule): string =>
  `needs a successful ${spoken(rule.requires!.step!)} first${qualified(rule, rule.requires!)}`;

export const needsTurn = (rule: Rule): string =>
  `needs the user's latest turn to be one where ${shown(rule, rule.requires!.user!)}`;

export function comesAfter(rule: Rule, earlier: Step | undefined): string {
  const { user } = rule.not_after!;
  const parts = [
    earlier && nameOf(earlier) + qualified(rule, rule.not_after!),
    user && `a turn of the user's where ${shown(rule, user)}`,
  ];
  return `must not come after ${parts.filter(Boolean).join(', and ')}`;
}

export const comesTooOften = ({ at_most, per }: Rule, count: number): string =>
  at_most === 0
    ? 'is forbidden'
    : `is allowed ${times(at_most!)}${per ? ` for each ${per.join(' and ')}` : ''}, and this makes it ${times(count)}`;

/** The whole reason. With `erred`, the rule's own `when` could not be evaluated, and so counted as true. */
export function reasonOf(rule: Rule, what: string, erred = false): string {
  const when = rule.when ? `${what.includes(',') ? ',' : ''} when ${shown(rule, rule.when)}` : '';
  const fault = erred ? ', and an argument that this reads is missing or has another type' : '';
  return `rule ${rule.name}: ${what}${when}${fault}${rule.message ? `. ${rule.message}` : ''}`;
}
