import { distance } from 'fastest-levenshtein';
import type { Rule } from '../../config/rules.js';
import type { Config } from '../../config/schema.js';
import type { Models } from '../../model/models.js';
import type { Action } from '../../steps/record.js';
import { isNamedBy } from '../../steps/symbols/effects.js';
import { spoken } from '../../steps/symbols/symbols.js';

const NEAREST = 3;

/** The different steps that a service is known to take. */
export interface Vocabulary {
  service: string;
  actions: readonly Action[];
}

function nearest(pattern: string, actions: readonly Action[]): string[] {
  const names = new Set(actions.flatMap(({ symbol, tool }) => (tool ? [symbol, `tool:${tool}`] : symbol)));
  return Array.from(names, (name) => ({ name, edits: distance(spoken(pattern), spoken(name)) }))
    .sort((a, b) => a.edits - b.edits || (a.name < b.name ? -1 : 1))
    .slice(0, NEAREST)
    .map(({ name }) => JSON.stringify(name));
}

/**
 * A warning for each name in a rule that fits no known step. A rule of one agent may name a step of another, so it is
 * held against its whole service. Nothing is said of a service whose steps are not known.
 */
export function unknownNames(config: Config, known: readonly Vocabulary[], where: string): string[] {
  const scopes: { service?: string | undefined; rules: Rule[] }[] = [config, ...config.agents];
  const warnings = scopes.flatMap(({ service, rules }) => {
    const actions = known.flatMap((each) => (service === undefined || each.service === service ? each.actions : []));
    if (actions.length === 0) return [];
    return rules.flatMap(({ name, step, requires, not_after }) =>
      [step, requires?.step, not_after?.step].flatMap((pattern) =>
        pattern === undefined || actions.some((action) => isNamedBy(pattern, action))
          ? []
          : `the rule "${name}" names "${pattern}", which fits no step in ${where}; the nearest are ${nearest(pattern, actions).join(', ')}`,
      ),
    );
  });
  return [...new Set(warnings)];
}

const actionOf = (symbol: string): Action =>
  ({ symbol, tool: symbol.startsWith('tool:') ? spoken(symbol) : undefined }) as Action;

/** The same, against a model's symbols. A model that has one symbol for all tools cannot tell. */
export function unknownToModel(config: Config, models: Models | undefined): string[] {
  if (!models || config.symbols.granularity === 'type') return [];
  const known = models.all.map(({ data, automaton }) => ({
    service: data.service,
    actions: automaton.symbols.map(actionOf),
  }));
  return unknownNames(config, known, 'the model');
}
