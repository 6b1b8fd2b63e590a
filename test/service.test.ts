import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { convertRequest } from '../src/otlp/convert.js';
import { Response, RpcStatus } from '../src/otlp/schema.js';
import { cli, scratch, serve, sink, until } from './support/processes.js';
import { agent, chat, lines, request, stuckRun, tool, toolRun, verdictOf, verdictsIn } from './support/spans.js';

const PROTOBUF = { 'content-type': 'application/x-protobuf' };
const toProtobuf = (body) => convertRequest(Buffer.from(JSON.stringify(body)), 'json', 'protobuf');
const bytesOf = async (response) => Buffer.from(await response.arrayBuffer());
const one = request([tool('a')]);

async function start(args = [], env = {}) {
  const destination = await sink();
  return { destination, service: await serve(['--export', destination.url, ...args], env) };
}

test.each([1, 4, 100])(
  'serve agrees with score in batches of %i, in every encoding, with every request sent twice',
  async (size) => {
    const { file } = scratch();
    const turns = [1, 2].flatMap((trace) => [
      chat({ trace, at: 10 * trace + 1, calls: [{ name: 'a' }] }),
      tool('a', { trace, at: 10 * trace + 3 }),
      chat({ trace, at: 10 * trace + 5, text: 'There.' }),
      agent({ trace, at: 10 * trace, ms: 7, attributes: { 'session.id': 's' } }),
    ]);
    const spans = [...turns, ...stuckRun('stuck'), ...toolRun('good', ['a', 'b'])];
    const requests = Array.from({ length: Math.ceil(spans.length / size) }, (_, i) =>
      request(spans.slice(i * size, (i + 1) * size)),
    );
    cli(['learn', file('in.jsonl', lines(requests)), '-o', file('model.json')]);
    const expected = verdictsIn(cli(['score', file('in.jsonl'), '--model', file('model.json')]).stdout);
    const { service, destination } = await start(['--model', file('model.json')]);
    const first = [];
    for (const body of requests) {
      expect((await service.post(gzipSync(toProtobuf(body)), { ...PROTOBUF, 'content-encoding': 'gzip' })).status).toBe(
        200,
      );
      const verdicts = destination.spans.splice(0).map(verdictOf);
      expect(await (await service.post(body)).json()).toEqual({});
      expect(destination.spans.splice(0).map(verdictOf)).toEqual(verdicts);
      first.push(...verdicts);
    }
    expect(first).toEqual(expected);
    expect(await service.metric('alarms_total{service="shop"}')).toBe(1);
    expect(await service.metric('spans_duplicate_total')).toBe(spans.length);
  },
);

test('bad requests are refused with their cause, and the service keeps running', async () => {
  const { service, destination } = await start();
  const bomb = Buffer.concat(Array(200).fill(gzipSync(Buffer.alloc(10_000_000))));
  const gzip = { 'content-encoding': 'gzip' };
  for (const [body, headers, status, message] of [
    [JSON.stringify(one).slice(0, -9), {}, 400, /truncated/],
    [toProtobuf(one).subarray(0, -9), PROTOBUF, 400, /truncated/],
    [gzipSync('{}').subarray(0, -4), gzip, 400, /not valid gzip/],
    ['{}', { 'content-type': 'text/plain' }, 415, /Content-Type/],
    ['{}', { 'content-encoding': 'br' }, 415, /Content-Encoding/],
    [bomb, gzip, 413, /limits.request_bytes/],
    [Buffer.alloc(2 ** 26 + 1), {}, 413, /limits.request_bytes/],
    ['['.repeat(1e6), {}, 400, /too deep/],
    ['{"resourceSpans":7}', {}, 400, /resourceSpans/],
  ]) {
    const response = await service.post(body, headers);
    const answer = headers === PROTOBUF ? RpcStatus.decode(await bytesOf(response)) : await response.json();
    expect([response.status, answer.message]).toEqual([status, expect.stringMatching(message)]);
  }
  const socket = connect(Number(new URL(service.url).port), '127.0.0.1').resume();
  socket.end(
    'POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{',
  );
  await once(socket, 'close');
  await until(async () => (await service.metric('inflight_bytes')) === 0);
  const statuses = ['/healthz', '/readyz', '/v1/traces', '/nope'].map(
    async (path) => (await fetch(service.url + path)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 200, 405, 404]);
  expect([(await service.post('{}')).status, (await service.post(one)).status, destination.spans.length]).toEqual([
    200, 200, 1,
  ]);
});

test('a span of 40 MB is scored', async () => {
  const { service, destination } = await start();
  await service.post(toProtobuf(request([tool('a', { result: 'word '.repeat(8e6) })])), PROTOBUF);
  expect(verdictOf(destination.spans[0]).step).toBe(1);
});

test("the destination's answer decides ours, and a retry gets the same attributes", async () => {
  const { service, destination } = await start([], { AGENT_FSM_EXPORT_TIMEOUT_SECONDS: '2' });
  for (const [theirs, ours, retryAfter] of [
    [429, 429, '7'],
    [503, 503, '7'],
    [301, 502, '7'],
    [400, 400, null],
    [401, 401, null],
    [500, 500, null],
  ]) {
    destination.answer = () => ({ status: theirs, headers: { 'retry-after': '7' } });
    const { status, headers } = await service.post(one);
    expect([status, headers.get('retry-after')]).toEqual([ours, retryAfter]);
  }
  destination.answer = () => new Promise(() => {});
  expect((await service.post(one)).status).toBe(504);
  const partial = { partialSuccess: { rejectedSpans: '1', errorMessage: 'too old' } };
  destination.answer = () => ({ body: Response.encode(Response.fromObject(partial)).finish() });
  expect(Response.decode(await bytesOf(await service.post(toProtobuf(one), PROTOBUF))).toJSON()).toEqual(partial);
  expect(verdictOf(destination.spans[0]).step).toBe(1);
  destination.server.close().closeAllConnections();
  expect((await service.post(one)).status).toBe(503);
  expect(await service.metric('export_failures_total{retryable="false"}')).toBe(3);
});

test('a request that our attributes made too large goes on without them', async () => {
  const { service, destination } = await start();
  destination.answer = (body) => ({ status: body.length > JSON.stringify(one).length ? 413 : 200 });
  expect((await service.post(one)).status).toBe(200);
  expect([destination.spans.map(verdictOf), await service.metric('spans_unscored_total{cause="size"}')]).toEqual([
    [{}],
    1,
  ]);
});

test('exports can be converted and compressed', async () => {
  const { service, destination } = await start([], {
    AGENT_FSM_EXPORT_ENCODING: 'protobuf',
    AGENT_FSM_EXPORT_COMPRESSION: 'gzip',
  });
  await service.post(one);
  expect(destination.bodies[0]).toMatchObject({
    path: '/v1/traces',
    headers: { ...PROTOBUF, 'content-encoding': 'gzip' },
  });
  expect(destination.spans[0].traceId).toBe(tool('a').traceId);
});

test('overload answers 503 with Retry-After, and shutdown finishes the request in progress', async () => {
  const { service, destination } = await start([], { AGENT_FSM_LIMITS_INFLIGHT_BYTES: '600' });
  let accept;
  destination.answer = () => new Promise((resolve) => (accept = resolve));
  const held = service.post(one);
  await until(() => accept);
  const { status, headers } = await service.post(one);
  expect([status, headers.get('retry-after')]).toEqual([503, '1']);
  const stopped = service.stop();
  await until(() => service.stderr.includes('stopping'));
  accept();
  expect([(await held).status, await stopped]).toEqual([200, 0]);
  expect(
    service.stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).msg)
      .at(-1),
  ).toBe('stopped');
});

test.each(['SIGTERM', 'SIGKILL'])('cursors survive %s, and hold no content', async (signal) => {
  const { folder } = scratch();
  const spans = [1, 3, 5].map((at) => tool('a', { at, args: 'SECRET', error: 'SECRET' }));
  const { service, destination } = await start(['--data-dir', folder]);
  await service.post(request(spans.slice(0, 2)));
  if (process.platform === 'linux') expect(cli(['serve', '--data-dir', folder]).stderr).toMatch(/in use by another/);
  await service.stop(signal);
  const restarted = await serve(['--export', destination.url, '--data-dir', folder]);
  await restarted.post(request(spans.slice(1)));
  expect(destination.spans.map(verdictOf).map(({ step, loop }) => [step, loop])).toEqual([
    [1, false],
    [2, false],
    [2, false],
    [3, true],
  ]);
  const stored = readdirSync(join(folder, 'journal')).map((name) =>
    readFileSync(join(folder, 'journal', name), 'utf8'),
  );
  expect(stored.join() + restarted.stderr).not.toContain('SECRET');
});

const SECRET = { stringValue: 'SECRET' };
const SIGNALS = {
  traces: request([tool('a', { args: 'SECRET' })]),
  logs: { resourceLogs: [{ scopeLogs: [{ logRecords: [{ body: SECRET }] }] }] },
  metrics: { resourceMetrics: [{ resource: { attributes: [{ key: 'user', value: SECRET }] } }] },
};

/** Sends a request of each signal, and stops the service. */
async function afterEachSignal(service) {
  for (const [signal, body] of Object.entries(SIGNALS)) {
    const headers = { 'content-type': 'application/json' };
    const answer = await fetch(`${service.url}/v1/${signal}`, { method: 'POST', headers, body: JSON.stringify(body) });
    expect([signal, answer.status, await answer.json()]).toEqual([signal, 200, {}]);
  }
  const metrics = await (await fetch(`${service.url}/metrics`)).text();
  await service.stop();
  return { ...service, metrics };
}

test('without --export, spans are scored, and nothing is printed or counted as exported or failed', async () => {
  const { stdout, stderr, metrics } = await afterEachSignal(await serve());
  expect(stdout).toBe('');
  expect(stderr).toContain('spans are scored and not sent on');
  expect(stderr).not.toContain('SECRET');
  expect(metrics.match(/(?<=^agent_fsm_)(?:spans_(?:scored|exported)|export_failures|passed_on).*/gm)).toEqual([
    'spans_exported_total 0',
    'export_failures_total{retryable="true"} 0',
    'export_failures_total{retryable="false"} 0',
    'passed_on_total{signal="logs",result="discarded"} 1',
    'passed_on_total{signal="metrics",result="discarded"} 1',
    expect.stringMatching(/^spans_scored_total\{.*\} 1$/),
  ]);
});

test('--export - prints each signal as a line of JSON', async () => {
  const { stdout, stderr, metrics } = await afterEachSignal(await serve(['--export', '-']));
  const [spans, ...others] = stdout.trim().split('\n');
  expect(verdictsIn(spans)).toMatchObject([{ activity: 'tool:a' }]);
  expect(others.map((line) => JSON.parse(line))).toEqual([SIGNALS.logs, SIGNALS.metrics]);
  expect(metrics).toContain('agent_fsm_spans_exported_total 1');
  expect(stderr).not.toContain('not sent on');
});
