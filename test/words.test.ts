import { beforeAll, expect, test } from 'vitest';
import { seeded } from '../src/ml/random.js';
import { auroc } from '../src/ml/statistics.js';
import { parseModels } from '../src/model/file.js';
import { Fingerprinter, WORD_BITS, wordAt } from '../src/steps/hashing/fingerprint.js';
import { learnFrom, startEngine } from './support/engine.js';
import { agent, chat, hex, request, tool } from './support/spans.js';

/** Synthetic runs of one shape and size. If `telling`, those that fail mostly have other words in a result. */
function runsOf(count, { seed = 1, llm = 'known', telling = true, farewell, aside = () => '' } = {}) {
  const random = seeded(seed);
  return Array.from({ length: count }, (_, n) => {
    const [trace, failed] = [`${seed}-${n}`, random() < 0.4];
    const word = random() < (!telling ? 0.5 : failed ? 0.9 : 0.05) ? 'backordered' : 'dispatching';
    const user = farewell && `${failed ? 'useless' : 'perfect'} ###STOP###`;
    const spans = [
      tool('lookup', { trace, at: 1, args: { n }, result: `parcel ${1000 * seed + n} is ${word} ${aside(n)}` }),
      chat({ trace, at: 3, user, text: 'Here it is.', attributes: { 'gen_ai.request.model': llm } }),
      agent({ trace }),
    ];
    return { id: hex(trace, 32), failed, outcome: failed ? 'failure' : 'success', spans };
  });
}

const learn = (runs, settings) =>
  learnFrom(
    runs.map(({ spans }) => request(spans)),
    settings,
    runs,
  );

function risksOf(runs, models, settings) {
  const { send } = startEngine({ models, settings });
  return runs.map(({ spans }) => send(spans).at(-1)['run.risk']);
}

const aurocOf = (runs, ...rest) =>
  auroc(
    risksOf(runs, ...rest),
    runs.map(({ failed }) => failed),
  );

let models;
beforeAll(async () => {
  models = await learn(runsOf(150, { aside: (n) => (n < 9 ? 'leukaemia' : n < 40 ? 'express' : '') }));
});

test('words tell apart runs whose structure is the same, and the model file holds none of them', () => {
  const file = JSON.stringify(models.file);
  expect(aurocOf(runsOf(100, { seed: 2 }), parseModels(JSON.parse(file), 'copy'))).toBeGreaterThan(0.8);
  expect(file).not.toMatch(/backordered|parcel/);
});

test('a word that fewer than ten runs had leaves no trace in the weights', () => {
  const { seen, recent } = models.file.models[0].withContent.words.ridge;
  const weightsOf = (word) => {
    const column = 3 * WORD_BITS + wordAt(new Fingerprinter('agent-fsm', true).of(word).words, 0);
    return [seen[column], recent[column]];
  };
  expect(weightsOf('leukaemia')).toEqual([0, 0]);
  expect(weightsOf('express')).not.toContain(0);
});

test.each([
  ['an LLM that the model has not seen', { llm: 'new' }, {}],
  ['another hash_key', {}, { hash_key: 'other' }],
  ['words turned off', {}, { learn: { words: false } }],
])('with %s, risk is that of the same model without its words', (_, given, settings) => {
  const file = JSON.parse(JSON.stringify(models.file));
  delete file.models[0].withContent.words;
  const runs = runsOf(10, { seed: 3, ...given });
  expect(risksOf(runs, models, settings)).toEqual(risksOf(runs, parseModels(file, 'without words'), settings));
});

test.each([
  ['they show no gain', { telling: false }, {}],
  ["only the user's closing turn tells", { telling: false, farewell: true }, {}],
  ['they are turned off', {}, { learn: { words: false } }],
])('words add nothing where %s', async (_, given, settings) => {
  const learned = await learn(runsOf(150, given), settings);
  expect(aurocOf(runsOf(100, { seed: 2, ...given }), learned, settings)).toBeLessThan(0.65);
  if (settings.learn) expect(learned.all[0].main.words).toBeUndefined();
});

test('with words turned off, no run keeps their bits', () => {
  const kept = (settings) => {
    const { engine, send } = startEngine({ settings });
    send(runsOf(1)[0].spans);
    return JSON.stringify([...engine.runs.all.values()][0].records).includes('"words"');
  };
  expect([kept({}), kept({ learn: { words: false } })]).toEqual([true, false]);
});
