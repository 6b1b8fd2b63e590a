// How a broken rule is told.
import type { Precedent, Rule } from '../../config/rules.js';
import { times } from '../../signals/numbers.js';
import { spoken } from '../../steps/symbols/symbols.js';
import type { Step } from '../../steps/timeline/timeline.js';

const LONGEST_CONDITION = 200;

export const nameOf = ({ action }: Step): string => action.tool ?? spoken(action.symbol);

function shown(condition: string): string {
  const line = condition.replace(/\s+/g, ' ');
  return line.length > LONGEST_CONDITION ? "the rule's condition holds" : line;
}

function qualified({ same, when }: Precedent): string {
  const names = same && ` with the same ${Object.keys(same).join(' and ')}`;
  return `${names ?? ''}${when ? `, where ${shown(when)}` : ''}`;
}

export const needsStep = (rule: Rule): string =>
  `needs a successful ${spoken(rule.requires!.step!)} first${qualified(rule.requires!)}`;

export const needsTurn = (rule: Rule): string =>
  `needs the user's latest turn to be one where ${shown(rule.requires!.user!)}`;

export function comesAfter(rule: Rule, earlier: Step | undefined): string {
  const { user } = rule.not_after!;
  const parts = [
    earlier && nameOf(earlier) + qualified(rule.not_after!),
    user && `a turn of the user's where ${shown(user)}`,
  ];
  return `must not come after ${parts.filter(Boolean).join(', and ')}`;
}

export const comesTooOften = ({ at_most, per }: Rule, count: number): string =>
  at_most === 0
    ? 'is forbidden'
    : `is allowed ${times(at_most!)}${per ? ` for each ${per.join(' and ')}` : ''}, and this makes it ${times(count)}`;

/** The whole reason. With `erred`, the rule's own `when` could not be evaluated, and so counted as true. */
export function reasonOf(rule: Rule, what: string, erred = false): string {
  const when = rule.when ? `${what.includes(',') ? ',' : ''} when ${shown(rule.when)}` : '';
  const fault = erred ? ', and an argument that this reads is missing or has another type' : '';
  return `rule ${rule.name}: ${what}${when}${fault}${rule.message ? `. ${rule.message}` : ''}`;
}
