import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { learnFrom, scoreEach, scoreTogether, startEngine, symbolsOf } from './support/engine.js';
import { agent, chat, request, span, tool, toolRun } from './support/spans.js';

const places = (verdicts) => verdicts.map(({ step, activity }) => step && `${step} ${activity}`);

describe.each([
  ['one span a request', scoreEach],
  ['one request', scoreTogether],
])('%s', (_, score) => {
  test('a request and the span that executes it are one step', () => {
    const spans = [
      chat({ at: 1, calls: [{ name: 'a' }] }),
      tool('a', { at: 3 }),
      chat({ at: 5, text: 'Done' }),
      agent(),
    ];
    const verdicts = score(spans);
    expect(places(verdicts)).toEqual(['1 tool:a', '1 tool:a', '2 assistant:text', undefined]);
    expect(verdicts[3]).toEqual({
      'run.steps': 2,
      'run.cycle_rate': 0,
      'run.alarm': false,
      'run.tracer_risk': 0,
      'run.input_tokens': 200,
      'run.output_tokens': 20,
    });
  });

  test("parallel calls keep the model's order, and are claimed by id, else by name", () => {
    const calls = [
      { name: 'a', id: '1' },
      { name: 'a', id: '2' },
      { name: 'b', id: '3' },
      { name: 'b', id: '4' },
    ];
    const tools = [
      tool('b', { at: 3 }),
      tool('a', { at: 4, callId: '2' }),
      tool('b', { at: 5, callId: 'other' }),
      tool('a', { at: 6, callId: '1' }),
    ];
    expect(places(score([chat({ at: 1, calls }), ...tools]))).toEqual([
      '4 tool:b',
      '3 tool:b',
      '2 tool:a',
      '4 tool:b',
      '1 tool:a',
    ]);
  });

  test('a request that was never executed is not claimed in place of its retry', () => {
    const calls = [{ name: 'a' }];
    expect(places(score([chat({ at: 1, calls }), chat({ at: 3, calls }), tool('a', { at: 5 })]))).toEqual([
      '1 tool:a',
      '2 tool:a',
      '2 tool:a',
    ]);
  });

  test('with content off, a request is no step', () => {
    const spans = [chat({ at: 1, finish: 'tool_use' }), tool('a', { at: 3 }), chat({ at: 5 })];
    expect(places(score(spans))).toEqual([undefined, '1 tool:a', '2 assistant:text']);
  });

  test('with content off, a reply before a request stays a step', () => {
    const request = chat({ at: 3, finish: 'tool_calls', attributes: { 'gen_ai.usage.output_tokens': 0 } });
    expect(symbolsOf(score([chat({ at: 1 }), request, tool('a', { at: 5 })]))).toEqual(['assistant:text', 'tool:a']);
  });

  test('with content off and a misleading finish reason, the tool span takes over the step', () => {
    const verdicts = score([chat({ at: 1 }), tool('a', { at: 3 }), chat({ at: 5 }), agent()]);
    expect(symbolsOf(verdicts)).toEqual(['tool:a', 'assistant:text']);
    expect(verdicts[3]['run.steps']).toBe(2);
  });

  test('a tool span that ties with its request and arrives first is still one step', () => {
    const spans = [tool('a', { id: 'x', callId: '1' }), chat({ id: 'y', calls: [{ name: 'a', id: '1' }] }), agent()];
    expect(score(spans)[2]['run.steps']).toBe(1);
  });

  test('equal start times keep their arrival order', () => {
    expect(places(score(['c', 'a', 'b'].map((name) => tool(name, { id: name }))))).toEqual([
      '1 tool:c',
      '2 tool:a',
      '3 tool:b',
    ]);
  });

  test("spans that are not the agent's get nothing, and a plain top span reports only if no agent span has", () => {
    const root = span({ id: 'http', parent: null, ms: 99 });
    expect(score([tool('a', { at: 1 }), span({ at: 2 }), root]).slice(1)).toMatchObject([{}, { 'run.steps': 1 }]);
    expect(score([tool('a', { at: 1 }), agent({ parent: 'http' }), root])[2]).toEqual({});
    expect(score([span({ at: 2 }), root])).toEqual([{}, {}]);
  });
});

test('a late span takes its true place in later attributes', () => {
  const verdicts = scoreEach([tool('a', { at: 1 }), tool('c', { at: 5 }), tool('b', { at: 3 }), tool('d', { at: 7 })]);
  expect(places(verdicts)).toEqual(['1 tool:a', '2 tool:c', '2 tool:b', '4 tool:d']);
});

test('incoming attributes of ours are replaced', () => {
  const [verdict] = scoreEach([tool('a', { attributes: { 'agent_fsm.step': 9, 'agent_fsm.risk': 0.5 } })]);
  expect(verdict).toEqual({ activity: 'tool:a', step: 1, cycle_rate: 0, loop: false, alarm: false });
});

test('a span whose scoring throws goes on unscored, and its run carries on', () => {
  const errors = [];
  const { engine, send } = startEngine({ observer: { failed: (error) => errors.push(error.message) } });
  const broken = {
    get attributes() {
      throw new Error('boom');
    },
  };
  expect(engine.process([broken], 0).spans).toEqual([]);
  expect(errors).toEqual(['boom']);
  expect(send([tool('a')])[0].step).toBe(1);
});

test('whatever the order, batches and repeats, the run ends up the same and a repeat gets the same attributes', async () => {
  const models = await learnFrom([0, 1, 2].map((i) => request(toolRun(i, ['a', 'b', 'b', 'c']))));
  const conversation = { 'gen_ai.conversation.id': 'c' };
  const turn = fc.array(fc.array(fc.constantFrom('a', 'b', 'c'), { maxLength: 3 }), { minLength: 1, maxLength: 4 });
  const scenario = fc
    .tuple(fc.array(turn, { minLength: 1, maxLength: 3 }), fc.boolean(), fc.boolean())
    .map(([turns, content, lateId]) => {
      let at = 0;
      const attributes = lateId ? {} : conversation;
      return turns.flatMap((replies, trace) => [
        agent({ trace, at: ++at, ms: 20, attributes: conversation }),
        ...replies.flatMap((names) => [
          chat({
            trace,
            at: ++at,
            attributes,
            ...(content && { text: 'So.', calls: names.map((name) => ({ name })) }),
          }),
          ...names.map((name) => tool(name, { trace, at: ++at, attributes })),
        ]),
      ]);
    });
  const delivery = scenario.chain((spans) =>
    fc.tuple(
      fc.constant(spans),
      fc.shuffledSubarray(spans, { minLength: spans.length }),
      fc.integer({ min: 1, max: 6 }),
    ),
  );
  const last = [tool('a', { trace: 'last', at: 999, attributes: conversation }), agent({ trace: 'last', at: 998 })];
  // How a turn ended can be told only from the spans that have come by then.
  const settings = { findings: { unfinished: 'off' } };
  const property = fc.property(delivery, ([spans, shuffled, size]) => {
    const { send } = startEngine({ models, settings });
    const batches = Array.from({ length: Math.ceil(spans.length / size) }, (_, i) =>
      shuffled.slice(i * size, (i + 1) * size),
    );
    const first = batches.map((batch) => send(batch));
    expect(batches.map((batch) => send(batch))).toEqual(first);
    expect(send(last)).toEqual(scoreTogether([...spans, ...last], { models, settings }).slice(-2));
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});
