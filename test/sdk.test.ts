import { spawnSync } from 'node:child_process';
import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, test } from 'vitest';
import { AgentFsmSpanProcessor } from '../src/sdk/index.js';
import { learnFrom } from './support/engine.js';
import { scratch } from './support/processes.js';
import { request, toolRun } from './support/spans.js';

function start(options) {
  const errors = [];
  const fsm = new AgentFsmSpanProcessor({ onError: (error) => errors.push(error.message), ...options });
  const exporter = new InMemorySpanExporter();
  const resource = resourceFromAttributes({ 'service.name': 'shop' });
  const tracer = new BasicTracerProvider({
    resource,
    spanProcessors: [new SimpleSpanProcessor(exporter), fsm],
  }).getTracer('test');
  // The SDK's own start times are whole milliseconds, so quick calls would overlap and pass for parallel ones.
  let now = Date.now() - 60_000;
  const tick = () => {
    now += 10;
    return now;
  };
  const open = (attributes, parent) =>
    tracer.startSpan(
      'span',
      { attributes, startTime: tick() },
      parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT,
    );
  const call = (parent, extra) => {
    const span = open(
      {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': 'a',
        'gen_ai.tool.call.arguments': 'x',
        'gen_ai.tool.call.result': 'no',
        ...extra,
      },
      parent,
    );
    span.end(tick());
    return exporter.getFinishedSpans().at(-1);
  };
  return { fsm, errors, open, call };
}

test('a model is used, from a path or as an object, and wherever the processor is listed', async () => {
  const { file } = await learnFrom([0, 1].map((i) => request(toolRun(i, ['a', 'b']))));
  for (const model of [file, scratch().file('model.json', JSON.stringify(file))]) {
    expect(start({ model }).call().attributes).toMatchObject({
      'agent_fsm.step': 1,
      'agent_fsm.next_activity': 'tool:b',
    });
  }
});

test('an agent can look up its run, and hears once of its alarm', () => {
  const alarms = [];
  const { fsm, open, call } = start({ onAlarm: (run) => alarms.push(run) });
  const root = open({});
  expect(fsm.currentRun(root)).toBeUndefined();
  for (let i = 0; i < 5; i++) call(root);
  const { traceId } = root.spanContext();
  expect(alarms).toMatchObject([{ id: traceId, steps: 3, state: 'tool:a', reason: expect.stringContaining('loop') }]);
  expect(fsm.currentRun(root)).toMatchObject({ steps: 5, alarm: true, loop: true });
  expect(fsm.getRun(traceId.toUpperCase()).steps).toBe(5);
});

test("ancestors' names are copied down, also those set after the start", () => {
  const { fsm, open, call } = start();
  const spans = [1, 2].map(() => {
    const root = open({ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'outer' });
    const middle = open({}, open({ 'gen_ai.agent.name': 'inner' }, root));
    root.setAttribute('session.id', 'c');
    return call(middle);
  });
  expect(spans[1].attributes).toMatchObject({
    'agent_fsm.step': 2,
    'gen_ai.agent.name': 'inner',
    'gen_ai.conversation.id': 'c',
  });
  expect(fsm.currentRun(open({ 'session.id': 'c' })).steps).toBe(2);
});

test("a span at the limit of 128 attributes gets ours and keeps all of the application's", () => {
  const filler = Object.fromEntries(Array.from({ length: 124 }, (_, i) => [`k${i}`, i]));
  const { attributes, droppedAttributesCount } = start().call(undefined, filler);
  expect([attributes['agent_fsm.step'], attributes.k123, droppedAttributesCount]).toEqual([1, 123, 0]);
});

test('an ordinary span is left alone', () => {
  const { open } = start();
  const span = open({ a: 1 }, open({ 'session.id': 'c' }));
  span.end();
  expect(span.attributes).toEqual({ a: 1 });
});

test('whole scores can be kept as doubles', () => {
  expect(start({ keepDoubles: true }).call().attributes).toMatchObject({
    'agent_fsm.cycle_rate': 1e-9,
    'agent_fsm.step': 1,
  });
});

test('nothing throws into the application, and each problem is told once', async () => {
  const onAlarm = () => {
    throw new Error('my callback');
  };
  const { fsm, errors, open, call } = start({ model: 'missing.json', config: { lops: {} }, onAlarm });
  for (const root of [open({}), open({})]) for (let i = 0; i < 3; i++) call(root);
  fsm.onStart({}, undefined);
  fsm.onEnding(null);
  await fsm.shutdown();
  expect(errors.slice(0, 3)).toEqual([
    expect.stringContaining('did you mean "loops"'),
    expect.stringContaining('missing.json'),
    'agent-fsm: my callback',
  ]);
  expect(errors).toHaveLength(5);
});

test('spans that never end are collected, and importing the processor loads no host', () => {
  const script = `
    import { createRequire } from 'node:module';
    import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
    import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
    import { AgentFsmSpanProcessor } from 'otel-agent-fsm';
    const tracer = new BasicTracerProvider({ spanProcessors: [new AgentFsmSpanProcessor()] }).getTracer('t');
    const abandon = () => {
      const root = tracer.startSpan('root');
      return [root, tracer.startSpan('child', {}, trace.setSpan(ROOT_CONTEXT, root))].map((span) => new WeakRef(span));
    };
    const refs = abandon();
    await new Promise(setImmediate);
    gc();
    const loaded = Object.keys(createRequire(import.meta.url).cache).filter((path) => /pino|prom-client|protobufjs|commander/.test(path));
    console.log(JSON.stringify([refs.map((ref) => Boolean(ref.deref())), loaded, Boolean(tracer)]));`;
  const { stdout } = spawnSync(process.execPath, ['--expose-gc', '--input-type=module', '-e', script], {
    encoding: 'utf8',
  });
  expect(JSON.parse(stdout)).toEqual([[false, false], [], true]);
});

test("the agent's span tells of an outage and of a limit on steps", () => {
  const { open, call } = start();
  const root = open({ 'gen_ai.operation.name': 'invoke_agent' });
  const request = open({ 'gen_ai.operation.name': 'chat', 'gen_ai.response.finish_reasons': ['tool_calls'] }, root);
  request.end(request.startTime);
  const failed = call(root, { 'gen_ai.tool.call.result': 'Error: 503 Service Unavailable' });
  root.setStatus({ code: 2, message: 'Max turns (1) exceeded' }).end();
  expect(failed.attributes['agent_fsm.error_class']).toBe('unavailable');
  expect(root.attributes['agent_fsm.run.findings']).toBe('ended_on_error,unfinished');
});
