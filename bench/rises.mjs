// How often a steady rate is told as a rise, and how soon a real rise is told. It is a seeded simulation of independent runs.
import { seeded } from '../dist/ml/random.js';
import { watchRate } from '../dist/service/notify/rises.js';
import { watched } from '../test/support/rates.mjs';

const SERVICES = 100;
const risesIn = (seed, count, rateAt, every) => {
  const random = seeded(seed);
  return watched(watchRate, count, (n) => random() < rateAt(n), { every }).filter(({ rise }) => rise);
};
const overServices = (make) => Array.from({ length: SERVICES }, (_, i) => make(i + 1));

console.log(`False messages: ${SERVICES} services of 10,000 runs for each rate, looked at every 10 runs`);
for (const rate of [0.002, 0.01, 0.05, 0.15, 0.3, 0.6])
  console.log(`  ${rate}: ${overServices((seed) => risesIn(seed + 1e6 * rate, 10_000, () => rate, 10)).flat().length}`);

console.log('Rises that last 1,000 runs: the services told, the median runs until then, and those told more than once');
// biome-ignore format: a table
for (const [past, from, to] of [[100, 0, 1], [10_000, 0, 1], [100, 0.15, 1], [10_000, 0.15, 1], [2000, 0.02, 0.2], [2000, 0.02, 0.06], [2000, 0.15, 0.45]]) {
  const all = overServices((seed) => risesIn(seed, past + 1000, (n) => (n < past ? from : to), 10));
  const waits = all.flatMap(([first]) => (first ? first.run - past : [])).sort((a, b) => a - b);
  const again = all.filter(({ length }) => length > 1).length;
  console.log(`  ${from} to ${to} after ${past} runs: ${waits.length}, ${waits[waits.length >> 1]}, ${again}`);
}
