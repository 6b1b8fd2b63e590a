// Measures the comparison of releases: its verdicts, its false claims, what it sees, and its speed.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { readRuns } from '../dist/cli/compare-sides.js';
import { configOf } from '../dist/cli/options.js';
import { readLabelFile } from '../dist/files/labels.js';
import { compare } from '../dist/insights/compare/comparison.js';
import { frequencies, groupBy } from '../dist/ml/collections.js';
import { mean } from '../dist/ml/data.js';
import { seeded, shuffled } from '../dist/ml/random.js';
import { finish } from '../dist/otlp/work.js';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    converter: { type: 'string' },
    corpora: { type: 'string', default: 'tau2-retail,assistant' },
    only: { type: 'string', default: '' },
    trials: { type: 'string', default: '200' },
  },
});
const [folder] = positionals;
if (!folder) {
  console.error(
    'usage: npm run bench:compare -- DATA_FOLDER [--converter PROGRAM] [--corpora NAME,NAME] [--trials COUNT] [--only REGEX]',
  );
  process.exit(2);
}
let random;
const trials = Number(flags.trials);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const shareOf = (count, trial) => percent(Array.from({ length: count }, trial).filter(Boolean).length / count);
const differs = (...args) => finish(compare(...args)).verdict !== 'same';
const draw = (runs, count) => shuffled(runs, random).slice(0, count);

/** A corpus by LLM, the largest first. Its runs hide the LLM's name and price, and the outcomes. */
async function readCorpus(corpus) {
  const work = mkdtempSync(join(tmpdir(), 'agent-fsm-bench-'));
  process.on('exit', () => rmSync(work, { recursive: true }));
  const [spans, labels] = ['spans.jsonl', 'labels.csv'].map((name) => join(work, name));
  const converter = [flags.converter ?? join(folder, '../tools/to-otlp'), '--labels', labels];
  execFileSync('sh', ['-c', '"$@" > "$0"', spans, ...converter, join(folder, `runs/${corpus}.jsonl.gz`)]);
  const read = await readRuns([spans], readLabelFile(labels), configOf({ groupBy: 'task.id' }));
  const all = read.map(({ behaviour }) => behaviour);
  const shareSolved = (trials) => mean(trials.map(({ failed }) => Number(!failed)));
  return [...groupBy(all, ({ llms }) => llms[0])]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([llm, own]) => ({
      llm,
      runs: own.map((run) => ({ ...run, llms: [], dollars: undefined, failed: undefined })),
      solved: new Map([...groupBy(own, ({ group }) => group)].map(([task, trials]) => [task, shareSolved(trials)])),
    }));
}
const corpora = new Map();
for (const corpus of flags.corpora.split(',')) corpora.set(corpus, await readCorpus(corpus));
const llms = [...corpora.values()][0].filter(({ runs }) => runs.length >= 100).map(({ llm, runs }) => [llm, runs]);

/** Each stronger and weaker LLM whose shares of solved tasks differ by a fifth or more, on 20 or more tasks of both. */
const pairsIn = (corpus) =>
  corpus.flatMap((strong) =>
    corpus.flatMap((weak) => {
      const gaps = [...strong.solved].flatMap(([task, share]) =>
        weak.solved.has(task) ? share - weak.solved.get(task) : [],
      );
      return gaps.length >= 20 && mean(gaps) >= 0.2 - 1e-9 ? { strong, weak, tasks: gaps.length } : [];
    }),
  );

const measures = {
  shop() {
    for (const version of ['1.0.1', '1.1.0', '1.2.0']) {
      const files = ['1.0.0', version].map((each) => join(folder, `shop/${each}.jsonl.gz`));
      const { stdout } = spawnSync(process.execPath, ['dist/cli/main.js', 'compare', ...files, '--json']);
      const { verdict, changes } = JSON.parse(stdout);
      console.log(`shop, 1.0.0 against ${version}: ${verdict}. ${changes[0]?.what ?? ''}`);
    }
  },

  pairs() {
    const verdictOf = (before, after) => finish(compare(before.runs, after.runs, { paired: true })).verdict;
    const rows = [...corpora].flatMap(([corpus, own]) =>
      pairsIn(own).map(({ strong, weak, tasks }) => {
        const [down, up] = [verdictOf(strong, weak), verdictOf(weak, strong)];
        console.log(`${corpus}, ${tasks} tasks, ${strong.llm} to ${weak.llm}: ${down}; the other way: ${up}`);
        return { corpus, down, up };
      }),
    );
    for (const [name, some] of [...groupBy(rows, ({ corpus }) => corpus), ['all', rows]]) {
      const tally = (way) =>
        [...frequencies(some.map((row) => row[way]))]
          .map(([verdict, count]) => `${verdict} ${count} (${percent(count / some.length)})`)
          .sort()
          .join(', ');
      console.log(
        `${name}, ${some.length} pairs. The weaker as candidate: ${tally('down')}. The stronger: ${tally('up')}`,
      );
    }
  },

  halves() {
    for (const { llm, runs } of [...corpora.values()].flat().filter(({ runs }) => runs.length >= 50)) {
      const claims = (paired) =>
        shareOf(trials, () => {
          const order = shuffled(runs, random);
          // Paired, each task's trials are dealt to the sides in turn.
          const dealt = paired ? [...groupBy(order, ({ group }) => group).values()].flat() : order;
          return differs(...[0, 1].map((side) => dealt.filter((_, i) => i % 2 === side)), { paired });
        });
      const repeats = new Set(runs.map(({ group }) => group)).size <= runs.length / 2;
      console.log(
        `halves of ${llm}, ${runs.length} runs: not same in ${claims(false)}${repeats ? `; paired, ${claims(true)}` : ''}`,
      );
    }
  },

  suites() {
    for (const [llm, runs] of llms) {
      const tasks = [...groupBy(runs, ({ group }) => group).values()].filter(({ length }) => length > 1);
      if (tasks.length < 30) continue;
      const claims = shareOf(trials, () => {
        const pairs = draw(tasks, 30).map((own) => draw(own, 2));
        return differs(...[0, 1].map((side) => pairs.map((pair) => pair[side])), { paired: true });
      });
      console.log(`30 tasks of ${llm}, one trial against another: not same in ${claims}`);
    }
  },

  llms() {
    for (const [i, [first, before]] of llms.entries()) {
      for (const [second, after] of llms.slice(i + 1)) {
        const seen = (size) => shareOf(trials / 2, () => differs(draw(before, size), draw(after, size)));
        console.log(`${first} against ${second}: seen in ${seen(100)} at 100 runs a side, ${seen(50)} at 50`);
      }
    }
  },

  detectable() {
    for (const size of [20, 50, 200].filter((each) => 2 * each <= llms[0][1].length)) {
      let stated = 0;
      const seen = shareOf(trials, () => {
        const runs = draw(llms[0][1], 2 * size);
        const [before, after] = [runs.slice(0, size), runs.slice(size)];
        const { detectable } = finish(compare(before, after));
        stated += detectable / trials;
        const faulty = after.map((run) =>
          random() < detectable ? { ...run, findings: [...run.findings, ['new']] } : run,
        );
        return finish(compare(before, faulty)).verdict === 'worse';
      });
      console.log(`${size} runs a side: a new fault at the stated rate, ${percent(stated)}, is seen in ${seen}`);
    }
  },

  speed() {
    // Each is a copy of its own that shares its checks, as it would be if it had been read.
    const copyOf = ({ checks, ...run }) => ({ ...JSON.parse(JSON.stringify(run)), checks });
    const [before, after] = [llms[0], llms[1] ?? llms[0]].map(([, runs]) =>
      Array.from({ length: 100_000 }, () => copyOf(runs[Math.floor(random() * runs.length)])),
    );
    const [start, cpu] = [performance.now(), process.cpuUsage()];
    const { verdict } = finish(compare(before, after));
    const seconds = [(performance.now() - start) / 1e3, process.cpuUsage(cpu).user / 1e6].map((each) =>
      each.toFixed(1),
    );
    const peak = Math.round(process.resourceUsage().maxRSS / 1024);
    console.log(
      `100,000 runs a side: ${verdict} in ${seconds[0]} s (${seconds[1]} s of CPU), with a peak of ${peak} MB`,
    );
  },
};

for (const [name, measure] of Object.entries(measures)) {
  random = seeded(1);
  if (new RegExp(flags.only).test(name)) measure();
}
