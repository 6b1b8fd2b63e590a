import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { request as secureRequest } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { deflateSync, gzipSync } from 'node:zlib';
import { init as loadZstd, compress as zstd } from '@bokuweb/zstd-wasm';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import lz4 from 'lz4js';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../src/config/load.js';
import { OTLP_SIGNALS } from '../src/otlp/signals.js';
import { hostGuard } from '../src/service/api/host.js';
import { httpErrorOf, statusBytes } from '../src/service/export/rpc-status.js';
import { certificate } from './support/certificates.js';
import { protobuf } from './support/kafka.js';
import { cli, freePort, scratch, serve, sink, until } from './support/processes.js';
import { request, tool, verdictOf } from './support/spans.js';

const GRPC = ['--listen-grpc', '127.0.0.1:0'];
const one = (at = 0) => request([tool('a', { at })]);

/** The gRPC code that a request gets. */
function codeFor(address, bytes, headers = {}) {
  const client = new Client(address, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  onTestFinished(() => client.close());
  const same = (each) => each;
  const metadata = Metadata.fromHttp2Headers(headers);
  return new Promise((resolve) =>
    client.makeUnaryRequest(OTLP_SIGNALS.traces.method, same, same, bytes, metadata, (error) =>
      resolve(error?.code ?? 0),
    ),
  );
}

test('over gRPC, bad requests are final, and a large one is taken', async () => {
  const destination = await sink();
  const { grpc } = await serve([...GRPC, '--export', destination.url], { AGENT_FSM_LIMITS_REQUEST_BYTES: '6000000' });
  const sized = (size) => protobuf(request([tool('a', { result: 'x'.repeat(size) })]));
  const codes = [];
  for (const bytes of [Buffer.from('nonsense'), sized(7e6), sized(5e6), Buffer.alloc(0)])
    codes.push(await codeFor(grpc, bytes));
  expect([codes, destination.spans.map(verdictOf)]).toMatchObject([[3, 8, 0, 0], [{ step: 1 }]]);
});

test("a destination's answer keeps its meaning through gRPC and back", async () => {
  const destination = await sink();
  const back = await serve([...GRPC, '--export', destination.url]);
  const front = await serve(['--export', `http://${back.grpc}`, '--export-protocol', 'grpc'], {
    AGENT_FSM_EXPORT_COMPRESSION: 'gzip',
  });
  const answers = [];
  for (const status of [429, 400, 401, 413, 500]) {
    destination.answer = () => ({ status, headers: { 'retry-after': '7' } });
    const answer = await front.post(one());
    answers.push([answer.status, answer.headers.get('retry-after')]);
  }
  expect(answers).toEqual([
    [503, '7'],
    [400, null],
    [401, null],
    [413, null],
    [500, null],
  ]);
  const partialSuccess = { rejectedSpans: '1', errorMessage: 'too old' };
  destination.answer = () => ({
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ partialSuccess }),
  });
  expect(await (await front.post(one())).json()).toEqual({ partialSuccess });
  await back.stop();
  expect((await front.post(one())).status).toBe(503);
  // The delay of a RESOURCE_EXHAUSTED is passed on.
  const busy = statusBytes({ retryable: true, retryAfter: '3', message: '' }, 'protobuf');
  expect(httpErrorOf(8, '', busy)).toMatchObject({ status: 429, retryAfter: '3' });
});

test('an ingest token guards both ports, and not the probes', async () => {
  const service = await serve(GRPC, { AGENT_FSM_INGEST_TOKEN: 'right' });
  const answers = async (authorization) => [
    (await service.post(one(), { authorization })).status,
    await codeFor(service.grpc, protobuf(one()), { authorization }),
  ];
  expect([await answers('Bearer wrong'), await answers('Bearer right')]).toEqual([
    [401, 16],
    [200, 0],
  ]);
  expect((await fetch(`${service.url}/readyz`)).status).toBe(200);
});

test.each(['http/protobuf', 'grpc'])(
  'the standard variables export over %s with mutual TLS and headers',
  async (protocol) => {
    const { folder } = scratch();
    const [server, client, destination] = [certificate(folder, 'server'), certificate(folder, 'client'), await sink()];
    const back = await serve([...GRPC, '--export', destination.url], {
      AGENT_FSM_TLS_CERT_FILE: server.cert,
      AGENT_FSM_TLS_KEY_FILE: server.key,
      AGENT_FSM_TLS_CA_FILE: client.cert,
      AGENT_FSM_INGEST_TOKEN: 'right',
    });
    const statusWith = async (variables) => {
      const all = {
        ENDPOINT: protocol === 'grpc' ? `https://${back.grpc}` : back.url,
        PROTOCOL: protocol,
        HEADERS: 'Authorization=Bearer%20right, team=a',
        ...variables,
      };
      const front = await serve(
        [],
        Object.fromEntries(Object.entries(all).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value])),
      );
      return (await front.post(one())).status;
    };
    const identity = { CLIENT_CERTIFICATE: client.cert, CLIENT_KEY: client.key };
    expect(await Promise.all([statusWith(identity), statusWith({ CERTIFICATE: server.cert })])).toEqual([
      503,
      protocol === 'grpc' ? 503 : 403,
    ]);
    expect(destination.spans).toEqual([]);
    expect([await statusWith({ CERTIFICATE: server.cert, ...identity }), destination.spans.length]).toEqual([200, 1]);
    const [probe] = await once(
      secureRequest(`${back.url}/healthz`, { ca: readFileSync(server.cert) }).end(),
      'response',
    );
    expect(probe.resume().statusCode).toBe(200);
  },
);

test('the standard variables fill in only what is open, and never speak for another destination', () => {
  const exportOf = (variables, flags = []) =>
    loadConfig(
      undefined,
      Object.fromEntries(Object.entries(variables).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value])),
      flags,
      true,
    ).export;
  const own = [{ path: 'export.url', value: 'http://ours:4318' }];
  expect(
    exportOf({ ENDPOINT: 'http://all', TRACES_ENDPOINT: 'https://traces/in', TIMEOUT: '1500', COMPRESSION: 'gzip' }),
  ).toMatchObject({ url: 'https://traces/in', path: '/in', timeout_seconds: 1.5, compression: 'gzip' });
  expect(exportOf({ ENDPOINT: 'backend:4317', PROTOCOL: 'grpc', INSECURE: 'true' }).url).toBe('http://backend:4317');
  expect(exportOf({ HEADERS: 'key=a=b' }, own).headers).toEqual({ key: 'a=b' });
  expect(exportOf({ ENDPOINT: 'http://theirs', HEADERS: 'key=theirs' }, own).headers).toEqual({});
  expect(() => exportOf({ HEADERS: 'secret' })).toThrow(
    /^OTEL_EXPORTER_OTLP_HEADERS: expected name=value pairs, separated by commas$/,
  );
  expect(() => exportOf({ ENDPOINT: 'nowhere' })).toThrow(/OTEL_EXPORTER_OTLP_ENDPOINT: export.url/);
});

test('exporting to ourselves, and TLS files that cannot work, are refused at start', async () => {
  const [port, { folder, file }] = [await freePort(), scratch()];
  const refusal = (env) => cli(['serve', '--listen', `127.0.0.1:${port}`], { env }).stderr;
  const tls = (cert, key) => refusal({ AGENT_FSM_TLS_CERT_FILE: cert, AGENT_FSM_TLS_KEY_FILE: key });
  const [a, b] = [certificate(folder, 'a'), certificate(folder, 'b')];
  expect(refusal({ OTEL_EXPORTER_OTLP_ENDPOINT: `http://localhost:${port}` })).toContain('which is this service');
  expect(tls(a.cert, b.key)).toMatch(/cannot be used: .*mismatch/);
  expect(tls(file('text', 'hello'), a.key)).toContain('is not in PEM form');
});

/** The whole answer to a request that is written by hand, without its Date header. */
async function rawAnswer(url, head) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1');
  socket.write(`${head}\r\nconnection: close\r\n\r\n`);
  return (await text(socket)).replace(/Date: .*\r\n/, '');
}

test('an exact path wins over a wildcard, HEAD is GET without the body, and a Host need not be in normal form', async () => {
  const { url } = await serve([]);
  const answer = (line, host = 'localhost') => rawAnswer(url, `${line} HTTP/1.1\r\nhost: ${host}`);
  expect(await answer('GET /v1/models/pin')).toMatch(/^HTTP\/1.1 405 .*allow: POST\r\n.*use POST\n$/s);
  expect(await answer('GET /v1/runs/a%2Fb/c')).toMatch(/^HTTP\/1.1 404 .*no open or recently closed run/s);
  expect(await answer('GET /v1/runs/')).toMatch(/^HTTP\/1.1 404 .*this service answers \/v1\/traces, /s);
  expect(`${await answer('HEAD /healthz')}ok\n`).toBe(await answer('GET /healthz'));
  expect(await answer('GET /healthz', '[0:0:0:0:0:0:0:1]:4318')).toMatch(/^HTTP\/1.1 200/);
  expect(await rawAnswer(url, 'GET /healthz HTTP/1.0')).toMatch(/^HTTP\/1.1 200/);
});

const statusUnder = async (host, line, { url }, more = '') =>
  Number((await rawAnswer(url, `${line} HTTP/1.1\r\nhost: ${host}${more}`)).split(' ')[1]);

const INGEST = ['/v1/traces', '/v1/logs', '/v1/metrics', '/v1/check'].map((path) => `POST ${path}`);
const PROBES = ['GET /healthz', 'GET /readyz'];
/** With these, a scrape, a 405, a 404, and a path that only begins as a probe's. */
const TOKENLESS = ['GET /metrics', 'DELETE /v1/traces', 'GET /nope', 'GET /healthz/../metrics'];

test('on loopback every route but the probes refuses a foreign Host, unless its own token is set', async () => {
  const [open, api, ingest] = await Promise.all([
    serve([], { AGENT_FSM_ALLOWED_HOSTS: '[Proxy.example]' }),
    serve([], { AGENT_FSM_API_TOKEN: 'right' }),
    serve([], { AGENT_FSM_INGEST_TOKEN: 'right' }),
  ]);
  // The service names its paths in a 404, and the methods of each in a 405.
  const paths = (await (await fetch(`${open.url}/nope`)).text()).match(/\/[^,\s]*/g);
  const lines = new Set(TOKENLESS);
  for (const path of paths.map((each) => each.replace('*', 'a'))) {
    const { headers } = await fetch(open.url + path, { method: 'PATCH' });
    for (const method of headers.get('allow').split(', ')) lines.add(`${method} ${path}`);
  }
  expect([...lines]).toEqual(expect.arrayContaining([...INGEST, ...PROBES, 'GET /', 'POST /v1/rebuild']));
  for (const line of lines) {
    const refused = [open, api, ingest].map(async (each) => (await statusUnder('other.example', line, each)) === 403);
    const expected = PROBES.includes(line)
      ? [false, false, false]
      : [true, INGEST.includes(line) || TOKENLESS.includes(line), !INGEST.includes(line)];
    expect([line, ...(await Promise.all(refused))]).toEqual([line, ...expected]);
  }
  expect(open.stderr).toContain('"host":"other.example"');
  expect(await statusUnder('other.example', 'GET /metrics', api, '\r\nauthorization: Bearer right')).toBe(200);
  expect(await statusUnder('other.example', 'GET /metrics', api, '\r\nauthorization: Bearer wrong')).toBe(403);

  const own = ['localhost', 'LOCALHOST.:1', 'host.docker.internal:4318', 'proxy.example:443'];
  const addresses = ['127.0.0.1:4318', '[0:0:0:0:0:0:0:1]:4318', '0.0.0.0', '192.0.2.1', '[2001:db8::1]'];
  const foreign = ['other.example', 'other.example', '127.0.0.1.other.example', 'localhost.other.example', 'a b', ''];
  for (const host of [...own, ...addresses, ...foreign])
    for (const line of ['POST /v1/traces', 'GET /v1/models'])
      expect([host, await statusUnder(host, line, open, '\r\ncontent-type: application/x-protobuf')]).toEqual([
        host,
        foreign.includes(host) ? 403 : 200,
      ]);
});

test('beyond loopback, any Host is served', () => {
  const guard = (loopback) => hostGuard({ config: loadConfig(undefined, {}), log: { recurring() {} } }, () => loopback);
  const asked = { url: '/metrics', headers: {}, headersDistinct: { host: ['agent-fsm:4318'] } };
  expect([guard(false)(asked, {}), guard(true)(asked, {}).status]).toEqual([undefined, 403]);
});

/** A gRPC call that is written by hand. `code` is its status. */
function rawCall(address, headers = {}) {
  const session = connectHttp2(`http://${address}`);
  onTestFinished(() => session.destroy());
  const head = {
    ':method': 'POST',
    ':path': OTLP_SIGNALS.traces.method,
    'content-type': 'application/grpc',
    ...headers,
  };
  const stream = session.request(head).resume();
  const code = new Promise((resolve) => {
    for (const event of ['response', 'trailers'])
      stream.on(event, (given) => 'grpc-status' in given && resolve(Number(given['grpc-status'])));
  });
  return { stream, code };
}

function prefix(length, compressed = 0) {
  const bytes = Buffer.from([compressed, 0, 0, 0, 0]);
  bytes.writeUInt32BE(length, 1);
  return bytes;
}

test('only bytes that have arrived count, on both ports, and gRPC checks the token before it reads any', async () => {
  const service = await serve(GRPC, { AGENT_FSM_INGEST_TOKEN: 'right' });
  const authorization = 'Bearer right';
  expect(await rawCall(service.grpc).code).toBe(16);
  expect(await rawCall(service.grpc, { ':path': '/other' }).code).toBe(12);
  expect(await rawCall(service.grpc, { authorization, 'grpc-encoding': 'br' }).code).toBe(12);
  const held = [];
  for (const path of [...Array(4).fill('/v1/traces'), '/v1/labels']) {
    const socket = connect(Number(new URL(service.url).port), '127.0.0.1');
    const length = path === '/v1/labels' ? 2 ** 22 : 2 ** 26;
    socket.write(`POST ${path} HTTP/1.1\r\nhost: localhost\r\nauthorization: ${authorization}\r\n`);
    socket.write(`content-type: application/json\r\ncontent-length: ${length}\r\n\r\n{`);
    const { stream } = rawCall(service.grpc, { authorization });
    stream.write(prefix(2 ** 26));
    held.push(socket, stream);
  }
  await until(async () => (await service.metric('inflight_bytes')) === 5 * (1 + 5));
  expect((await service.post(one(), { authorization })).status).toBe(200);
  for (const each of held) each.destroy();
  await until(async () => (await service.metric('inflight_bytes')) === 0, 5000);
});

/** Snappy with literals only: a varint length, then an element with four bytes of length. */
function snappy(bytes) {
  const length = [0, 7, 14, 21].map((shift) => ((bytes.length >> shift) & 127) | (shift < 21 ? 128 : 0));
  const literal = Buffer.from([63 << 2, 0, 0, 0, 0]);
  literal.writeUInt32LE(bytes.length - 1, 1);
  return Buffer.concat([Buffer.from(length), literal, bytes]);
}

/** A snappy block of 32,769 zeros: one literal, and 512 copies of 64 bytes. */
const SNAPPY_ZEROS = Buffer.from(`8180020000${'fe0100'.repeat(512)}`, 'hex');

function snappyFrames(blocks) {
  const chunks = blocks.flatMap((block) => {
    const head = Buffer.alloc(8);
    head.writeUIntLE(block.length + 4, 1, 3);
    return [head, block];
  });
  return Buffer.concat([Buffer.from('\xff\x06\0\0sNaPpY', 'latin1'), ...chunks]);
}

test('each compression is read on both ports, and refused when it is cut short or expands past the limit', async () => {
  await loadZstd();
  const destination = await sink();
  const service = await serve([...GRPC, '--export', destination.url], { AGENT_FSM_LIMITS_REQUEST_BYTES: '30000' });
  const [good, zeros] = [protobuf(one()), Buffer.alloc(30_001)];
  const both = (compress) => [Buffer.from(compress(good)), Buffer.from(compress(zeros))];
  const codings = {
    gzip: both(gzipSync),
    deflate: both(deflateSync),
    zlib: both(deflateSync),
    zstd: both((bytes) => zstd(bytes, 3)),
    lz4: both((bytes) => lz4.compress(bytes)),
    snappy: [snappy(good), SNAPPY_ZEROS],
    'x-snappy-framed': [
      snappyFrames([good.subarray(0, 9), good.subarray(9)].map(snappy)),
      snappyFrames([SNAPPY_ZEROS]),
    ],
  };
  for (const [coding, [whole, bomb]] of Object.entries(codings)) {
    const answers = [];
    for (const body of [bomb, whole.subarray(0, -6), whole]) {
      const headers = { 'content-type': 'application/x-protobuf', 'content-encoding': coding };
      const { stream, code } = rawCall(service.grpc, { 'grpc-encoding': coding });
      stream.end(Buffer.concat([prefix(body.length, 1), body]));
      answers.push((await service.post(body, headers)).status, await code);
    }
    expect([coding, ...answers]).toEqual([coding, 413, 8, 400, 3, 200, 0]);
  }
  expect([destination.spans.length, await service.metric('inflight_bytes'), await service.stop()]).toEqual([14, 0, 0]);
});
