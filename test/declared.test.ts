import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { scoreEach, startEngine } from './support/engine.js';
import { scratch, serve } from './support/processes.js';
import { agent, chat, request, spansIn, tool, toolRun } from './support/spans.js';

const MACHINE = `
limit: 2
iteration: WORK
states:
  LOOK: { symbols: ["tool:get_*"], next: [CHECK] }
  CHECK: { next: [WORK] }
  WORK: { symbols: ["tool:*", "tool:get_paid"], next: [LOOK, DONE] }
  DONE: { symbols: tool:finish, terminal: true }
`;
const machine = (text = MACHINE) => scratch().file('machine.yaml', text);
const standings = (spans, declared) =>
  scoreEach(spans, { settings: { declared } }).map(
    (v) => v['run.violations'] ?? v['declared.kind'] ?? v['declared.state'],
  );

test.each([
  ['get_a get_b edit finish', ['LOOK', 'LOOK', 'WORK', 'DONE', 0]],
  ['get_paid get_a finish', ['transition', 'LOOK', 'transition', 2]],
  ['get_a edit edit get_a edit', ['LOOK', 'WORK', 'WORK', 'LOOK', 'limit', 1]],
  ['get_a edit finish edit finish', ['LOOK', 'WORK', 'DONE', 'terminal', 'DONE', 1]],
])('%s is held to the declared machine', (names, expected) => {
  expect(standings(toolRun('t', names.split(' ')), machine())).toEqual(expected);
});

test('a symbol of no state is a violation that moves nothing, and raises no alarm', () => {
  const spans = [tool('get_a', { at: 1 }), chat({ at: 2, text: 'Hm.' }), tool('edit', { at: 3 })];
  expect(scoreEach(spans, { settings: { agents: [{ service: 'shop', declared: machine() }] } })).toMatchObject([
    { 'declared.violation': false },
    { 'declared.violation': true, 'declared.reason': 'assistant:text belongs to no state', alarm: false },
    { 'declared.violation': false, 'declared.state': 'WORK' },
  ]);
});

test('the preset accepts a plain agent over several turns, and holds a tagged one to its order', () => {
  const plain = (say) => [tool('a', { at: 1 }), tool('b', { at: 2 }), say(3, 'Hi'), say(4, 'And?'), agent()];
  for (const say of [(at, user) => chat({ at, user, text: 'Done.' }), (at) => chat({ at })])
    expect(standings(plain(say), 'agent-workflow')).toEqual(['EXECUTE', 'EXECUTE', 'FINALIZE', 'FINALIZE', 0]);
  const tagged = ['plan', 'decide', 'act', 'observe', 'plan', 'halt', 'act'].map((tag, at) =>
    chat({ at, text: `[ACTION] ${tag}` }),
  );
  expect(standings(tagged, 'agent-workflow')).toEqual([
    'PLAN',
    'DECIDE',
    'EXECUTE',
    'OBSERVE',
    'transition',
    'HALT',
    'terminal',
  ]);
  expect(standings(toolRun('t', Array(51).fill('a')), 'agent-workflow').slice(-3)).toEqual(['EXECUTE', 'limit', 1]);
});

test.each([
  ['next: [CHECK]', 'next: [CHEK]', /machine.yaml:5: states.LOOK.next: there is no state "CHEK"/],
  ['tool:finish', 'tool:get_paid', /already belongs to WORK/],
  ['terminal: true', 'terminal: true, next: LOOK', /a terminal state can have no next/],
  ['limit: 2', 'version: 2', /this release reads version 1/],
  ['limit: 2', 'limits: 2', /limits/],
])('a machine with %s changed to %s is refused', (from, to, message) => {
  expect(() => parseConfig({ declared: machine(MACHINE.replace(from, to)) })).toThrow(message);
});

test('violations are counted by kind', async () => {
  const service = await serve([], { AGENT_FSM_DECLARED: machine() });
  await service.post(request(toolRun('t', ['edit', 'finish'])));
  expect(await service.metric('violations_total{service="shop",kind="transition"}')).toBe(1);
});

test('the Langfuse mirror is text under its own prefix, and a second pass replaces it', () => {
  let document = request([1, 2, 3].map((at) => tool('a', { at, args: 'x', result: 'no' })));
  for (const _ of [1, 2]) {
    const batch = new JsonBatch(document);
    document = JSON.parse(
      batch.encode(startEngine({ settings: { mirror: 'langfuse' } }).engine.process(batch.spans, 0)),
    );
  }
  const alarms = spansIn(document).map(({ attributes }) =>
    attributes
      .filter(({ key }) => key.endsWith('agent_fsm_alarm'))
      .map(({ key, value }) => `${key.split('.')[1]} ${value.stringValue}`),
  );
  expect(alarms).toEqual([['observation false'], ['observation false'], ['observation true', 'trace true']]);
});
