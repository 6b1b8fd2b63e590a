// The recordings of past releases in test/fixtures/released, and the one rule by which they are compared.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';
import { expect } from 'vitest';

const FOLDER = 'test/fixtures/released';

export { CLI } from './command.js';

export const RELEASES = readdirSync(FOLDER, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

export const recording = (release, name) =>
  JSON.parse(brotliDecompressSync(readFileSync(join(FOLDER, release, `${name}.json.br`))).toString());

/** The wording of a learned alarm's reason may improve. Its second half, which gives the model's own figures, stays. */
function reworded(value, key = '') {
  if (typeof value === 'string' && /reason$/.test(key) && value.includes('; '))
    return expect.stringContaining(value.slice(value.indexOf('; ')));
  if (Array.isArray(value)) return value.map((item) => reworded(item));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, reworded(inner, name)]));
}

/** Past releases listed no problem for an alarm from the learned score, and did not count such a run for that. */
function withoutUnusual(list, recorded) {
  if (!list.problems) return list;
  const unusual = list.problems.filter(({ finding }) => finding === 'unusual');
  const added = list.runsWithProblems - recorded.runsWithProblems;
  const explained = added > 0 && added <= unusual.reduce((count, { runs }) => count + runs, 0);
  const problems = list.problems.filter((problem) => !unusual.includes(problem));
  return { ...list, problems, runsWithProblems: list.runsWithProblems - (explained ? added : 0) };
}

/** Each recorded attribute and field must have its recorded value. A later release may add others. */
export function expectRecorded(actual, recorded) {
  const comparable = { ...actual, lists: actual.lists?.map((list, i) => withoutUnusual(list, recorded.lists[i])) };
  for (const [part, value] of Object.entries(recorded))
    expect.soft(comparable[part], part).toMatchObject(reworded(value));
}
