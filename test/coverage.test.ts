import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { DiagLogLevel, diag } from '@opentelemetry/api';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { Coverage } from '../src/insights/coverage/coverage.js';
import { coverageOf } from '../src/insights/coverage/gaps.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { AgentFsmSpanProcessor } from '../src/sdk/index.js';
import { startEngine } from './support/engine.js';
import { cli, serve, sink, until } from './support/processes.js';
import { times } from './support/scripts.js';
import { agent, chat, lines, request, span, tool } from './support/spans.js';

const RESOURCE = { 'service.name': 'shop', 'service.version': '1' };

function watch(settings = {}) {
  const config = parseConfig(settings);
  const coverage = new Coverage(config);
  const observer = Object.fromEntries(['read', 'scored', 'closed'].map((on) => [on, coverage[on].bind(coverage)]));
  const { engine } = startEngine({ settings, observer });
  const send = (spans, { resource = RESOURCE, scope = 'test', now = 0 } = {}) => {
    const body = request(spans, resource);
    body.resourceSpans[0].scopeSpans[0].scope.name = scope;
    engine.process(new JsonBatch(body).spans, now);
  };
  const report = () => coverageOf(coverage.evidence(), config);
  const gaps = () => report().flatMap((service) => service.gaps.map(({ gap }) => gap));
  return { coverage, engine, send, report, gaps };
}

/** A run that lacks nothing, but for what the options change. */
const run = (trace, { model, call, root } = {}) => [
  chat({ trace, at: 1, user: 'Hello', calls: [{ name: 'a', arguments: { n: 1 } }], ...model }),
  tool('a', { trace, at: 3, args: { n: 1 }, result: 'done', ...call }),
  chat({ trace, at: 5, text: 'Done', ...model }),
  agent({ trace, attributes: { 'gen_ai.conversation.id': `talk ${trace}` }, ...root }),
];
const SILENT = { user: undefined, calls: [], text: undefined };
const OFF = { model: SILENT, call: { args: undefined, result: undefined } };
const NO_TOKENS = { 'gen_ai.usage.input_tokens': undefined, 'gen_ai.usage.output_tokens': undefined };
const manyKeys = (count) => Object.fromEntries(times(count, (n) => n).map((n) => [`key${n}`, n]));
const json = (length) => JSON.stringify({ rows: 'é'.repeat(5000) }).slice(0, length);

test.each([
  ['nothing missing', {}, []],
  ['content off', OFF, ['content']],
  ['content on tool spans only', { model: SILENT }, ['content']],
  ['content on model calls only', { call: OFF.call }, []],
  ['JSON cut by an SDK', { call: { result: json(777) } }, ['content_cut']],
  ['text cut by Tempo', { call: { result: 'é'.repeat(1024) } }, ['content_cut']],
  ['a tool that shortens its own output', { call: { result: json(777) }, model: { user: 'x'.repeat(3333) } }, []],
  ['128 attributes', { call: { attributes: manyKeys(124) } }, ['attributes_dropped']],
  ['more attributes than that', { call: { attributes: manyKeys(200) } }, []],
  ['no conversation id', { root: { attributes: {} } }, ['conversation']],
  ['no finish reason', { model: { attributes: { 'gen_ai.response.finish_reasons': undefined } } }, ['finish_reason']],
  ['no tokens', { model: { attributes: NO_TOKENS } }, ['tokens']],
])('with %s, the first runs show the gaps', (_, options, expected) => {
  const { send, gaps } = watch();
  send(times(2, (n) => run(n, options)));
  expect(gaps()).toEqual(expected);
});

test('a version is missed, and a conversation id is not where runs are traces by choice', () => {
  const { send, gaps } = watch({ runs: { by: 'trace' } });
  send(
    times(12, (n) => run(n)),
    { resource: { 'service.name': 'shop' } },
  );
  expect(gaps()).toEqual(['version']);
});

test('a conversation id that comes after the steps is no gap, and their runs count once', () => {
  const { send, gaps, report } = watch();
  const spans = times(12, (n) => run(n));
  send(spans.filter(({ name }) => name !== 'invoke_agent'));
  expect(gaps()).toEqual([]);
  send(spans.filter(({ name }) => name === 'invoke_agent'));
  expect(report()).toMatchObject([{ sampled: { runs: 12, conversations: 12, toolCalls: 12 }, gaps: [] }]);
});

test.each([
  [{ 'acme.usage.completion_tokens': 7 }, 'ask', ['dialect']],
  [{ 'gen_ai.operation.name': 'ponder', 'gen_ai.usage.output_tokens': 7 }, 'ask', ['dialect']],
  [{ 'acme.tool_call.id': 'x' }, 'act', ['dialect']],
  [{ 'http.request.method': 'GET', 'auth.token': 'x', 'build.tool.name': 'make' }, 'GET /', undefined],
  [{ 'gen_ai.request.model': 'small' }, 'embeddings small', undefined],
  [{ 'gen_ai.request.model': 'small', 'gen_ai.operation.name': 'embeddings' }, 'index', undefined],
])('spans with %j, named %s, give %j', (attributes, name, expected) => {
  const { send, report } = watch();
  send(times(30, (trace) => span({ trace, name, attributes })));
  expect(report()[0]?.gaps.map(({ gap }) => gap)).toEqual(expected);
});

test('a gap is told once, and clears when it is mended', () => {
  const { send, coverage, gaps } = watch();
  send(times(40, (n) => run(n, OFF)));
  expect(coverage.review(0)).toMatchObject([
    { service: 'shop', gap: 'content', costs: expect.arrayContaining(['loop']) },
  ]);
  expect(coverage.review(1)).toEqual([]);
  for (let n = 1; n <= 4; n++) send(run(`on ${n}`), { now: 2000 * n });
  expect(gaps()).toEqual([]);
});

test('content that may be in logs is waited for, and runs are judged by the records that they end up with', () => {
  const [left, mended] = [watch(), watch()];
  for (const { send, coverage } of [left, mended]) {
    send(
      times(12, (n) => run(n, OFF)),
      { scope: 'opentelemetry.instrumentation.openai_v2' },
    );
    expect([coverage.review(0), coverage.waiting]).toEqual([[], true]);
  }
  expect(left.coverage.review(30_000)).toMatchObject([{ what: expect.stringContaining('log records') }]);
  for (const each of mended.engine.runs.all.values()) {
    const record = each.records.find(({ kind }) => kind === 'model');
    each.restore({ record: { ...record, reply: { size: 1, hash: 1, sketch: '' } }, annotations: {} });
  }
  expect([mended.coverage.review(30_000), mended.gaps()]).toEqual([[], []]);
});

test('it keeps 100 agents and 32 runs of each, gives ordinary services no place, and forgets after a day', () => {
  const { send, coverage, engine } = watch();
  for (let n = 0; n < 120; n++) send([span({ trace: n, parent: null })], { resource: { 'service.name': `web ${n}` } });
  send(times(100, (n) => run(n)));
  for (let n = 0; n < 120; n++) send(run(`other ${n}`), { resource: { 'service.name': `agent ${n}` } });
  for (const now of [1e7, 1e8]) engine.expire(now);
  expect([coverage.evidence().length, coverage.evidence()[0].counts.runs, engine.runs.spans]).toEqual([100, 32, 0]);
  for (const now of [0, 1e8]) coverage.review(now);
  expect(coverage.evidence()).toEqual([]);
});

test.each([
  ['adk', 'SPAN_ONLY'],
  ['openinference', 'OPENINFERENCE_HIDE_INPUTS'],
  ['openllmetry', 'TRACELOOP_TRACE_CONTENT'],
  ['pydantic-ai', 'include_content'],
  ['strands', 'gen_ai_unredacted_attributes'],
])('captures of %s with content off name %s, and those with it on do not', (name, setting) => {
  const fixes = ['healthy-off', 'healthy'].map((scenario) => {
    const { engine, report } = watch();
    const text = gunzipSync(readFileSync(`test/fixtures/python/spans/${name}.${scenario}.jsonl.gz`)).toString();
    for (const line of text.trim().split('\n')) engine.process(new JsonBatch(JSON.parse(line)).spans, 0);
    return report()[0].gaps.find(({ gap }) => gap.startsWith('content'))?.fix;
  });
  expect(fixes).toEqual([expect.stringContaining(setting), undefined]);
});

test('inspect says what is missing, and marks failures that only the next model call shows', () => {
  const calls = ['a', 'b', 'c'].map((name) => ({ name, id: name, arguments: {} }));
  const input = calls.map(({ id }) => ({ role: 'tool', tool_call_id: id, content: id === 'b' ? 'ok' : 'Error: no' }));
  const spans = [chat({ at: 1, calls }), chat({ at: 3, input, text: 'Sorry' }), agent()];
  const { stdout, stderr } = cli(['inspect'], { input: lines([request(spans)]) });
  expect([...stdout.matchAll(/step (\d+): \S+ \((?:.*; )?failed/g)].map(([, step]) => step)).toEqual(['3', '1']);
  expect(stderr).toMatch(
    /service shop \[GenAI\][\s\S]*2 with content[\s\S]*comparison of releases.*\n.*service.version=/,
  );
});

test('the service logs a gap once, and has a metric and a route for it', async () => {
  const service = await serve(['--export', (await sink()).url]);
  await service.post(
    request(
      times(12, (n) => run(n, OFF)),
      RESOURCE,
    ),
  );
  expect(await service.metric('coverage_gaps{service="shop",gap="content"}')).toBe(1);
  expect(await (await fetch(`${service.url}/v1/coverage`)).json()).toMatchObject({
    services: [{ service: 'shop', instrumentations: ['GenAI'], sampled: { runs: 12 }, gaps: [{ gap: 'content' }] }],
  });
  await until(() => service.stderr.includes('"gap"'));
  expect(service.stderr.match(/"level":"warn".*"gap":"content".*CAPTURE_MESSAGE_CONTENT/g)).toHaveLength(1);
});

test("the span processor tells OpenTelemetry's own log once, and not its error handler", async () => {
  const [told, errors] = [[], []];
  diag.setLogger({ info: (message) => told.push(message) }, DiagLogLevel.INFO);
  onTestFinished(() => diag.disable());
  const fsm = new AgentFsmSpanProcessor({ onError: (error) => errors.push(error) });
  const tracer = new BasicTracerProvider({ spanProcessors: [fsm] }).getTracer('test');
  for (let n = 0; n < 25; n++) tracer.startSpan('a', { attributes: { 'gen_ai.operation.name': 'execute_tool' } }).end();
  await fsm.shutdown();
  expect([told.filter((message) => message.includes('no content')).length, errors]).toEqual([1, []]);
});
