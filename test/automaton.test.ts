import { expect, test } from 'vitest';
import { learnFrom, scoreEach, startEngine } from './support/engine.js';
import { request, tool, toolRun } from './support/spans.js';

const learn = (runs, settings) =>
  learnFrom(
    runs.map((names, i) => request(toolRun(`past${i}`, [...names]))),
    settings,
  );

// init→a 4; a→b 3, a→c 1; b→a 1. With α = 1 and |A| = 4 (a, b, c, unknown), P = (C + 1) / (ΣC + 4).
const PAST = ['ab', 'aba', 'ab', 'ac'];

test('surprise, cross-entropy and cycle rate match values worked out by hand', async () => {
  const models = await learn(PAST, { learn: { smoothing: 1 } });
  const verdicts = scoreEach(toolRun('t', [...'abaczb']), { models });
  const bits = [5 / 8, 4 / 8, 2 / 5, 2 / 8, 1 / 4, 1 / 4].map((p) => -Math.log2(p));
  const steps = verdicts.slice(0, 6);
  expect(steps.map((v) => v.surprise)).toEqual(bits.map((value) => expect.closeTo(value, 12)));
  expect(steps[2].cross_entropy).toBeCloseTo((bits[0] + bits[1] + bits[2]) / 3, 12);
  expect(steps.map((v) => v.cycle_rate)).toEqual([0, 0, 1 / 3, 1 / 4, 1 / 5, 2 / 6]);
  expect(steps.slice(0, 2).map((v) => v.next_activity)).toEqual(['tool:b', 'tool:a']);
  // a→c was seen once and is dropped; b→a was seen once too, but is b's only exit.
  expect(steps.map((v) => v.unseen_transition)).toEqual([false, false, false, true, true, true]);
  expect(verdicts[6]['run.fitness']).toBe(0.5);
});

test("after a miss, the run goes on from the symbol's own state", async () => {
  const verdicts = scoreEach(toolRun('t', [...'bab']), { models: await learn(PAST) });
  expect(verdicts.slice(0, 3).map((v) => v.unseen_transition)).toEqual([true, false, false]);
});

test('the same spans in any order give the same model', async () => {
  const spans = PAST.flatMap((names, i) => toolRun(i, [...names]));
  const scattered = [...spans, ...spans].reverse().map((one) => request([one]));
  expect((await learnFrom(scattered)).version).toBe((await learnFrom([request(spans)])).version);
});

test('the model is chosen by service, environment and agent, and falls back to the service', async () => {
  const resource = (environment) => ({ 'service.name': 'shop', 'deployment.environment.name': environment });
  const step = (trace, name) => [tool('a', { trace, attributes: { 'gen_ai.agent.name': name } })];
  const past = [
    ['prod', 'x'],
    ['prod', 'y'],
    ['test', undefined],
  ].flatMap(([environment, name]) =>
    [1, 2, 3, 4, 5].map((i) => request(step(`${name}${i}`, name), resource(environment))),
  );
  const { send } = startEngine({ models: await learnFrom(past) });
  const chosen = (given, name) =>
    send(step(`${JSON.stringify(given)}${name}`, name), { resource: given })[0].model?.split('@')[0];
  expect(chosen(resource('prod'), 'x')).toBe('shop/x');
  expect(chosen(resource('prod'), 'new')).toBe('shop (prod)');
  expect(chosen(resource('new'), undefined)).toBe('shop');
  expect(chosen({ 'service.name': 'other' }, 'x')).toBeUndefined();
});

test('a busy service gives way in the sample, and a quiet one keeps all its runs', async () => {
  const runs = (service, count) =>
    Array.from({ length: count }, (_, i) => request(toolRun(service + i, ['a']), { 'service.name': service }));
  const models = await learnFrom([...runs('busy', 500), ...runs('quiet', 10)], { learn: { max_spans: 500 } });
  expect(models.all.map(({ data }) => [data.service, data.runs])).toEqual([
    ['busy', 40],
    ['quiet', 10],
  ]);
});
