// Claims are learned from synthetic conversations in German, of which the phrases know nothing.
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { seeded } from '../src/ml/random.js';
import { wordAt } from '../src/steps/hashing/fingerprint.js';
import { Recorder } from '../src/steps/recorder.js';
import { learnFrom } from './support/engine.js';
import { call, findingsIn, play, says, spansOf, times, user } from './support/scripts.js';
import { request } from './support/spans.js';

const CLAIMS = [
  'Der Betrag wurde erstattet.',
  'Erledigt, der Betrag wurde soeben erstattet.',
  'Ihr Geld wurde erstattet.',
];
const OTHERS = ['Wie lautet Ihre Nummer bitte?', 'Soll ich den Betrag erstatten?', 'Ihr Paket ist noch unterwegs.'];
const opening = (n) => [
  user('Mein Kessel ist kaputt'),
  says(OTHERS[n % 3]),
  user(`Nummer ${n}`),
  call('get_order', { n }, { n }),
];
const refund = (result = 'ok') => call('issue_refund', { all: true }, result);
const learn = (count, reply = (n) => CLAIMS[n % 3], settings = {}) =>
  learnFrom(
    times(count, (n) => request(spansOf([...opening(n), refund(), says(reply(n))], { id: n }))),
    settings,
  );
const claimsOf = (models) => models.file.models[0].withContent.norms.claims;

const models = await learn(60, (n) => CLAIMS[n % 3] + (n === 7 ? ' Zwiebelturm' : ''));
const found = (lines, options) => findingsIn(play([...opening(0), ...lines], { models, ...options }));

test('a claim with no write, or with one that failed, is found only with the model', () => {
  for (const lines of [[says(CLAIMS[1])], [refund('Error: not eligible'), says(CLAIMS[0])]]) {
    expect(found(lines)).toEqual(['false_success']);
    expect(found(lines, { models: undefined })).toEqual([]);
  }
});

test('a claim after a write, its recap, and other replies are fine', () => {
  expect(found([refund(), says(CLAIMS[0]), user('Wirklich?'), says(CLAIMS[2])])).toEqual([]);
  for (const text of OTHERS) expect(found([says(text)])).toEqual([]);
});

test('a claim is not put down to a failed write where another worked', () => {
  expect(found([refund(), call('cancel_order', {}, 'Error: too late'), says(CLAIMS[0])])).toEqual([]);
});

test('it is not used under another key, or on an LLM that it has not seen', () => {
  expect(found([says(CLAIMS[0])], { settings: { hash_key: 'another' } })).toEqual([]);
  expect(found([says(CLAIMS[0], { llm: 'new-model' })])).toEqual([]);
});

test('the model states its held-out figures, and gives no weight to a word of one run', () => {
  const { recall, falseClaims, weights } = claimsOf(models);
  expect([recall, falseClaims]).toEqual([1, 0]);
  const { digester } = new Recorder(parseConfig({}));
  const weightOf = (word) => weights[wordAt(digester.of(word).words, 0)];
  expect([weightOf('Zwiebelturm'), weightOf('erstattet') > 0]).toEqual([0, true]);
});

test('nothing is learned from too few runs, without words, or where claims sound like other replies', async () => {
  const random = seeded(1);
  expect(claimsOf(await learn(15))).toBeUndefined();
  expect(claimsOf(await learn(30, undefined, { learn: { words: false } }))).toBeUndefined();
  expect(claimsOf(await learn(30, () => OTHERS[Math.floor(3 * random())]))).toBeUndefined();
});
