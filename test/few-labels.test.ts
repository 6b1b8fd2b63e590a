import { expect, test } from 'vitest';
import { summaryToStore } from '../src/archive/stored-summary.js';
import { mean } from '../src/ml/data.js';
import { auroc } from '../src/ml/statistics.js';
import { corpus, labelsCsv } from './support/corpus.js';
import { learnFrom, startEngine } from './support/engine.js';
import { learning } from './support/learning.js';
import { cli, scratch } from './support/processes.js';
import { lines } from './support/spans.js';

const requestsOf = (runs) => runs.map((run) => run.request);
const some = (runs, failures, successes) => [
  ...runs.filter(({ failed }) => failed).slice(0, failures),
  ...runs.filter(({ failed }) => !failed).slice(0, successes),
];
const past = corpus(120);
const fresh = corpus(200, { seed: 2 });
const endsOf = (runs, models) => {
  const { send } = startEngine({ models });
  return runs.map(({ spans }) => send(spans).at(-1));
};

test('ten labels give a risk that ranks new runs, and leave the alarm as it is without labels', async () => {
  const models = await learnFrom(requestsOf(past), {}, some(past, 4, 6));
  const ends = endsOf(fresh, models);
  const risks = ends.map((end) => end['run.risk']);
  expect(
    auroc(
      risks,
      fresh.map(({ failed }) => failed),
    ),
  ).toBeGreaterThan(0.75);
  expect(Math.abs(mean(risks) - 0.4)).toBeLessThan(0.15);
  const alarms = (each) => each.map((end) => end['run.alarm']);
  expect(alarms(ends)).toEqual(alarms(endsOf(fresh, await learnFrom(requestsOf(past)))));
  expect(ends.filter((end) => 'run.suspect' in end)).toEqual([]);
});

test.each([
  ['nine labels', 4, 5, {}],
  ['one failure', 1, 30, {}],
  ['fewer than an explicit learn.min_labels', 14, 30, { learn: { min_labels: 15 } }],
])('%s give no risk', async (_, failures, successes, settings) => {
  const models = await learnFrom(requestsOf(past), settings, some(past, failures, successes));
  expect(models.all[0].main.risk).toBeUndefined();
});

test('a service gives a provisional risk from ten labels, and a full one once it has enough', async () => {
  const it = await learning();
  const runs = corpus(200);
  await it.send(runs);
  await it.rebuild();
  const after = async (labelled) => {
    await it.label(labelled);
    const { result } = await it.rebuild();
    const [{ risk, provisional = false }] = (await it.api('GET /v1/models')).agents;
    return [result, risk, provisional];
  };
  expect(await after(some(runs, 4, 6))).toEqual(['promoted', true, true]);
  expect(await it.probe()).toHaveProperty('risk');
  expect(await after(runs)).toEqual(['promoted', true, false]);
});

test('run.suspect keeps to its own budget, is only on the last span, and raises no alarm', async () => {
  const models = await learnFrom(
    requestsOf(past),
    { learn: { suspect_share: 0.3 }, alarm: { false_alarms: 0.02 } },
    past,
  );
  const ends = endsOf(fresh, models);
  const share = (failed) => mean(ends.filter((_, i) => fresh[i].failed === failed).map((end) => +end['run.suspect']));
  expect(share(true)).toBeGreaterThan(0.7);
  expect(share(false)).toBeLessThan(0.4);
  expect(ends.some((end) => end['run.suspect'] && !end['run.alarm'])).toBe(true);
  const steps = startEngine({ models }).send(fresh[0].spans).slice(0, -1);
  expect(steps.filter((step) => 'run.suspect' in step)).toEqual([]);
});

test('a conversation is suspect only once it closes, in its summary and in problems', async () => {
  const [before, runs] = [corpus(120, { turns: true }), corpus(30, { turns: true, seed: 2 })];
  const models = await learnFrom(requestsOf(before), {}, before);
  const closed = [];
  const { engine, send } = startEngine({ models, observer: { closed: (run) => closed.push(summaryToStore(run)) } });
  expect(runs.flatMap(({ spans }) => send(spans)).filter((span) => 'run.suspect' in span)).toEqual([]);
  expect([...engine.runs.all.values()].filter((run) => summaryToStore(run).suspect)).toEqual([]);
  engine.expire(1_801_000);
  const suspects = closed.filter(({ suspect }) => suspect).map(({ ids }) => ids[0]);
  expect(suspects.filter((id) => runs.find((run) => run.id === id).failed).length).toBeGreaterThan(suspects.length / 2);

  const model = scratch().file('model.json', JSON.stringify(models.file));
  const { problems } = JSON.parse(
    cli(['problems', '--json', '--model', model], { input: lines(requestsOf(runs)) }).stdout,
  );
  expect(problems.at(-1)).toMatchObject({ finding: 'suspect', runs: suspects.length });
});

test('evaluate shows a learning curve, suspect runs, and both ways to make next_set', () => {
  const flags = ['--json', '--labels', scratch().file('labels.csv', labelsCsv(past.slice(0, 70)))];
  const [agent] = JSON.parse(
    cli(['evaluate', ...flags], { input: lines(requestsOf(past.slice(0, 70))) }).stdout,
  ).agents;
  expect(agent.learning_curve.map(({ labels }) => labels)).toEqual([10, 20, 40, 56]);
  for (const { auroc } of agent.learning_curve) expect(auroc.value).toBeGreaterThan(0.7);
  expect(agent.suspect.failures_caught.value).toBeGreaterThan(0.4);
  const { threshold, policy, cost_saved_by_policy: saved } = agent.next_set;
  expect(saved.value).toBeCloseTo(threshold.cost.value - policy.cost.value);
  expect(policy.coverage.value - policy.coverage.low).toBeCloseTo(Math.sqrt(Math.log(40) / 140));
});
