// A signal that the product does not have is added here as any would be: one declaration, and one entry in the list.
import { expect, test, vi } from 'vitest';
import { parseModels } from '../src/model/file.js';
import { ATTRIBUTES } from '../src/sdk/attributes.js';
import { corpus } from './support/corpus.js';
import { learnFrom, scoreEach, startEngine } from './support/engine.js';
import { tool, toolRun } from './support/spans.js';

vi.mock('../src/signals/index.js', async (original) => {
  const { slots } = await import('../src/signals/state.js');
  const { defineFinding } = await import('../src/signals/signal.js');
  const slot = slots('edits');
  const count = ({ values }) => values[slot.edits];
  const finding = defineFinding({
    name: 'edits',
    revision: 3,
    tag: 501,
    about: 'The run edits a great deal.',
    title: 'Many edits',
    advice: 'Edit less.',
    needs: [],
    alarms: true,
    detect: (state) => (count(state) > 7 ? count(state) : 0),
    explain: () => ({ tool: 'edit', reason: 'many edits', since: 3 }),
  });
  const edits = {
    ...finding,
    step({ values }, { action }) {
      if (action.tool === 'edit') values[slot.edits]++;
    },
    attributes: { ...finding.attributes, edits: { tag: 500, type: 'int', when: 'always', about: 'Edits so far.' } },
    annotate(state, out) {
      out.edits = count(state);
    },
    features: { edits: ['The number of edits', count] },
    symptoms: () => ({ edits: { priority: 0, now: count, say: (n) => `it has edited ${n} times` } }),
  };
  return { SIGNALS: [...(await original()).SIGNALS, edits] };
});

const past = corpus(200);
const requests = past.map((run) => run.request);

/** The model as a release without the signal, or with another revision of it, would have learned it. */
function learnedEarlier({ file }, signals) {
  const content = structuredClone(file);
  for (const predictor of [content.models[0].withContent, content.models[0].withoutContent]) {
    predictor.signals = signals(predictor.signals);
    delete predictor.reference.rarity.edits;
  }
  return parseModels(content, 'test');
}

test('its attribute is written, stored for duplicates and exported as a key', () => {
  const { send } = startEngine();
  const spans = toolRun('t', ['edit', 'test', 'edit']);
  expect([...send(spans), ...send(spans)].map(({ edits }) => edits)).toEqual([1, 1, 2, undefined, 1, 1, 2, undefined]);
  expect(ATTRIBUTES.edits).toBe('agent_fsm.edits');
});

test('its finding raises the alarm where there is no model', () => {
  const raised = scoreEach(toolRun('t', Array(9).fill('edit'))).filter((each) => each.alarm_raised);
  expect(raised).toMatchObject([{ step: 8, 'found.edits': true, reason: 'many edits' }]);
});

test('a new model lists it, and learns from its feature and its symptom', async () => {
  const { main } = (await learnFrom(requests, {}, past)).all[0];
  expect(main).toMatchObject({ signals: { edits: 3 }, reference: { rarity: { edits: expect.any(Array) } } });
  expect(main.risk.features).toContain('edits');
});

test.each([
  ['lists no signals', () => undefined],
  ['does not list it', ({ edits: _, ...others }) => others],
  ['lists an earlier revision', (all) => ({ ...all, edits: 2 })],
])('it cannot alarm under a model that %s', async (_, signals) => {
  const models = learnedEarlier(await learnFrom(requests), signals);
  const alarms = past.filter(({ spans }) => scoreEach(spans, { models }).some((each) => each.alarm_raised));
  expect(alarms.length).toBeLessThanOrEqual(10);

  for (const predictor of [models.file.models[0].withContent]) predictor.alarm.high = 1e9;
  const settings = { findings: { skipped_step: 'off' } };
  const last = scoreEach(toolRun('t', Array(9).fill('edit')), { models, settings }).at(-2);
  expect(last).toMatchObject({ alarm: false, risk_level: 'elevated', reason: expect.stringMatching(/^many edits/) });
});

test('a classifier that rests on another revision of it gives no risk, rather than a wrong one', async () => {
  const models = learnedEarlier(await learnFrom(requests, {}, past), (all) => ({ ...all, edits: 2 }));
  const [first] = scoreEach([tool('edit', { args: 'x' })], { models });
  expect([first.risk, first.surprise]).toEqual([undefined, expect.any(Number)]);
});
