import { expect, test } from 'vitest';
import { ratesOf } from '../src/database/rates.js';
import { problemRows } from '../src/database/scope.js';
import { seeded } from '../src/ml/random.js';
import { watchRate } from '../src/service/notify/rises.js';
import { databaseOf, summary } from './support/database.js';
import { watched } from './support/rates.mjs';

/** What is told of runs that come in stretches, each as `[runs, rate]`. */
function told(stretches, every = 10) {
  const [random, rates] = [seeded(1), stretches.flatMap(([runs, rate]) => Array(runs).fill(rate))];
  return watched(watchRate, rates.length, (n) => random() < rates[n], { every }).map(({ rise }) =>
    rise ? 'rise' : 'over',
  );
}

// biome-ignore format: a table
test.each([
  ['60 in a row after 100 quiet runs', [[100, 0], [60, 1]], ['rise']],
  ['60 in a row after 10,000', [[10_000, 0], [60, 1]], ['rise']],
  ['60 in a row of a habit', [[100, 0.3], [60, 1]], ['rise']],
  ['a service that has it from its start', [[500, 1]], []],
  ['a few in a row', [[1000, 0], [9, 1], [100, 0]], []],
  ['a rate that only drifts', [[3000, 0.2], [3000, 0.28]], []],
  ['a rate that stays high', [[1000, 0.02], [3000, 0.2]], ['rise']],
  ['a rate that rises further', [[1000, 0.02], [1000, 0.15], [60, 1]], ['rise', 'rise']],
  ['two rises', [[200, 0.02], [60, 1], [200, 0.02], [60, 1]], ['rise', 'over', 'rise']],
])('of a rate, %s', (_, stretches, expected) => {
  expect(told(stretches)).toEqual(expected);
});

test('a rise that is over by the next look is told all the same', () => {
  expect(
    told(
      [
        [1000, 0.01],
        [60, 1],
        [1940, 0.01],
      ],
      500,
    ),
  ).toEqual(['rise', 'over']);
});

test('a steady rate is no news, however often it is looked at', () => {
  expect([0.01, 0.1, 0.5].flatMap((rate) => told([[3000, rate]], 2))).toEqual([]);
});

test('runs that a finding did not judge are no past of it, and young conversations are no sign of a fall', () => {
  const run = (n, judged, findings = []) =>
    summary(n, { start: 1000 * n, end: 1000 * n, at: 1000, checks: { judged }, findings });
  const gaveUp = (n) => [{ name: 'gave_up', marks: true, at: 1000 * (n + 5) }];
  const runs = Array.from({ length: 200 }, (_, n) =>
    n < 100 ? run(n, ['loop']) : run(n, ['gave_up'], n < 120 ? gaveUp(n) : []),
  );
  const { tables } = databaseOf(runs);
  const [[, rate]] = ratesOf(tables, problemRows(tables));
  expect(rate).toMatchObject({ runs: 100, places: { 0: 0, length: 20 }, mature: 95 });
});
