import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { InputError } from './input-error.js';
import { section } from './parts.js';
import { actionSchema } from './rules.js';
import { readYaml } from './yaml-file.js';

const PRESETS = ['agent-workflow'];

const name = z.union([z.string(), z.number()]).transform((given) => String(given).trim());
const names = z.preprocess((given) => [given ?? []].flat(), z.array(name));
const positiveInteger = z.preprocess(
  (given) => (typeof given === 'string' ? Number(given) : (given ?? undefined)),
  z.int().positive().optional(),
);
const flag = z.boolean().nullish();

const stateSchema = section({ symbols: names, next: names, terminal: flag, optional: flag });

/** A machine that a person has written down. docs/guides/rules.md explains each key. */
const declaredSchema = z
  .strictObject({
    version: positiveInteger.refine((version = 1) => version === 1, 'this release reads version 1'),
    initial: name.nullish(),
    limit: positiveInteger.transform((limit) => limit ?? 50),
    iteration: name.nullish(),
    action: actionSchema.nullish(),
    states: z.record(z.string(), stateSchema).refine((states) => Object.keys(states).length > 0, 'it needs a state'),
  })
  .superRefine(({ states, initial, iteration }, context) => {
    const addIssue = (message: string, ...path: PropertyKey[]): void =>
      context.addIssue({ code: 'custom', message, path });
    const check = (state: string | null | undefined, ...path: PropertyKey[]): void => {
      if (state && !Object.hasOwn(states, state)) addIssue(`there is no state "${state}"`, ...path);
    };
    const owners = new Map<string, string>();
    check(initial, 'initial');
    check(iteration, 'iteration');
    for (const [state, { symbols, next, terminal }] of Object.entries(states)) {
      for (const other of next) check(other, 'states', state, 'next');
      if (terminal && next.length > 0) addIssue('a terminal state can have no next', 'states', state, 'next');
      for (const symbol of symbols) {
        if ((owners.get(symbol) ?? state) !== state)
          addIssue(`"${symbol}" already belongs to ${owners.get(symbol)}`, 'states', state, 'symbols');
        if (symbol.slice(0, -1).includes('*'))
          addIssue(`"${symbol}": a * can only stand at the end`, 'states', state, 'symbols');
        owners.set(symbol, state);
      }
    }
  });

export type Declaration = z.output<typeof declaredSchema>;

/** Takes the name of a preset, or the path of a file. */
export function loadDeclaration(source: string): Declaration {
  const file = PRESETS.includes(source)
    ? fileURLToPath(new URL(`../../presets/${source}.yaml`, import.meta.url))
    : source;
  const { content, placeOf } = readYaml(file, 'declared machine');
  const result = declaredSchema.safeParse(content);
  if (result.success) return result.data;
  const describe = ({ path, message }: z.core.$ZodIssue): string =>
    `${placeOf(path)}: ${path.join('.') || 'the machine'}: ${message}`;
  throw new InputError(result.error.issues.map(describe).join('\n'));
}
