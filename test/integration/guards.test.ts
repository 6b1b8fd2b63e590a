// Each guard in its real framework, with a scripted model, against the real service.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { spansFromMessages } from '../../src/files/transcripts/transcript.js';
import { toolPath } from '../support/processes.js';
import { AGENTS, installAgents } from './agents/install.js';

const TOKEN = 'sender-token';
const venv = mkdtempSync(join(tmpdir(), 'agent-fsm-venv-'));
const children = [];
const programs = {};
const urls = {};

/** Starts a program for all tests of this file. */
function start(command, args, env, stderr = 'inherit') {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', stderr] });
  children.push(child);
  return child;
}

async function startService() {
  const args = ['dist/cli/main.js', 'serve', '--listen', '127.0.0.1:0', '--config', 'examples/check/config.yaml'];
  const child = start(process.execPath, args, { AGENT_FSM_INGEST_TOKEN: TOKEN }, 'pipe');
  const url = await new Promise((found, failed) => {
    createInterface(child.stderr).on('line', (line) => /"url":/.test(line) && found(JSON.parse(line).url));
    child.on('exit', () => failed(new Error('the service exited')));
  });
  return { child, url };
}

/** What a broken service does, by the first part of the path. */
const FAULTS = {
  hangs: () => {},
  drips(response) {
    const timer = setInterval(() => response.write(' '), 10);
    response.on('close', () => clearInterval(timer));
  },
  fails: (response) => response.writeHead(500).end('{"allow":true}'),
  redirects: (response) => response.writeHead(307, { location: `${urls.service}/v1/check` }).end(),
  rejects: (response) => response.writeHead(400).end('{"message":"message 2: it is odd"}'),
  echoes: (response) => response.writeHead(400).end(JSON.stringify({ message: `Bearer ${TOKEN}` })),
  html: (response) => response.end('<html>'),
  null: (response) => response.end('null'),
  string: (response) => response.end('{"allow":"true"}'),
  forbids: (response) => response.writeHead(403).end('{"allow":false,"reason":"No."}'),
};

let checks = [];
/** Stands before the service, to record what a guard sends and what it is told. */
const proxy = createServer(async (request, response) => {
  const body = await text(request);
  const fault = FAULTS[request.url.split('/')[1]];
  if (fault) return fault(response);
  const headers = { authorization: request.headers.authorization ?? '' };
  const answer = await fetch(urls.service + request.url, { method: 'POST', headers, body });
  const decision = await answer.json();
  checks.push({ ...JSON.parse(body), decision });
  response.writeHead(answer.status).end(JSON.stringify(decision));
});

beforeAll(async () => {
  const services = Promise.all([startService(), startService()]);
  const uv = toolPath('conda-tool', 'uv=0.9.7', 'uv');
  execFileSync(uv, ['venv', '--quiet', '--python', 'python3', venv]);
  execFileSync(uv, ['pip', 'install', '--quiet', '--python', venv, '--requirement', `${AGENTS}/requirements.txt`]);
  installAgents();
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const [service, stopped] = await services;
  Object.assign(urls, {
    service: service.url,
    stopped: stopped.url,
    proxy: `http://127.0.0.1:${proxy.address().port}`,
  });
  stopped.child.kill();
  await once(stopped.child, 'exit');
  const env = {
    AGENT_FSM_URL: urls.proxy,
    AGENT_FSM_INGEST_TOKEN: TOKEN,
    PYTHONPATH: resolve('examples/check'),
    PYTHONDONTWRITEBYTECODE: '1',
  };
  for (const [name, program] of Object.entries({ mjs: process.execPath, py: join(venv, 'bin/python') })) {
    const child = start(program, [`${AGENTS}/guarded.${name}`], env);
    programs[name] = { child, lines: createInterface(child.stdout)[Symbol.asyncIterator]() };
  }
}, 600_000);

afterAll(() => {
  for (const child of children) child.kill('SIGKILL');
  proxy.close().closeAllConnections();
  rmSync(venv, { recursive: true });
});

const AI_SDK = ['AI SDK 6', 'AI SDK 7'];
const OPENAI = ['OpenAI Agents for JavaScript', 'OpenAI Agents for Python'];
const GUARDS = [...AI_SDK, ...OPENAI, 'Pydantic AI', 'LangGraph', 'LangGraph with async tools'];

/** Has an agent play the model's replies, each of which is a list of calls or, as `null`, a text. */
async function play(host, replies, { mode, ...guard } = {}) {
  const { child, lines } = programs[/Python|Pydantic|LangGraph/.test(host) ? 'py' : 'mjs'];
  checks = [];
  child.stdin.write(
    `${JSON.stringify({ host, replies, mode, guard: { service: 'shop', timeout: 60_000, ...guard } })}\n`,
  );
  const played = JSON.parse((await lines.next()).value);
  expect(played.error).toBeUndefined();
  return played;
}

const verify = (id) => ['verify_identity', id];
const refund = (id) => ['issue_refund', id];
const look = ['get_order', '7'];
const breaks = (rule) => expect.stringMatching(new RegExp(`^Error: issue_refund was not run, because .*${rule}`));
const unchecked = (cause) => `Error: get_order could not be checked, so it did not run: ${cause}.`;

/** The calls in the latest request, as the service reads them. */
function lastSent() {
  const spans = spansFromMessages(checks.at(-1).messages);
  const get = (span, key) => span.attributes.get(`gen_ai.${key}`);
  const tools = spans.filter(({ name }) => name.startsWith('execute_tool'));
  const calls = spans.flatMap((span) => get(span, 'output.messages')?.[0].parts ?? []);
  const open = calls.filter(
    ({ type, id }) => type === 'tool_call' && !tools.some((it) => get(it, 'tool.call.id') === id),
  );
  return {
    opening: get(spans[0], 'input.messages').map(({ role, parts }) => `${role}: ${parts[0].content}`),
    results: tools.map((span) => [get(span, 'tool.call.result'), span.failed]),
    open: open.map(({ name, arguments: args }) => [name, (typeof args === 'string' ? JSON.parse(args) : args).id]),
  };
}

describe.each([...GUARDS.map((host) => [host]), ['processor'], ['processor', 'stream']])('%s %s', (host, mode) => {
  test('stops a refund until the customer is verified, and a second one', async () => {
    const replies = [refund('1'), verify('eve'), refund('2'), verify('ada'), refund('3'), refund('4')];
    const { ran, results, warnings } = await play(
      host,
      replies.map((call) => [call]),
      { mode },
    );
    expect(ran).toEqual(['verify_identity eve', 'verify_identity ada', 'issue_refund 3']);
    expect([0, 2, 5].map((i) => results[i])).toEqual(['verify-first', 'verify-first', 'one-refund'].map(breaks));
    expect(warnings).toEqual([]);
  });

  test('lets at most one of two parallel refunds run', async () => {
    const { ran, results } = await play(host, [[verify('ada')], [refund('7'), refund('8')]], { mode });
    expect(ran).not.toContain('issue_refund 8');
    expect(results).toContainEqual(breaks('one-refund'));
  });

  test('stops a loop', async () => {
    const { ran, results } = await play(host, Array(5).fill([look]), { mode });
    expect(ran).toEqual(['get_order 7', 'get_order 7']);
    expect(results.slice(2)).toEqual(Array(3).fill(expect.stringContaining('loop')));
  });
});

describe.each(GUARDS)('%s', (host) => {
  test('sends the whole conversation but its pictures, and hands the model the reason unchanged', async () => {
    const options = { agent: 'clerk', environment: 'test', model: 'gpt-4o', mode: 'photo' };
    const { results } = await play(host, [[verify('eve')], [refund('7')]], options);
    const { opening, results: sent, open } = lastSent();
    expect(checks[1]).toMatchObject({ service: 'shop', agent: 'clerk', environment: 'test', model: 'gpt-4o' });
    expect(opening).toEqual(['system: You help the members of a library.', 'user: Please reserve Dune for me.']);
    expect(sent.map(([result]) => JSON.parse(result))).toEqual([{ verified: false }]);
    expect(open).toEqual([refund('7')]);
    expect(results[1]).toBe(checks[1].decision.reason);
  });

  test('does not take a tool that failed for one that succeeded', async () => {
    const { ran } = await play(host, [[verify('broken')], [refund('7')]]);
    expect(ran).toEqual(['verify_identity broken']);
    // OpenAI Agents gives a failure no status, only words.
    expect(lastSent().results).toEqual([
      OPENAI.includes(host)
        ? [expect.stringMatching(/^An error occurred/), false]
        : [expect.stringContaining('The postcodes differ.'), true],
    ]);
  });

  test.each([
    ['stopped', 'the service could not be reached'],
    ['hangs', 'the service did not answer in time'],
    ['drips', 'the service did not answer in time'],
    ['fails', 'the service answered with status 500'],
    ['redirects', 'the service answered with status 307'],
    ['rejects', 'the service answered with status 400 (message 2: it is odd)'],
    ['echoes', 'the service answered with status 400'],
    ['html', 'the answer was not a decision'],
    ['null', 'the answer was not a decision'],
    ['string', 'the answer was not a decision'],
  ])('refuses when the service gives no answer (%s), unless it is to fail open', async (fault, cause) => {
    const url = fault === 'stopped' ? urls.stopped.replace('//', '//user:secret@') : `${urls.proxy}/${fault}`;
    const options = { url: fault === 'stopped' ? urls.stopped : url, ...(cause.endsWith('time') && { timeout: 50 }) };
    expect(await play(host, [[look]], options)).toMatchObject({ ran: [], results: [unchecked(cause)] });
    expect(await play(host, [[look]], { ...options, url, failOpen: true })).toMatchObject({
      ran: ['get_order 7'],
      warnings: [expect.stringContaining(`get_order goes ahead unchecked: ${cause}.`)],
    });
  });

  test('refuses with a wrong token', async () => {
    const { results } = await play(host, [[look]], { url: `${urls.service}/`, token: 'wrong' });
    expect(results).toEqual([unchecked('the service answered with status 401')]);
  });

  test('does not fail open on a refusal, or on a call whose conversation it cannot see', async () => {
    const failOpen = true;
    expect(await play(host, [[refund('7')]], { failOpen })).toMatchObject({
      ran: [],
      results: [breaks('verify-first')],
    });
    expect(await play(host, [[look]], { failOpen, url: `${urls.proxy}/forbids` })).toMatchObject({ results: ['No.'] });
    expect(await play(host, [[look]], { failOpen, mode: 'unseen' })).toMatchObject({
      ran: [],
      results: [expect.stringMatching(/^Error: get_order could not be checked/)],
    });
  });
});

describe.each([...AI_SDK, ...OPENAI, 'Pydantic AI'])('%s, across approvals', (host) => {
  test('a call that was denied is no success, and one that was approved is checked once', async () => {
    const replies = [verify('denied'), refund('approved-1'), verify('approved'), refund('approved-2')];
    const { ran, warnings } = await play(
      host,
      replies.map((call) => [call]),
    );
    expect([ran, warnings]).toEqual([['verify_identity approved', 'issue_refund approved-2'], []]);
    expect(lastSent().open).toEqual([refund('approved-2')]);
    expect(lastSent().opening[0]).toMatch(/^system: You help/);
    expect(lastSent().results[0][0]).toMatch(/^The tool call was denied|^Tool execution was not approved/);
  });

  test('a call that waited is sent with the result of a sibling that has run', async () => {
    await play(host, [[verify('approved'), ['get_order', '7']]]);
    expect(lastSent().open).toEqual([verify('approved')]);
    expect(lastSent().results.map(([result]) => JSON.parse(result))).toEqual([{ state: 'pending' }]);
  });
});

test.each([...AI_SDK, ...OPENAI])('%s: a denied call of the same reply is not proposed', async (host) => {
  await play(host, [[verify('ada')], [refund('denied'), refund('approved')]]);
  expect(lastSent().open).toEqual([refund('approved')]);
});

test.each([...AI_SDK, 'LangGraph', 'Pydantic AI'])('%s: the arguments are those that will run', async (host) => {
  expect((await play(host, [[verify(' ada ')]])).ran).toEqual(['verify_identity ada']);
  expect(lastSent().open).toEqual([verify('ada')]);
});

test.each([
  ['AI SDK 7', 'bigint', undefined],
  ['LangGraph', '7', 'object'],
])('%s: messages that are not JSON are refused', async (host, id, mode) => {
  const { ran, results } = await play(host, [[['get_order', id]]], { mode });
  expect([ran, results]).toEqual([[], [unchecked('the conversation cannot be written as JSON')]]);
});

describe.each(AI_SDK)('%s', (host) => {
  test.each([
    ['stream', ['Working.', { verified: true }, 'Working.', { refunded: '7' }]],
    ['returned stream', []],
  ])('guards a tool whose result is a %s', async (mode, streamed) => {
    expect(await play(host, [[verify('ada')], [refund('7')], [refund('8')]], { mode })).toMatchObject({
      ran: ['verify_identity ada', 'issue_refund 7'],
      results: ['json', 'json', breaks('one-refund')],
      streamed,
    });
    expect(lastSent().results[0]).toEqual(['{"verified":true}', false]);
  });

  test('leaves a tool without execute to the application', async () => {
    expect(await play(host, [[['ask_user', '7']], [look]])).toMatchObject({ ran: [], results: [] });
  });
});

describe.each(OPENAI)('%s', (host) => {
  const handOff = ['transfer_to_billing', ''];

  test.each([
    ['a hand-off that hides them', undefined, [[verify('ada')], [refund('7')], [handOff], [refund('8')]]],
    ['a hand-off in the same reply', undefined, [[verify('ada')], [refund('7'), handOff], [refund('8')]]],
    ['a streamed run', 'stream', [[verify('ada')], [handOff], [refund('7')], [refund('8')]]],
    ['the runs of a session', 'session', [[verify('ada')], null, [refund('7')], [refund('8')]]],
  ])('keeps earlier calls over %s', async (_name, mode, replies) => {
    const { ran, results, hooked } = await play(host, replies, { mode });
    expect([ran, hooked]).toEqual([['verify_identity ada', 'issue_refund 7'], true]);
    expect(results.at(-1)).toEqual(breaks('one-refund'));
    expect(JSON.parse(lastSent().results[0][0])).toEqual({ verified: true });
    expect(lastSent().open).toEqual([refund('8')]);
  });

  test.each([
    ['the provider keeps the conversation', 'held', [[look]]],
    ['the run was not started through the guard', undefined, [[['ask_billing', '']], [look]]],
  ])('refuses when %s', async (cause, mode, replies) => {
    expect(await play(host, replies, { mode })).toMatchObject({ ran: [], warnings: [expect.stringContaining(cause)] });
  });
});
