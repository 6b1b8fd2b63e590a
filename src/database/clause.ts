// Pieces of SQL that carry their own parameters, so that no query has to list those in order.
import { LIST, type Value } from './sqlite.js';

export type Clause = [sql: string, ...values: Value[]];

/**
 * A clause from a template. A value in it becomes a parameter, and another clause is spliced in.
 *
 * @example sql.column(...clause`SELECT run FROM runs WHERE ${oneOf('profile', ids)} AND at > ${since}`)
 */
export function clause(texts: TemplateStringsArray, ...parts: (Clause | Value)[]): Clause {
  const clauses = parts.map((part): Clause => (Array.isArray(part) ? part : ['?', part]));
  return [String.raw({ raw: texts }, ...clauses.map(([sql]) => sql)), ...clauses.flatMap(([, ...values]) => values)];
}

const joining =
  (operator: string, ofNone: string) =>
  (...clauses: (Clause | false | undefined)[]): Clause => {
    const given = clauses.filter((each): each is Clause => Boolean(each));
    return [given.map(([sql]) => `(${sql})`).join(operator) || ofNone, ...given.flatMap(([, ...values]) => values)];
  };

export const allOf = joining(' AND ', '1');
export const anyOf = joining(' OR ', '0');

export const oneOf = (column: string, values: readonly Value[]): Clause => [
  `${column} IN ${LIST}`,
  JSON.stringify(values),
];
