// Measures the live comparison's false claims: random halves of one LLM's runs, looked at after every ten runs.
import { readRuns } from '../dist/cli/compare-sides.js';
import { configOf } from '../dist/cli/options.js';
import { groupBy } from '../dist/ml/collections.js';
import { seeded, shuffled } from '../dist/ml/random.js';
import { look } from '../dist/training/releases/looks.js';

const [spans, trials = '200', draws = '20'] = process.argv.slice(2);
if (!spans) {
  console.error('usage: node bench/live-releases.mjs SPANS [HALVES] [DRAWS]');
  process.exit(2);
}
const random = seeded(1);
const config = configOf({});
const all = (await readRuns([spans], undefined, config)).map(({ behaviour }) => behaviour);

function claims(baseline, candidate) {
  let release = { status: 'undecided', verdict: 'too_few_runs', looks: 0, changes: [] };
  for (let runs = 10; runs <= candidate.length && release.changes.length === 0; runs += 10)
    release = look(release, baseline.slice(0, runs), candidate.slice(0, runs), config);
  return release.changes.length > 0;
}

for (const [llm, runs] of groupBy(all, ({ llms }) => llms[0])) {
  if (runs.length < 200) continue;
  const half = runs.length >> 1;
  // No LLM has 2,000 runs, so the later looks are reached by drawing with replacement.
  const draw = () => Array.from({ length: 1000 }, () => runs[Math.floor(random() * runs.length)]);
  const halves = (mixed) => claims(mixed.slice(0, half), mixed.slice(half));
  const report = (way, count, trial) =>
    console.log(`${llm}, ${way}: ${Array.from({ length: count }, trial).filter(Boolean).length} claims in ${count}`);
  report(`halves of ${half}`, Number(trials), () => halves(shuffled(runs, random)));
  report('draws of 1000', Number(draws), () => claims(draw(), draw()));
}
