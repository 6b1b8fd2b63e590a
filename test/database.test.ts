import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { View } from '../dist/service/database/view.js';
import { marking } from '../src/archive/deletions.js';
import { State, setting } from '../src/archive/state.js';
import { FEEDBACK, feedbackKey } from '../src/archive/triage.js';
import { Database } from '../src/database/database.js';
import { daysOf } from '../src/database/problems.js';
import { sweep, upkeep } from '../src/database/retention.js';
import { seeded } from '../src/ml/random.js';
import { databaseOf, summary } from './support/database.js';
import { hooks } from './support/hooks.js';
import { learning } from './support/learning.js';
import { scratch, until } from './support/processes.js';
import { releaseRuns } from './support/releases.js';
import { times } from './support/scripts.js';
import { hex, request, stuckRun, toolRun } from './support/spans.js';
import { contentOf, filesIn } from './support/stored.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const LOOP = { service: 'shop', finding: 'loop', tool: 'search' };
const sent = (spans, resource) => [{ request: request(spans, resource) }];

test("under any filter, a problem's count is the length of its pages of runs, and that of a plain count", () => {
  const random = seeded(1);
  const pick = (...items) => items[Math.floor(random() * items.length)];
  const now = Date.now();
  const made = (id) => {
    const start = 1000 * (now - Math.floor(random() * 72) * HOUR - pick(0, Math.floor(random() * HOUR)));
    const findings = ['a', 'b\0c'].flatMap((tool) =>
      random() < 0.4 ? { name: 'loop', tool, at: start, reason: '', tokensAfter: 0, release: pick('1', '2') } : [],
    );
    const fields = { start, end: start + 1000 * pick(1, HOUR, DAY), release: '2', findings, at: id + 1 };
    return summary(id % 150, { ...fields, users: [pick('u', 'v')], errors: pick([], ['auth']), service: `s${id % 2}` });
  };
  // Each run is written twice, and the later stands.
  const all = times(300, made);
  const [runs, database] = [all.slice(150), databaseOf(all.toSorted(() => random() - 0.5))];
  const [labelled, praised] = [(run) => run.id % 3 === 0, (run) => run.id % 5 === 0];
  database.write({
    labels: runs.filter(labelled).map(({ id }) => [id, 'failure', 1]),
    state: runs.filter(praised).map((run) => setting(FEEDBACK, feedbackKey(run), { feedback: 'right', at: 1 })),
  });
  let checked = 0;
  for (let round = 0; round < 60; round++) {
    const maybe = (...values) => (random() < 0.3 ? pick(...values) : undefined);
    const time = () =>
      maybe(new Date(now - Math.floor(random() * 72 * HOUR)).toJSON(), new Date(now - (now % DAY)).toJSON());
    const filter = {
      ...{ from: time(), to: time(), release: maybe('1', '2'), service: maybe('s0'), users: maybe(['u']) },
      ...{ errorClass: maybe('auth'), label: maybe('failure'), feedback: maybe('right'), q: maybe('1', 'TOOL:a') },
    };
    const passing = runs.filter(
      (run) =>
        !(run.end / 1000 < Date.parse(filter.from) || run.start / 1000 >= Date.parse(filter.to)) &&
        run.service === (filter.service ?? run.service) &&
        (!filter.users || run.users[0] === 'u') &&
        (!filter.errorClass || run.errors.length > 0) &&
        (!filter.label || labelled(run)) &&
        (!filter.feedback || praised(run)) &&
        (filter.q !== '1' || run.id.includes('1')),
    );
    const showing = ({ service, tool }) =>
      passing.filter(
        (run) =>
          run.service === service &&
          run.findings.some((each) => each.tool === tool && each.release === (filter.release ?? each.release)),
      );
    const list = database.problems(filter);
    expect(list.runs).toBe(database.search(filter).total);
    if (!filter.release) expect(list.runs).toBe(passing.length);
    for (const service of ['s0', 's1'])
      for (const tool of ['a', 'b\0c']) {
        const expected = showing({ service, tool }).map(({ id }) => id);
        expect(list.problems.find((each) => each.service === service && each.tool === tool)?.runs ?? 0).toBe(
          expected.length,
        );
        if (service !== (filter.service ?? service)) continue;
        const ids = [];
        for (let page = { next: undefined }, first = true; first || page.next; first = false) {
          page = database.search({
            ...filter,
            service,
            finding: 'loop',
            tool,
            match: 'problem',
            limit: 7,
            cursor: page.next,
          });
          ids.push(...page.runs.map(({ id }) => id));
          expect(page.total).toBe(expected.length);
        }
        expect(ids.sort()).toEqual(expected.sort());
        checked += ids.length;
      }
  }
  expect(checked).toBeGreaterThan(500);
});

test('a deleted run leaves no byte in a database whose pages have been split and joined', () => {
  const { folder, file } = scratch();
  const database = new Database(file('runs.sqlite'));
  const random = seeded(2);
  const run = (n, at) => summary(`id-${hex(n, 12)}`, { at, alarm: 'x'.repeat(random() * 3000) });
  for (let at = 1; at <= 3; at++) database.write({ runs: times(1500, (n) => JSON.stringify(run(n, at))) });
  const doomed = times(500, (n) => run(3 * n, 3));
  database.write({ state: doomed.map(({ key }) => marking(key, 9)) });
  for (let from = database.scrub(); from; ) from = database.scrub(from);
  database.checkpoint();
  expect(database.tables.sql.value('PRAGMA integrity_check')).toBe('ok');
  const left = new Set(contentOf(folder).match(/id-[\da-f]{12}/g));
  expect([left.size, doomed.filter(({ id }) => left.has(id)).length]).toEqual([1000, 0]);
});

test('a summary that is not sound keeps no other out', () => {
  const database = new Database(scratch().file('runs.sqlite'));
  const runs = [
    JSON.stringify(summary('a')),
    '{"key": 1',
    JSON.stringify(summary('b', { path: 7 })),
    JSON.stringify(summary('c')),
  ];
  expect([database.write({ runs }).skipped, database.tables.sql.value('SELECT count(*) FROM runs')]).toEqual([2, 2]);
});

test('the database opens and closes many times in one process, and the span processor does not load it', () => {
  const script = `
    import { createRequire } from 'node:module';
    import { readdirSync } from 'node:fs';
    await import('${resolve('dist/sdk/index.js')}');
    const loaded = Object.keys(createRequire(process.cwd()).cache).filter((path) => path.includes('libsql'));
    const { Connection } = await import('${resolve('dist/service/database/connection.js')}');
    const files = [];
    for (let n = 0; n < 6; n++) {
      const connection = new Connection(process.argv[1]);
      await connection.ask('write', { state: [['count', String(n), n]] });
      if ((await connection.ask('records')).length !== n + 1) throw new Error('a write was lost');
      await connection.close();
      files.push(process.platform === 'linux' ? readdirSync('/proc/self/fd').length : 0);
    }
    console.log(loaded.length, files[5] - files[1]);`;
  const path = scratch().file('runs.sqlite');
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    [scratch().file('open.mjs', script.replace('argv[1]', 'argv[2]')), path],
    { encoding: 'utf8' },
  );
  expect({ status, stdout, stderr }).toEqual({ status: 0, stdout: '0 0\n', stderr: '' });
});

test('a damaged database is set aside and built again, a damaged state is mended, and nothing that people decided is lost', async () => {
  const it = await learning({ runs: { settle_seconds: 0.1 } });
  for (const each of [releaseRuns('1', 40), releaseRuns('2', 40, { skipping: 0.5 }), request(stuckRun('stuck'))]) {
    await it.service.post(each);
    await until(async () => (await it.service.metric('runs_open')) === 0);
  }
  await it.rebuild();
  await it.api('POST /v1/releases/accept', { version: '2' });
  await it.api('POST /v1/problems/status', { ...LOOP, status: 'muted', until: '2999-01-01T00:00:00Z' });
  await it.api('POST /v1/feedback', { service: 'shop', id: hex('stuck', 32), feedback: 'wrong' });
  const answers = () => Promise.all(['problems', 'releases'].map((route) => it.api(`GET /v1/${route}`)));
  const before = await answers();
  expect(before).toMatchObject([{ problems: [{ status: 'muted', wrong: 1 }] }, { releases: [{ status: 'accepted' }] }]);

  const path = join(it.dataDir, 'database', 'agent-fsm.sqlite');
  const harms = [
    ['database', () => writeFileSync(path, readFileSync(path).fill(7, 20_000, 200_000))],
    ['database', () => writeFileSync(path, 'not a database')],
    [
      'state',
      () => filesIn(join(it.dataDir, 'state')).map((each) => writeFileSync(each, readFileSync(each).fill(0, 100))),
    ],
    [undefined, () => rmSync(join(it.dataDir, 'database'), { recursive: true })],
  ];
  for (const [store, harm] of harms) {
    await it.service.stop();
    harm();
    await it.restart();
    expect(await answers()).toEqual(before);
    if (store) expect(await it.service.metric(`store_damage_total{store="${store}"}`)).toBeGreaterThan(0);
    if (store) expect(it.service.stderr).toContain('stored data is damaged');
  }
  expect(readdirSync(it.dataDir).filter((name) => name.startsWith('database.damaged-'))).toHaveLength(1);
});

test.runIf(process.platform === 'linux')(
  'on a full disk spans go on, problems are still told, and no incident is resolved until it is over',
  async () => {
    const hook = await hooks();
    const notify = {
      to: [{ url: hook.url, format: 'pagerduty', routing_key: 'k' }],
      group_seconds: 0.1,
      quiet_seconds: 2,
    };
    const it = await learning({ notify, runs: { settle_seconds: 0.1, keep_seconds: 0.1 } });
    const limitFiles = (bytes) => execFileSync('prlimit', ['--pid', String(it.service.child.pid), `--fsize=${bytes}:`]);
    const events = () => hook.posts.map(({ body }) => body.event_action);
    await it.api('GET /v1/problems');
    limitFiles(0);
    const began = Date.now();
    expect(await it.send(sent(stuckRun('first')))).toHaveLength(7);
    await until(() => events().length === 1 && Date.now() > began + 3000);
    await it.send(sent(stuckRun('second'), { 'service.name': 'other' }));
    await until(() => events().length === 2);
    expect(events()).toEqual(['trigger', 'trigger']);
    expect(it.service.stderr).toContain('spans go on meanwhile');
    limitFiles('unlimited');
    await until(() => events().length === 4);
    await it.restart();
    expect([(await it.api('GET /v1/runs')).total, events().slice(2)]).toEqual([2, ['resolve', 'resolve']]);
  },
);

test('a rule that is newly broken is told, although another service has over a thousand problems', async () => {
  const hook = await hooks();
  const rules = [{ name: 'no-wipe', step: 'tool:wipe', at_most: 0 }];
  const it = await learning({ rules, notify: { to: [{ url: hook.url }], group_seconds: 0.1 } });
  const looping = (n) =>
    toolRun(n, []).concat(
      JSON.parse(JSON.stringify(stuckRun(n, 3).slice(0, -1)).replaceAll('search', `tool${n % 1050}`)),
    );
  await it.send(sent(times(2100, looping), { 'service.name': 'noisy' }));
  await it.send(sent(toolRun('rule', ['wipe'])));
  await until(() => hook.posts.some(({ body }) => body.rule === 'no-wipe'));
  expect(await it.api('GET /v1/problems')).toMatchObject({ problems: { length: 1000 }, omitted: 51 });
});

test('old runs expire in steps, and their problems and feedback outlive them until the sweep', () => {
  const now = Date.now();
  const run = (id, days, tool) => {
    const at = now - days * DAY;
    return summary(id, {
      at,
      end: 1000 * at,
      findings: [{ name: 'loop', tool, at: 1000 * at, reason: 'why', tokensAfter: 0 }],
    });
  };
  const runs = [run('ancient', 400, 'gone'), ...times(1200, (n) => run(n, 31 + n / 1e6, 'old')), run('new', 29, 'old')];
  const database = databaseOf(runs);
  const { tables } = database;
  database.write({
    state: ['7', 'new'].map((id) =>
      setting(FEEDBACK, feedbackKey({ service: 'shop', id }), { feedback: 'right', at: 1 }),
    ),
  });
  const steps = [];
  for (let more = true; more; steps.push(database.search().total)) {
    const next = upkeep(tables, { before: now - 30 * DAY, slack: 0, most: 1e6 });
    database.write({ state: next.updates });
    more = next.more;
  }
  expect(steps).toEqual([202, 1]);
  // A new worker has the state and whatever summaries the topic has not dropped yet.
  const other = databaseOf();
  other.write({ state: tables.records() });
  other.put(runs);
  for (const each of [database, other]) {
    expect(each.problems().problems).toMatchObject([
      { tool: 'old', runs: 1 },
      { tool: 'gone', runs: 0, reason: 'why' },
    ]);
    expect(daysOf(each.tables, { ...LOOP, tool: 'old' }).days.reduce((sum, day) => sum + day.runs, 0)).toBe(1201);
  }
  expect(other.problems()).toEqual(database.problems());
  database.write({ state: sweep(tables, now - 30 * DAY) });
  expect(database.problems().problems).toMatchObject([{ tool: 'old' }]);
  expect(tables.records().filter(([kind]) => kind === FEEDBACK.name)).toHaveLength(1);
});

test('until it has caught up, the database says that it is behind and gives no answer', async () => {
  let finish;
  const read = new Promise((resolve) => {
    finish = resolve;
  });
  const feed = { progress: 'it has read 40%', begin() {}, catchUp: () => read };
  const view = new View({}, new State(), scratch().folder, feed);
  onTestFinished(() => view.close());
  await expect(view.ask('services', {})).rejects.toMatchObject({
    status: 503,
    message: expect.stringMatching(/behind.*40%/),
  });
  expect(view.behind).toBe(true);
  finish();
  expect([await view.ask('services', {}), view.behind]).toEqual([[], false]);
});
