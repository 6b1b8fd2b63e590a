import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request as secureRequest } from 'node:https';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../src/config/load.js';
import { EXPORT_METHOD, refusalOf, statusBytes } from '../src/service/rpc-status.js';
import { certificate } from './support/certificates.js';
import { protobuf } from './support/kafka.js';
import { cli, freePort, scratch, serve, sink } from './support/processes.js';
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
    client.makeUnaryRequest(EXPORT_METHOD, same, same, bytes, metadata, (error) => resolve(error?.code ?? 0)),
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
  // Only with a delay does RESOURCE_EXHAUSTED mean "later".
  const busy = statusBytes({ retryable: true, retryAfter: '3', message: '' }, 'protobuf');
  expect(refusalOf(8, '', busy)).toMatchObject({ status: 429, retryAfter: '3' });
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
