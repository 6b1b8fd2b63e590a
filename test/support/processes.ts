import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { onTestFinished, vi } from 'vitest';
import { convertRequest } from '../../src/otlp/convert.js';
import { CLI } from './command.js';
import { spansIn } from './spans.js';

export const until = (check, timeout = 100_000) => vi.waitUntil(check, { timeout, interval: 25 });

/** A folder for one test. `file` names a file in it, and writes it if given content. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'agent-fsm-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const file = (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  return { folder, file };
}

/** Has a server listen on loopback until the test ends, and gives its port. */
export async function listen(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** Starts a program, and collects what it prints. */
function start(command, args, env) {
  const child = spawn(command, args, { env: { ...process.env, ...env } });
  const exited = once(child, 'close');
  const running = {
    child,
    stdout: '',
    stderr: '',
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return exited.then(([code]) => code);
    },
  };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (chunk) => {
      running[name] += chunk;
    });
  }
  return running;
}

/** Starts a program that is killed when the test ends. */
export function launch(command, args, env) {
  const running = start(command, args, env);
  onTestFinished(() => running.stop('SIGKILL'));
  return running;
}

/** Waits for something that a program is to bring about, and fails with what it printed if it exits first. */
export const whileAlive = (running, check) =>
  until(() => {
    if (running.child.exitCode !== null) throw new Error(running.stderr + running.stdout);
    return check();
  });

/** The path that one of our scripts prints, once it has fetched or built a tool. */
export const toolPath = (script, ...args) =>
  execFileSync('bash', [`scripts/${script}.sh`, ...args], { encoding: 'utf8' }).trim();

export const postSpans = (url, body, headers = {}) =>
  fetch(`${url}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: Buffer.isBuffer(body) || typeof body === 'string' ? body : JSON.stringify(body),
  });

export async function serve(args = [], env = {}) {
  const running = launch(process.execPath, [CLI, 'serve', '--listen', '127.0.0.1:0', ...args], env);
  const url = await whileAlive(running, () => /"url":"([^"]+)"/.exec(running.stderr)?.[1]);
  const post = (body, headers) => postSpans(url, body, headers);
  const metric = async (name) => {
    const line = (await (await fetch(`${url}/metrics`)).text())
      .split('\n')
      .find((each) => each.startsWith(`agent_fsm_${name} `));
    return line && Number(line.split(' ').at(-1));
  };
  const ready = () => whileAlive(running, async () => (await fetch(`${url}/readyz`)).ok);
  const grpc = /"grpc":"([^"]+)"/.exec(running.stderr)?.[1];
  return Object.assign(running, { url, grpc, post, metric, ready });
}

/** An OTLP/HTTP destination. Set `answer` to reply with something other than 200. */
export async function sink() {
  const state = { bodies: [], spans: [], answer: undefined, url: '' };
  const server = createServer(async (request, response) => {
    const raw = await buffer(request).catch(() => undefined);
    if (!raw) return;
    const body = request.headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw;
    const type = request.headers['content-type'];
    state.bodies.push({ body, headers: request.headers, path: request.url });
    const { status = 200, headers, body: reply } = (await state.answer?.(body)) ?? {};
    if (status === 200) {
      state.spans.push(
        ...spansIn(JSON.parse(convertRequest(body, type.includes('json') ? 'json' : 'protobuf', 'json'))),
      );
    }
    response.writeHead(status, { 'content-type': type, ...headers }).end(reply);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}`, server });
}

export { cli } from './command.js';
export { freePort } from './ports.mjs';
