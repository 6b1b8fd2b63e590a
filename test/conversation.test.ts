import { readFileSync, statSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { summaryToStore } from '../src/archive/stored-summary.js';
import { parseConfig } from '../src/config/parse.js';
import { conversationsIn } from '../src/conversation/read.js';
import { replayRun } from '../src/insights/runs/replay.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { downloadConversation } from '../src/service/conversation/backend.js';
import { collectRuns } from '../src/training/collect.js';
import { learning } from './support/learning.js';
import { captured, FRAMEWORKS } from './support/matrix.mjs';
import { cli, freePort, launch, scratch } from './support/processes.js';
import { batch, call, modelError, SHAPES, says, spansOf, times, user } from './support/scripts.js';
import { hex, lines, request, spansIn, stuckRun } from './support/spans.js';
import { contentOf } from './support/stored.js';
import { tempo } from './support/tempo.js';

const config = parseConfig({});
async function* batchesOf(given) {
  yield new JsonBatch(structuredClone(given));
}

async function runOf(given) {
  for await (const packed of collectRuns(batchesOf(given), config))
    return summaryToStore(replayRun(packed, undefined, config));
}
const read = async (given) => (await conversationsIn(batchesOf(given), [await runOf(given)], config))[0];

/** Each mark of a finding, with its quotes or else all of its text. */
const marked = ({ messages, evidence }, name) =>
  evidence
    .find(({ finding }) => finding === name)
    .marks.map(({ message, call, what, quotes }) => {
      const { content, tool_calls } = messages[message];
      return `${what}: ${quotes.join('|') || (call === undefined ? content : tool_calls[call].function.arguments)}`;
    });

const brief = ({ role, content, tool_calls = [], step }) =>
  [role, step, content, ...tool_calls.map((each) => `${each.step} ${each.function.name}${each.function.arguments}`)]
    .filter(Boolean)
    .join(' ');

const DECLINED = [
  user('Where are my kettle and my toaster?'),
  batch(['get_order', { id: 'W1111111' }, 'shipped'], ['get_order', { id: 'W2222222' }, 'lost']),
  says('One is lost.'),
  user('Then refund it, please.'),
  call('issue_refund', { id: 'W2222222' }, 'Error: the card was declined'),
  says('Thank you for waiting. I have refunded your order.'),
];

test.each(Object.entries(SHAPES))('each message stands once and in its place, with %s', async (_, shape) => {
  const conversation = await read(request(spansOf(DECLINED, shape)));
  expect(conversation.messages.map(brief)).toEqual([
    'user Where are my kettle and my toaster?',
    'assistant 1 get_order{"id":"W1111111"} 2 get_order{"id":"W2222222"}',
    'tool 1 shipped',
    'tool 2 lost',
    'assistant 3 One is lost.',
    'user Then refund it, please.',
    'assistant 4 issue_refund{"id":"W2222222"}',
    'tool 4 Error: the card was declined',
    'assistant 5 Thank you for waiting. I have refunded your order.',
  ]);
  expect(marked(conversation, 'false_success')).toEqual([
    'the claim: I have refunded your order.',
    'the failed result: Error: the card was declined',
  ]);
  expect(conversation.missing).toEqual([]);
});

test("a failed model call is shown with its error, and its retry does not repeat the user's turn", async () => {
  const { messages } = await read(request(spansOf([user('Hello'), modelError('429 Too Many Requests'), says('Hi.')])));
  expect(messages.map(({ role, content, error }) => [role, content ?? error])).toEqual([
    ['user', 'Hello'],
    ['assistant', '429 Too Many Requests'],
    ['assistant', 'Hi.'],
  ]);
});

describe.each(Object.keys(FRAMEWORKS))('as %s records it', (framework) => {
  const scenarios = captured(framework);
  test('the evidence is picked out, and every finding is marked at its own step', async () => {
    const all = {};
    for (const [name, given] of Object.entries(scenarios)) all[name] = await read(given);
    expect(marked(all.false_success, 'false_success')).toEqual([
      'the claim: I have refunded $39.50 to your card.',
      expect.stringMatching(/^the failed result: ./),
    ]);
    expect(marked(all.ungrounded_argument, 'ungrounded_argument')).toEqual([
      expect.stringMatching(/^the invented id: ORD-\d+$/),
    ]);
    expect(marked(all.repeated_write, 'repeated_write').map((each) => each.split(':')[0])).toEqual([
      'the repeat',
      'the same write, earlier',
    ]);
    const [sent, source] = marked(all.leaked_secret, 'leaked_secret').map((each) => each.split(': '));
    expect([sent[0], source]).toEqual(['the credential', ['where the credential came from', sent[1]]]);
    for (const [name, { messages, evidence }] of Object.entries(all))
      for (const { finding, step, marks } of evidence.filter((each) => each.finding !== 'user_repeats')) {
        const message = messages[marks[0].message];
        expect((message.tool_calls?.[marks[0].call] ?? message).step, `${name} ${finding}`).toBe(step);
      }
  });

  test('a run without content says so', async () => {
    expect((await read(captured(framework, false).loop)).missing[0]).toMatch(/^The spans.* hold no content/);
  });
});

describe('from Tempo', () => {
  const given = request(spansOf(DECLINED));
  const [first, second] = [hex('talk-0', 32), hex('talk-1', 32)];
  async function setUp(options) {
    const backend = await tempo(options);
    backend.keep(given);
    const run = await runOf(given);
    const fetched = (more, traces) =>
      downloadConversation({ ...run, ...more }, parseConfig({ traces: { ...backend.traces, ...traces } }));
    return { backend, fetched };
  }

  test.each([false, true])(
    "the conversation is that of the spans, and only the run's traces are asked for (old: %s)",
    async (old) => {
      const { backend, fetched } = await setUp({ old });
      const { steps, ...expected } = await read(given);
      const ids = ['talk', first, second, '../../secrets', '//elsewhere/'];
      expect(await fetched({ ids }, { headers: { 'X-Scope-OrgID': 'team' } })).toEqual(expected);
      const asked = backend.asked.map(
        ({ url, headers }) => `${headers['x-scope-orgid']} ${/^\/tempo\/api\/(?:v2\/)?traces\/(\w+)/.exec(url)[1]}`,
      );
      expect(new Set(asked)).toEqual(new Set([`team ${first}`, `team ${second}`]));
    },
  );

  test('a trace that has expired, is cut or is not there yet is named, and the rest keep their step numbers', async () => {
    const { backend, fetched } = await setUp();
    const whole = backend.stored.get(first);
    backend.stored.set(first, whole.slice(0, 3));
    expect((await fetched()).missing).toEqual([
      expect.stringMatching(/^Only 4 of the run's 5 steps.* a trace was cut/),
    ]);
    backend.stored.delete(first);
    const rest = await fetched();
    expect(rest.missing).toEqual([expect.stringMatching(/does not have 1 of its 2 traces, which may have expired/)]);
    expect(rest.messages.map(brief).slice(-3, -1)).toEqual([
      'assistant 4 issue_refund{"id":"W2222222"}',
      'tool 4 Error: the card was declined',
    ]);
    expect(marked(rest, 'false_success')[0]).toBe('the claim: I have refunded your order.');
    backend.stored.clear();
    await expect(fetched({ at: Date.now() })).rejects.toMatchObject({
      status: 404,
      message: expect.stringContaining(' yet;'),
    });
  });

  test.each([
    [
      'a redirect',
      (response) => response.writeHead(302, { location: '/tempo/elsewhere' }).end(),
      /302, a redirect, which is not followed/,
    ],
    ['a refusal', (response) => response.writeHead(401).end('SECRET'), /401; check the credentials in traces.headers$/],
    ['a page', (response) => response.end('<html>SECRET'), /^the answer from traces.url is no trace of Tempo's/],
    ['too much', (response) => response.end(Buffer.alloc(33 * 2 ** 20, ' ')), /larger than 32 MiB/],
  ])('%s gets a plain message', async (_, answer, message) => {
    const { backend, fetched } = await setUp();
    backend.answer = answer;
    await expect(fetched()).rejects.toThrow(message);
    expect(backend.asked).toHaveLength(2);
  });

  test('so does an answer that never ends', async () => {
    const { backend, fetched } = await setUp();
    backend.answer = (response) => response.write('{');
    // The download takes its deadline from the first reading of the clock.
    const clock = vi.spyOn(Date, 'now').mockReturnValueOnce(Date.now() - 9700);
    await expect(fetched().finally(() => clock.mockRestore())).rejects.toThrow('Tempo took more than 10 seconds');
  });

  test('so does a backend that is down', async () => {
    const { fetched } = await setUp();
    await expect(fetched({}, { url: `http://127.0.0.1:${await freePort()}` })).rejects.toThrow(
      'Tempo cannot be reached: connection refused',
    );
  });
});

describe('cases', () => {
  const casesIn = (path) => readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse);
  const namesIn = (...args) =>
    JSON.parse(cli(['problems', '--json', ...args]).stdout)
      .problems.map(({ service, environment, finding, tool }) => [service, environment, finding, tool].join())
      .sort();

  test("a real framework's examples show the same problems again, from a pipe too, and compare reads them", () => {
    const { file } = scratch();
    const { healthy_tool_answer, ...scenarios } = captured('langgraph');
    const [spans, cases] = [file('spans.jsonl', lines(Object.values(scenarios))), file('cases.jsonl')];
    const { stderr } = cli(['problems', '--cases', cases], { input: readFileSync(spans) });
    expect(stderr).not.toContain('not found again');
    expect(namesIn(cases)).toEqual(expect.arrayContaining(namesIn(spans)));
    expect(statSync(cases).mode & 0o777).toBe(0o600);
    const ids = casesIn(cases).map(({ id }) => id);
    expect(ids).toEqual([...new Set(ids)]);
    expect(JSON.parse(cli(['compare', cases, cases, '--group-by', 'task.id', '--json']).stdout).changes).toEqual([]);
    expect(cli(['problems', spans, '--cases', spans]).stderr).toContain('--cases would replace');
  });

  test('spans without content give no case, and a case that loses its problem says so', () => {
    const { file } = scratch();
    const blank = cli(['problems', file('off.jsonl', lines(Object.values(captured('vercel', false)))), '--cases', '-']);
    expect(blank.stdout.split('\n').filter((line) => line.includes('"role":"user"'))).toEqual([]);
    expect(blank).toMatchObject({ status: 1, stderr: expect.stringContaining('the spans hold no content') });
    const lost = cli(['problems', file('on.jsonl', lines([captured('openai-agents').unknown_tool])), '--cases', '-']);
    expect(lost.stderr).toMatch(/unknown_tool.* is not found again in 1 case/);
    expect(JSON.parse(lost.stdout).not_shown).toMatch(/^unknown_tool/);
  });

  test('a service lists its problems and fetches their cases, and keeps and logs none of what was said', async () => {
    const backend = await tempo();
    const it = await learning({ traces: backend.traces, log_level: 'debug' });
    const kept = request(spansOf(DECLINED), { 'service.name': 'shop', 'deployment.environment.name': 'prod' });
    backend.keep(kept);
    await it.send([{ request: kept }, { request: request(stuckRun('expired')) }]);
    const cases = it.file('cases.jsonl');
    const command = launch(process.execPath, [
      'dist/cli/main.js',
      'problems',
      '--url',
      it.service.url,
      '--cases',
      cases,
    ]);
    await new Promise((resolve) => command.child.on('close', resolve));
    expect(command.stdout).toMatch(/^2 problems in 2 of 2 runs/);
    expect(command.stderr).toMatch(/left out 1 example: Tempo does not have its trace yet/);
    expect(namesIn(cases)).toEqual(['shop,prod,false_success,issue_refund']);
    const response = await fetch(`${it.service.url}/v1/conversation/${spansIn(kept)[0].traceId}`);
    expect([response.headers.get('cache-control'), (await response.json()).messages.length]).toEqual(['no-store', 9]);
    expect(await it.service.stop()).toBe(0);
    expect(contentOf(it.dataDir) + it.service.stderr + it.service.stdout).not.toMatch(/kettle|W2222222|card was/);
    expect(cli(['problems', cases, '--url', it.service.url]).stderr).toContain('cannot take files too');
  });
});

test('a finding past the steps that are kept has its own step and trace', async () => {
  const long = request(
    spansOf(
      [
        user('Read them all'),
        ...times(505, (n) => call('read_page', { n }, `page ${n}`)),
        says('Read.'),
        ...DECLINED.slice(3),
      ],
      { toolSpans: false },
    ),
  );
  expect((await runOf(long)).findings.find(({ name }) => name === 'false_success')).toMatchObject({
    step: 508,
    trace: hex('talk-1', 32),
  });
  expect((await read(long)).messages.at(-1).step).toBe(508);
});
