// What each token may do on every route. It runs against the data directory, and against Kafka.
import { expect, test } from 'vitest';
import { scratch, serve, until } from './processes.js';
import { releaseRuns } from './releases.js';
import { hex, request, stuckRun, tool } from './spans.js';
import { tempo } from './tempo.js';

/** Every name of the other service holds this word. */
const SECRET = 'payroll';
const [OURS, THEIRS] = [hex('ours', 32), hex('theirs', 32)];
const tokens = [
  { token: 'reader', role: 'read' },
  { token: 'shop-reader', role: 'read', services: ['sh*'] },
  { token: 'shop-writer', role: 'write', services: ['shop'] },
];
const conversation = (service) => ({ service, messages: [{ role: 'user', content: 'Hello' }] });
const problem = (service) => ({ service, finding: 'loop', tool: 'search', status: 'resolved' });
const OPEN = { open: true };

/**
 * For each route: a call about the token's `own` service, and calls about the `other`, with the status that a writer of
 * only the first gets. Each is what follows the route's `*` or its path, and a body.
 */
const ROUTES = {
  ...Object.fromEntries(['traces', 'logs', 'metrics'].map((signal) => [`POST /v1/${signal}`, { ingest: true }])),
  'GET /healthz': OPEN,
  'GET /readyz': OPEN,
  'GET /metrics': { ...OPEN, names: true },
  'GET /': OPEN,
  'GET /console/styles.css': OPEN,
  'GET /console/console.js': OPEN,
  'GET /console/drawing.js': OPEN,
  'GET /v1/openapi.json': OPEN,
  'GET /report': { names: true },
  'POST /report': { reads: true, names: true },
  'POST /v1/check': { reads: true, own: ['', conversation('shop')], other: [[403, '', conversation(SECRET)]] },
  'GET /v1/problems': {
    names: true,
    other: [
      [403, `?service=${SECRET}`],
      [200, '?q=alarm&finding=loop'],
    ],
  },
  'GET /v1/problems/days': { own: ['?service=shop&finding=loop'], other: [[403, `?service=${SECRET}&finding=loop`]] },
  'POST /v1/problems/status': { own: ['', problem('shop')], other: [[403, '', problem(SECRET)]] },
  'POST /v1/feedback': {
    own: ['', { service: 'shop', id: OURS, feedback: 'right' }],
    other: [[403, '', { service: SECRET, id: THEIRS, feedback: 'right' }]],
  },
  'GET /v1/services': { names: true },
  'GET /v1/coverage': { names: true },
  'GET /v1/runs': {
    names: true,
    own: ['?limit=1000'],
    other: [
      [200, '?user=ada'],
      [200, `?q=${THEIRS}`],
      [200, '?finding=loop'],
    ],
  },
  ...Object.fromEntries(
    ['runs', 'steps', 'machine', 'conversation'].map((name) => [
      `GET /v1/${name}/*`,
      {
        own: [OURS],
        other: [
          [404, THEIRS],
          [200, hex('both', 32)],
        ],
      },
    ]),
  ),
  'GET /v1/releases': { names: true, other: [[403, `?service=${SECRET}`]] },
  'GET /v1/releases/machine': { own: ['?version=2'], other: [[404, `?version=${SECRET}-2`]] },
  'POST /v1/releases/accept': { own: ['', { version: '2' }], other: [[404, '', { version: `${SECRET}-2` }]] },
  'POST /v1/releases/unaccept': { own: ['', { version: '2' }], other: [[404, '', { version: `${SECRET}-2` }]] },
  'POST /v1/labels': {
    own: ['', { id: OURS, outcome: 'success' }],
    other: [[403, '', { id: THEIRS, outcome: 'success' }]],
  },
  'DELETE /v1/labels/*': { own: [OURS], other: [[404, THEIRS]] },
  'GET /v1/labelling': { own: ['?service=shop'], other: [[403, `?service=${SECRET}`]] },
  'GET /v1/models': { names: true },
  'GET /v1/models/diff': { names: true },
  'GET /v1/models/*': { names: true, own: ['current'] },
  ...Object.fromEntries(
    ['models/pin', 'models/unpin', 'models/rollback', 'rebuild'].map((path) => [`POST /v1/${path}`, { all: true }]),
  ),
  'DELETE /v1/runs/*': { own: [hex('both', 32)], other: [[200, THEIRS]] },
  'DELETE /v1/runs': { own: ['?user=ada'], other: [[403, `?user=ada&service=${SECRET}`]] },
};

export function accessContract(place) {
  test('on every route, a reader changes nothing, and a token for one service learns nothing of another', async () => {
    const [{ file }, backend] = [scratch(), await tempo()];
    const settings = {
      ...{ api_token: 'admin', ingest_token: 'sender', tokens, traces: backend.traces, ...place(file) },
      ...{ rebuild: { enabled: false, min_runs: 20 }, runs: { settle_seconds: 0.1 } },
    };
    const service = await serve(['--config', file('config.yaml', JSON.stringify(settings))]);
    await service.ready();
    const ask = async (token, route, rest = '', body = undefined) => {
      const [method, path] = route.split(' ');
      const form = route === 'POST /report';
      const response = await fetch(service.url + path.replace('*', '') + rest, {
        method,
        headers: { 'content-type': 'application/json', ...(token && !form && { authorization: `Bearer ${token}` }) },
        body: form ? `token=${token}` : JSON.stringify(body),
      });
      return { status: response.status, text: await response.text() };
    };
    const admin = async (...call) => JSON.parse((await ask('admin', ...call)).text);
    let runs = 0;
    const send = async (count, ...requests) => {
      for (const each of requests) {
        backend.keep(each);
        expect((await ask('sender', 'POST /v1/traces', '', each)).status).toBe(200);
      }
      runs += count;
      await until(
        async () => (await admin('GET /v1/runs')).total === runs && (await service.metric('runs_open')) === 0,
      );
    };
    await send(40, releaseRuns('1', 40));
    await admin('POST /v1/rebuild');
    await send(40, releaseRuns(`${SECRET}-1`, 40, { service: SECRET }));
    await admin('POST /v1/rebuild');
    await send(
      50,
      releaseRuns('2', 25, { skipping: 1 }),
      releaseRuns(`${SECRET}-2`, 25, { service: SECRET, skipping: 1 }),
    );
    await admin('POST /v1/rebuild');
    const theirs = { 'service.name': SECRET, 'user.id': 'ada' };
    // One trace goes through both services, and the other's part of it is the later.
    const shared = [
      tool(`${SECRET}_tool`, { trace: 'both', at: 50, args: SECRET, result: SECRET }),
      { ...stuckRun('both').at(-1), spanId: hex('top', 16) },
    ];
    await send(2, request([...stuckRun('ours'), ...stuckRun('both')], { 'service.name': 'shop', 'user.id': 'ada' }));
    await send(2, request([...stuckRun('theirs'), ...shared], theirs));
    await admin('POST /v1/labels', '', { id: THEIRS, outcome: 'failure' });

    const paths = /answers (.*)/.exec((await ask('', 'GET /nowhere')).text)[1].split(', ');
    const methodsOf = async (path) =>
      /use (.*)/.exec((await ask('', `PUT ${path}`, path.endsWith('*') ? 'x' : '')).text)[1].split(', ');
    const served = await Promise.all(
      paths.map(async (path) => (await methodsOf(path)).map((method) => `${method} ${path}`)),
    );
    expect(served.flat().sort()).toEqual(Object.keys(ROUTES).sort());

    const stateOf = (query) =>
      Promise.all(['problems', 'runs', 'releases', 'models'].map((name) => admin(`GET /v1/${name}`, query)));
    const [before, theirsBefore] = [await stateOf(''), await stateOf(`?service=${SECRET}`)];
    for (const [route, { open, ingest, reads = route.startsWith('GET'), names, own = [] }] of Object.entries(ROUTES)) {
      const tried = open || ingest || !reads ? ['', 'wrong', 'reader', 'shop-reader'] : ['', 'wrong', 'shop-reader'];
      for (const token of tried) {
        const { status, text } = await ask(token, route, ...own);
        const known = token.endsWith('reader') && !ingest;
        expect(status, `${token} ${route}`).toBe(open || (known && reads) ? 200 : known ? 403 : 401);
        if (token !== 'reader') expect(text, `${token} ${route}`).not.toContain(SECRET);
        if (names && token === 'shop-reader' && !route.endsWith('diff')) expect(text, route).toContain('shop');
      }
      if (names) expect((await ask('reader', route, ...own)).text, route).toContain(SECRET);
    }
    expect(await stateOf('')).toEqual(before);

    for (const [route, { open, ingest, all, own = [], other = [] }] of Object.entries(ROUTES)) {
      if (open || ingest || route.endsWith('/report')) continue;
      for (const [expected, ...call] of [...other, [all ? 403 : 200, ...own]]) {
        const { status, text } = await ask('shop-writer', route, ...call);
        expect(status, `${route} ${call[0]}: ${text}`).toBe(expected);
        expect(text, `${route} ${call[0]}`).not.toContain(SECRET);
        if (status === 200) expect(text, route).not.toContain(THEIRS);
      }
    }
    expect(await stateOf(`?service=${SECRET}`)).toEqual(theirsBefore);
    expect((await admin('GET /v1/runs', '?user=ada')).runs.map((run) => run.service)).toEqual([SECRET, SECRET]);
    expect(await service.metric('series_withheld')).toBe(1);
    expect((await ask('reader', 'GET /metrics')).text).toContain('agent_fsm_series_withheld 0');
  });
}
