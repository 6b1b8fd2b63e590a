import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { USER_AGENT } from '../src/config/http-client.js';
import { loadConfig } from '../src/config/load.js';
import { parseConfig } from '../src/config/parse.js';
import { proxyFor } from '../src/config/proxy.js';
import { listSources } from '../src/files/sources.js';
import { saslOptions } from '../src/kafka/sasl.js';
import { encodeMessage } from '../src/otlp/convert.js';
import { Response } from '../src/otlp/schema.js';
import { OTLP_SIGNALS } from '../src/otlp/signals.js';
import { follow } from '../src/sdk/follow.js';
import { createDestination } from '../src/service/export/create.js';
import { httpErrorOf, keepBytes } from '../src/service/export/rpc-status.js';
import { messagesOf } from '../src/service/notify/messages.js';
import { Outbox } from '../src/service/notify/outbox.js';
import { listen, scratch, sink, until } from './support/processes.js';
import { request, tool } from './support/spans.js';

const SPANS = Buffer.from(JSON.stringify(request([tool('a')])));
const PAGE = '<!DOCTYPE html><title>Sign in</title>';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

/** Exports one span, and gives the destination's response or the status of our refusal. */
async function exportTo(url, settings = {}) {
  const destination = await createDestination(parseConfig({ export: { url, ...settings } }));
  onTestFinished(() => destination.close());
  return destination.send(SPANS, 'json').catch(({ status }) => status);
}

async function grpcBackend(handle, options = {}, credentials = ServerCredentials.createInsecure()) {
  const server = new Server(options);
  server.register(OTLP_SIGNALS.traces.method, handle, keepBytes, keepBytes, 'unary');
  onTestFinished(() => server.forceShutdown());
  return new Promise((resolve) => server.bindAsync('127.0.0.1:0', credentials, (_, port) => resolve(port)));
}

/** A forward proxy, named in the environment, for which every host is 127.0.0.1. */
async function proxy() {
  const state = { seen: [], onTunnel: undefined };
  const note = ({ method, url, headers }) =>
    state.seen.push(`${method} ${url} ${atob(headers['proxy-authorization'].slice('Basic '.length))}`);
  const server = http.createServer((incoming, response) => {
    note(incoming);
    const { method, headers, url } = incoming;
    const onward = http.request(Object.assign(new URL(url), { hostname: '127.0.0.1' }), { method, headers });
    incoming.pipe(onward).on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode)));
  });
  server.on('connect', (incoming, socket) => {
    note(incoming);
    if (state.onTunnel) return state.onTunnel(socket);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const onward = connect(Number(incoming.url.split(':')[1]), '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('error', () => onward.destroy())
      .pipe(onward)
      .pipe(socket);
  });
  const url = `http://me:p%40ss@127.0.0.1:${await listen(server)}`;
  for (const [name, value] of Object.entries({ HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: '', no_proxy: '' }))
    vi.stubEnv(name, value);
  return state;
}

function webhookTo(url) {
  const results = [];
  const metrics = { webhooks_total: { inc: ({ result }) => results.push(result) } };
  const config = parseConfig({ alarm: { webhook_url: url } });
  const webhook = new Outbox({ config, metrics, log: { recurring() {} } });
  webhook.add(messagesOf(config, { key: 'run', kind: 'alarm', labels: { service: 'shop' }, json: { key: 'run' } })[0]);
  return { webhook, results };
}

test('a webhook call that hangs is given up, and tried again', async () => {
  const server = http.createServer();
  const url = `http://127.0.0.1:${await listen(server)}`;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  const { webhook, results } = webhookTo(url);
  vi.advanceTimersByTime(1);
  await once(server, 'request');
  await vi.advanceTimersByTimeAsync(11_000);
  const [{ headers }, response] = await once(server, 'request');
  response.end();
  await webhook.close();
  expect([results, headers['user-agent']]).toEqual([['delivered'], USER_AGENT]);
});

test.each([
  [413, 'grpc: received message larger than max (9074759 vs. 4194304)'],
  [413, 'grpc: received message after decompression larger than max 16777216'],
  [413, 'gRPC message exceeds maximum size 4194304: 5000000'],
  [429, 'RATE_LIMITED: ingestion rate limit (30000000 bytes) exceeded while adding 10 bytes'],
  [429, 'Quota exceeded'],
  [429, ''],
])('RESOURCE_EXHAUSTED without a delay becomes %i when it says "%s"', (status, text) => {
  expect(httpErrorOf(8, text, undefined).status).toBe(status);
});

test("a real gRPC server's size limit is told from its quota", async () => {
  const busy = (_, answer) => answer({ code: 8, details: 'over quota' });
  const statusWith = async (options, compression) =>
    exportTo(`http://127.0.0.1:${await grpcBackend(busy, options)}`, { protocol: 'grpc', compression });
  const small = { 'grpc.max_receive_message_length': 10 };
  expect([await statusWith({}), await statusWith(small), await statusWith(small, 'gzip')]).toEqual([429, 413, 413]);
});

test('a web page is not an acknowledgement, and odd but honest answers are', async () => {
  const destination = await sink();
  const outcome = (type, body, headers, status) => {
    destination.answer = () => ({ status, headers: { 'content-type': type, ...headers }, body });
    return exportTo(destination.url);
  };
  for (const answer of [
    ['text/html; charset=utf-8', PAGE],
    ['text/html', 'Please <a href="/login">sign in</a>'],
    ['text/html', gzipSync(PAGE), { 'content-encoding': 'gzip' }],
    ['text/plain', `\ufeff\n<html>${' '.repeat(200_000)}`],
    ['text/plain', 'Proxy authentication required', {}, 407],
  ])
    expect(await outcome(...answer)).toBe(502);
  for (const answer of [
    ['text/html', ''],
    ['text/html', 'OK'],
    ['text/plain', 'OK'],
    ['application/json', 'null'],
    ['application/json', '{"id":"<html>"}', {}, 202],
    ['application/x-protobuf', '{}'],
  ])
    expect(await outcome(...answer)).toEqual({});
  // In protobuf this begins with a line feed and "<".
  const partial = { partialSuccess: { rejectedSpans: '1', errorMessage: 'x'.repeat(56) } };
  expect(await outcome('application/x-protobuf', encodeMessage(Response, partial, 'protobuf'))).toEqual({
    partialSuccess: { rejected: 1, errorMessage: partial.partialSuccess.errorMessage },
  });
});

test('over gRPC a web page is neither an acknowledgement nor a size error', async () => {
  const server = http2.createServer((_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end(PAGE),
  );
  expect(await exportTo(`http://127.0.0.1:${await listen(server)}`, { protocol: 'grpc' })).toBe(502);
});

test('exports name our version, unless export.headers says otherwise', async () => {
  const destination = await sink();
  await exportTo(destination.url);
  await exportTo(destination.url, { headers: { 'User-Agent': 'mine' } });
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(destination.bodies.map(({ headers }) => headers['user-agent'])).toEqual([`agent-fsm/${version}`, 'mine']);
});

test.each([
  ['https://a.test', '', true],
  ['https://localhost:1', '', false],
  ['https://127.9.9.9', '', false],
  ['https://[::1]', '', false],
  ['https://a.test', '*', false],
  ['https://b.a.test', 'other, A.test', false],
  ['https://ba.test', 'a.test,', true],
  ['https://a.test', '.a.test', true],
  ['https://b.a.test', '*.a.test', false],
  ['https://a.test', 'a.test:443', false],
  ['https://a.test:4318', 'a.test:443', true],
  ['https://10.1.2.3', '10.0.0.0/8', false],
  ['https://10.1.2.3', '10.0.0.0/16,10.0.0.0/99,10.0.0.0/x', true],
  ['https://[fd00::1]', 'fd00::/8', false],
  ['https://[fd00::1]:1', '[fd00::1]:1', false],
  ['http://a.test', '', false],
])('with https_proxy set, %s with NO_PROXY="%s" is proxied: %s', (url, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(url), { https_proxy: 'proxy:3128', NO_PROXY })?.href).toBe(
    proxied ? 'http://proxy:3128/' : undefined,
  );
});

test('a proxy that we cannot use is named, without its password', () => {
  expect(() => proxyFor(new URL('https://a.test'), { HTTPS_PROXY: 'socks5://me:secret@proxy' })).toThrow(
    /^HTTPS_PROXY: expected an http or https URL; mend it, or list a.test in NO_PROXY$/,
  );
});

test('exports over TLS and gRPC go through a tunnel, and check the certificate of the destination', async () => {
  const [through, { file }] = [await proxy(), scratch()];
  const flags =
    '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -addext subjectAltName=DNS:a.test';
  execFileSync('openssl', ['req', ...flags.split(' '), '-keyout', file('key'), '-out', file('cert')], {
    stdio: 'pipe',
  });
  const [key, cert, tls] = [readFileSync(file('key')), readFileSync(file('cert')), { ca_file: file('cert') }];
  const callers = [];
  const accept = (call, answer) => {
    callers.push([call.getHost().split(':')[0], call.metadata.get('user-agent')[0].split(' ')[0]]);
    answer(null, Buffer.alloc(0));
  };
  const secure = ServerCredentials.createSsl(null, [{ private_key: key, cert_chain: cert }]);
  const routes = [
    ['https', await listen(https.createServer({ key, cert }, (_, response) => response.end())), 'http'],
    ['https', await grpcBackend(accept, {}, secure), 'grpc'],
    ['http', await grpcBackend(accept), 'grpc'],
  ];
  for (const [scheme, port, protocol] of routes) {
    expect(await exportTo(`${scheme}://a.test:${port}`, { protocol, tls })).toEqual({});
    expect(through.seen).toContain(`CONNECT a.test:${port} me:p@ss`);
    if (scheme === 'https') expect(await exportTo(`https://b.test:${port}`, { protocol, tls })).toBe(503);
  }
  expect(callers).toEqual(Array(2).fill(['a.test', USER_AGENT]));
});

test.each(['http', 'grpc'])(
  'a proxy that refuses, hangs up or hangs leaves the spans with their sender (%s)',
  async (protocol) => {
    const through = await proxy();
    const outcome = (onTunnel, timeout_seconds) => {
      through.onTunnel = onTunnel;
      return exportTo('https://a.test', { protocol, timeout_seconds });
    };
    expect(await outcome((socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'))).toBe(503);
    expect(await outcome((socket) => socket.destroy())).toBe(503);
    expect(await outcome(() => {}, 0.1)).toBe(504);
  },
);

test('plain HTTP, the webhook, follow and S3 use the proxy, and loopback does not', async () => {
  const through = await proxy();
  const port = await listen(http.createServer((_, response) => response.end('{}')));
  const url = `http://a.test:${port}`;
  const destination = await createDestination(parseConfig({ export: { url } }));
  for (let i = 0; i < 2; i++) await destination.send(SPANS, 'json');
  await webhookTo(`${url}/hook`).webhook.close();
  for (const [name, value] of Object.entries({
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL_S3: url,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
  }))
    vi.stubEnv(name, value);
  await listSources(['s3://spans']);
  expect(await exportTo(`http://127.0.0.1:${port}`)).toEqual({});
  onTestFinished(follow({ url }, vi.fn(), vi.fn()));
  await until(() => through.seen.length >= 5);
  expect(through.seen).toEqual(
    [
      'POST /v1/traces',
      'POST /v1/traces',
      'POST /hook',
      'GET /spans?list-type=2&prefix=',
      'GET /v1/models?decisions=0',
    ].map((line) => `${line.replace(' ', ` ${url}`)} me:p@ss`),
  );
});

test("the request for Kafka's OAuth token uses the proxy", async () => {
  const through = await proxy();
  const asked = [];
  const issuer = http.createServer(async (incoming, response) => {
    asked.push(incoming.headers['content-type'], await text(incoming));
    response.end('{"access_token":"granted"}');
  });
  const token_url = `http://a.test:${await listen(issuer)}/token`;
  const sasl = { mechanism: 'oauthbearer', token_url, username: 'worker', password: 'secret', scope: 'read write' };
  const [saslAuthenticate, logger] = [vi.fn(), { debug() {} }];
  await saslOptions(sasl).authenticationProvider({ logger, saslAuthenticate }).authenticate();
  expect(String(await saslAuthenticate.mock.calls[0][0].request.encode())).toContain('Bearer granted');
  expect(through.seen).toEqual([`POST ${token_url} me:p@ss`]);
  expect(asked).toEqual(['application/x-www-form-urlencoded', 'grant_type=client_credentials&scope=read+write']);
});

test("the standard variables' enums are read in any case", () => {
  const env = { ENDPOINT: 'backend:4317', PROTOCOL: 'GRPC', COMPRESSION: 'GZip', INSECURE: 'TRUE' };
  const named = Object.entries(env).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value]);
  expect(loadConfig(undefined, Object.fromEntries(named), [], true).export).toMatchObject({
    url: 'http://backend:4317',
    protocol: 'grpc',
    compression: 'gzip',
  });
});
