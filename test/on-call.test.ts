import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { apiRoutes } from '../src/service/api/routes.js';
import { isLoopback } from '../src/service/api/server.js';
import { corpus } from './support/corpus.js';
import { learnFrom, scoreEach, startEngine } from './support/engine.js';
import { learning } from './support/learning.js';
import { until } from './support/processes.js';
import { agent, hex, pairs, request, span, stuckRun, tool, toolRun } from './support/spans.js';

const evaluation = (name, score, label) => ({
  name: 'gen_ai.evaluation.result',
  attributes: pairs({
    'gen_ai.evaluation.name': name,
    'gen_ai.evaluation.score.value': score,
    'gen_ai.evaluation.score.label': label,
  }),
});

test('an alarm is logged with a link, and posted once, with retries, without holding up spans', async () => {
  const posts = [];
  const hook = createServer(async (request, response) => posts.push({ alarm: await json(request), response }));
  await once(hook.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => hook.close().closeAllConnections());
  const it = await learning({
    alarm: { webhook_url: `http://127.0.0.1:${hook.address().port}`, trace_url: 'http://ui/{trace_id}' },
  });
  const stuck = { request: request(stuckRun('t')) };
  expect(await it.send([stuck, stuck])).toHaveLength(14);
  for (const [attempt, status] of [500, 204].entries())
    (await until(() => posts[attempt])).response.writeHead(status).end();
  await until(() => it.service.metric('webhooks_total{result="delivered"}'));
  const alarm = { agent: 'shop', reason: expect.stringContaining('loop'), link: `http://ui/${hex('t', 32)}` };
  expect(posts.map((post) => post.alarm)).toMatchObject([alarm, alarm]);
  expect(
    it.service.stderr
      .split('\n')
      .filter((line) => line.includes('alarm raised'))
      .map((line) => JSON.parse(line)),
  ).toMatchObject([alarm]);
});

test('a run can be looked up by conversation or trace, with its workflow memory', async () => {
  const it = await learning();
  await it.send(corpus(100));
  await it.rebuild();
  await it.send([{ request: request([tool('search', { attributes: { 'session.id': 'a/b c' } })]) }]);
  const status = await it.api('GET /v1/runs/a%2Fb%20c');
  expect(status).toMatchObject({ id: 'a/b c', state: 'tool:search', steps: 1, alarm: false });
  expect(status.memory).toMatch(
    /^Your last action was tool:search.\n.*tool:search \(\d+%\), tool:edit \(\d+%\)\.\nCommon continuations: .*tool:edit → tool:test/,
  );
  expect(it.cli('run', hex('t', 32)).stdout).toContain(status.memory);
  expect(it.cli('run', 'nope')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no open or recently closed run'),
  });
});

test('outcomes come from an attribute, an evaluation or the API, before or after the run; status OK is none', async () => {
  const it = await learning({
    outcomes: { attribute: 'done', evaluation: 'goal' },
    runs: { settle_seconds: 0.01, keep_seconds: 0.01 },
  });
  await it.api('POST /v1/labels', `id;outcome\n${hex(0, 32).toUpperCase()};pass`);
  await it.send(
    [0, 1, 2, 3, 4].map((i) => ({
      request: request(toolRun(i, ['a']).map((each) => ({ ...each, status: { code: 1 } }))),
    })),
  );
  await until(async () => (await it.service.metric('spans_remembered')) === 0);
  const late = [
    span({ trace: 1, id: 'x', attributes: { done: false } }),
    span({ trace: 2, id: 'x', events: [evaluation('goal', 0.9)] }),
    span({ trace: 3, id: 'x', events: [evaluation('politeness', 1, 'pass')] }),
  ];
  await it.send([{ request: request(late) }]);
  expect(await it.rebuild()).toMatchObject({ result: 'waiting', coverage: [{ runs: 5, labelled: 3 }] });
  expect((await it.api('POST /v1/labels', { id: 'x', outcome: 'meh' })).error).toMatch(/label 1: the outcome "meh"/);
});

test('runs that go idle without a top span are counted', async () => {
  const it = await learning({ runs: { idle_seconds: 0.01, settle_seconds: 0.01 } });
  await it.send([{ request: request([tool('a'), ...toolRun('whole', ['a'])]) }]);
  await until(async () => (await it.service.metric('runs_closed_total{service="shop"}')) === 2);
  expect(await it.service.metric('runs_abandoned_total{service="shop"}')).toBe(1);
});

test('with a token set, only its bearer may read runs or change models; spans need none', async () => {
  const it = await learning({ api_token: 'secret' });
  const status = async (title, headers) =>
    (await fetch(it.service.url + title.split(' ')[1], { method: title.split(' ')[0], headers })).status;
  for (const title of [
    'GET /v1/runs/x',
    'GET /v1/models',
    'GET /v1/models/current',
    'POST /v1/labels',
    'POST /v1/rebuild',
    'POST /v1/models/pin',
  ]) {
    expect([await status(title), await status(title, { authorization: 'Bearer wrong' })]).toEqual([401, 401]);
  }
  expect([
    await status('GET /v1/models', { authorization: 'Bearer secret' }),
    (await it.service.post('{}')).status,
  ]).toEqual([200, 200]);
});

test('without a token those routes are closed beyond loopback, and to web pages', async () => {
  expect(['127.0.0.1', '::1', '0.0.0.0', '::', '192.0.2.1'].map(isLoopback)).toEqual([true, true, false, false, false]);
  const call = (loopback, headers) =>
    apiRoutes(
      { config: { allowed_hosts: [], tokens: [] }, data: {} },
      {},
      { limit: {}, budget: { release() {} } },
      () => loopback,
    )['GET /v1/models']({ headers, headersDistinct: { host: ['localhost'] } }, '');
  expect([(await call(false, {})).status, (await call(true, { origin: 'http://page' })).status]).toEqual([401, 403]);
});

test("an agent's mute expires, and its exempt tools and budget are its own", async () => {
  const agents = [
    { service: 'shop', mute_until: '1970-01-01T00:01:00Z', false_alarms: 0.2 },
    { service: 'poller', exempt: ['search'] },
  ];
  const { send } = startEngine({ settings: { agents } });
  const last = (trace, now, service) => send(stuckRun(trace), { now, resource: { 'service.name': service } })[5];
  expect(
    [last(1, 0, 'shop'), last(2, 0, 'other'), last(3, 0, 'poller'), last(4, 61_000, 'shop')].map(({ loop, alarm }) => [
      loop,
      alarm,
    ]),
  ).toEqual([
    [true, false],
    [true, true],
    [false, false],
    [true, true],
  ]);
  expect(
    (
      await learnFrom(
        corpus(30).map((run) => run.request),
        { agents },
      )
    ).all[0].main.alarm.budget,
  ).toBe(0.2);
});

test('evaluation scores show a stall or a regression, and raise no alarm', () => {
  const follow = (scores) =>
    scoreEach([
      tool('a'),
      ...scores.map((score, i) => span({ at: i + 2, events: [evaluation('goal', score)] })),
      agent(),
    ]).slice(1);
  const flat = follow([0.3, ...Array(10).fill(0.31), 0.33]);
  expect(flat.map(({ stall }) => stall)).toEqual([...Array(10).fill(false), true, false, false]);
  expect(flat[10]).toEqual({ stall: true, regression: false, risk_level: 'elevated' });
  expect(follow(Array(12).fill(0.5)).some(({ stall }) => stall)).toBe(false);
  const falling = follow([0.65, 0.5, 0.49]);
  expect(falling.map(({ regression }) => regression)).toEqual([false, false, true, true]);
  expect(falling[3]['run.alarm']).toBe(false);
});
