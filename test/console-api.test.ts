import { readFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { expect, test } from 'vitest';
import { pathOf, stepsOf } from '../src/runlog/path.js';
import { OPERATIONS } from '../src/service/api/operations.js';
import { corpus } from './support/corpus.js';
import { learning } from './support/learning.js';
import { later, presently } from './support/outage.js';
import { until } from './support/processes.js';
import { releaseRuns } from './support/releases.js';
import { hex, request, spansIn, stuckRun } from './support/spans.js';
import { tempo } from './support/tempo.js';

const stuck = (trace, version = '1') => ({
  request: request(stuckRun(trace), { 'service.name': 'shop', 'service.version': version }),
});
const LOOP = { service: 'shop', finding: 'loop', tool: 'search' };

test('a path gives back its steps, across traces and beyond the letters of ASCII', () => {
  const steps = Array.from({ length: 400 }, (_, i) => ({
    symbol: `s${i % 150}`,
    failed: i % 7 === 0,
    trace: `t${i >> 6}`,
  }));
  expect(stepsOf(JSON.parse(JSON.stringify(pathOf(steps))))).toEqual(steps);
});

test('runs are found by id, tool, finding and outcome, and keep their steps, feedback and labels over a restart', async () => {
  const it = await learning({ runs: { settle_seconds: 0.1 } });
  const runs = corpus(20);
  await it.send([...runs, stuck('a', '1')]);
  await it.send([stuck('b', '2')]);
  await it.label(runs.slice(0, 10));
  await it.api('POST /v1/feedback', { service: 'shop', id: hex('a', 32), feedback: 'wrong' });
  await until(async () => (await it.service.metric('runs_open')) === 0);
  await it.restart();

  const found = async (query) => (await it.api(`GET /v1/runs?${query}`)).runs.map(({ id }) => id).sort();
  const ids = (some) => some.map(({ id }) => id).sort();
  expect(await found(`q=${runs[3].id.slice(0, 12).toUpperCase()}`)).toEqual([runs[3].id]);
  expect(await found('q=good')).toEqual(ids(runs.slice(0, 10).filter(({ failed }) => !failed)));
  expect(await found('q=tool:test+unlabelled')).toEqual(ids(runs.slice(10)));
  expect(await found('finding=loop&tool=search&release=2')).toEqual([hex('b', 32)]);
  expect(await found('hours=1')).toEqual([]);
  expect(await it.api('GET /v1/runs?limit=2')).toMatchObject({
    total: 22,
    runs: [{ id: runs[19].id }, { id: runs[18].id }],
  });
  expect(await it.api('GET /v1/runs?from=yesterday')).toEqual({
    error: expect.stringMatching(/^from: expected a time/),
  });

  const view = await it.api(`GET /v1/steps/${hex('a', 32)}`);
  expect(view).toMatchObject({ alarmStep: 3, feedback: 'wrong', findings: [{ name: 'loop', step: 3 }] });
  expect(view.path).toEqual(Array(6).fill({ symbol: 'tool:search', failed: false, trace: hex('a', 32) }));
  // Feedback is no label, and an alarm has no say in what is offered for labelling.
  const sample = await it.api('GET /v1/labelling?service=shop');
  expect([sample.successes + sample.failures, sample.unlabelled, view.outcome]).toEqual([10, 12, undefined]);
  expect(sample.runs.toSorted()).toEqual([...ids(runs.slice(10)), hex('a', 32), hex('b', 32)].sort());
  const { problems } = await it.api('GET /v1/problems?release=2&finding=loop');
  expect(problems).toMatchObject([{ ...LOOP, runs: 1, firstRelease: '1', wrong: 0 }]);
  expect((await it.api('GET /v1/problems?finding=loop')).problems[0]).toMatchObject({ wrong: 1, raised: 2 });
});

test('a muted problem is still found but raises no alarm, and a resolved one comes back', async () => {
  const it = await learning();
  const status = async () => (await it.api('GET /v1/problems')).problems[0].status;
  const set = (body) => it.api('POST /v1/problems/status', { ...LOOP, ...body });
  await it.send([stuck('a')]);
  expect(await set({ status: 'muted', until: '2020-01-01T00:00:00Z' })).toEqual({
    error: expect.stringContaining('future'),
  });
  await set({ status: 'muted', until: '2999-01-01T00:00:00Z' });
  await it.restart();
  expect((await it.send([stuck('b')])).at(-1)).toMatchObject({ 'run.findings': 'loop', 'run.alarm': false });
  expect(await status()).toBe('muted');
  await set({ status: 'resolved' });
  expect(await status()).toBe('resolved');
  expect((await it.send([stuck('c')])).at(-1)['run.alarm']).toBe(true);
  expect(await status(), 'it happened long before, however late it came').toBe('resolved');
  await it.send([{ request: request(presently(stuckRun('d'))) }]);
  expect(await status()).toBe('returned');
});

test('every answer is as the OpenAPI description says, and only the console may post without a token', async () => {
  const backend = await tempo();
  backend.keep(stuck('a', '2').request);
  const it = await learning({ rebuild: { min_runs: 20 }, runs: { settle_seconds: 0.1 }, traces: backend.traces });
  for (const each of [releaseRuns('1', 40), releaseRuns('2', 40, { skipping: 0.5 })]) {
    await it.service.post(each);
    await until(async () => (await it.service.metric('runs_open')) === 0);
    await it.rebuild();
  }
  await it.send([stuck('a', '2')]);
  const queries = {
    'GET /v1/models/diff': '?from=current',
    'GET /v1/problems/days': `?${new URLSearchParams(LOOP)}`,
    'GET /v1/labelling': '?service=shop',
    'GET /v1/releases/machine': '?version=2',
  };
  for (const [route, { answer }] of Object.entries(OPERATIONS).filter(([route]) => route.startsWith('GET'))) {
    const given = await it.api(
      route.replace('*', route.includes('models') ? 'current' : hex('a', 32)) + (queries[route] ?? ''),
    );
    expect(given.error, route).toBeUndefined();
    expect(answer.parse(given), route).toEqual(given);
  }
  expect(await it.api('GET /v1/openapi.json')).toEqual(JSON.parse(readFileSync('docs/reference/openapi.json', 'utf8')));

  const statusFrom = (origin, host = new URL(it.service.url).host) =>
    new Promise((resolve) =>
      httpRequest(`${it.service.url}/v1/models/unpin`, { method: 'POST', headers: { origin, host } }, (response) =>
        resolve(response.resume().statusCode),
      ).end(),
    );
  const origins = [[it.service.url], ['http://127.0.0.1:1'], ['null'], ['http://page.invalid', 'page.invalid']];
  expect(await Promise.all(origins.map((each) => statusFrom(...each)))).toEqual([200, 403, 403, 403]);
});

test('labelling counts and offers just the runs that a rebuild uses', async () => {
  const exclude = [{ from: '2026-01-01T00:10:00Z', to: '2026-01-01T00:20:00Z' }];
  const it = await learning({ rebuild: { min_runs: 20, exclude }, runs: { settle_seconds: 0.1 } });
  const excluded = releaseRuns('1', 5, { change: (spans) => later(spans, 900_000) });
  const all = [releaseRuns('1', 40), excluded, releaseRuns('2', 30, { skipping: 1 })];
  for (const each of all) {
    await it.service.post(each);
    await until(async () => (await it.service.metric('runs_open')) === 0);
    await it.rebuild();
  }
  await it.label(all.map((each) => ({ id: spansIn(each)[0].traceId, outcome: 'success' })));
  const sample = await it.api('GET /v1/labelling?service=shop&limit=100');
  expect(sample).toMatchObject({ successes: 1, unlabelled: 39, leftOut: 35 });
  expect(spansIn(all[0]).map(({ traceId }) => traceId)).toEqual(expect.arrayContaining(sample.runs));
  expect((await it.rebuild()).coverage).toMatchObject([{ runs: 40, labelled: 1 }]);
});

test("feedback is about one environment's run", async () => {
  const it = await learning();
  for (const environment of ['prod', 'staging'])
    await it.service.post(
      request(stuckRun('a'), { 'service.name': 'shop', 'deployment.environment.name': environment }),
    );
  const run = { service: 'shop', id: hex('a', 32) };
  const marked = async () => (await it.api('GET /v1/runs?feedback=wrong')).runs.map(({ environment }) => environment);
  await it.api('POST /v1/feedback', { ...run, environment: 'prod', feedback: 'wrong' });
  expect(await marked()).toEqual(['prod']);
  await it.api('POST /v1/feedback', { ...run, environment: 'prod', feedback: null });
  expect(await marked()).toEqual([]);
});
