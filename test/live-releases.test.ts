import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { packLiveRun, sealedLogOf } from '../src/archive/packed-run.js';
import { Registry } from '../src/archive/registry.js';
import { emptyMemory } from '../src/archive/registry-state.js';
import { summaryIn } from '../src/archive/stored-summary.js';
import { temporaryKeyring } from '../src/config/keyring.js';
import { parseConfig } from '../src/config/parse.js';
import { Engine } from '../src/engine/engine.js';
import { Models } from '../src/model/models.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { acceptRelease, listReleases, RELEASE_OPERATIONS, unacceptRelease } from '../src/service/api/releases.js';
import { ReleaseWatch } from '../src/service/learning/release-watch.js';
import { onThread } from '../src/service/learning/thread.js';
import { releaseNotice } from '../src/service/notify/notice.js';
import { createMetrics } from '../src/service/telemetry/metrics.js';
import { rebuild } from '../src/training/rebuild/rebuild.js';
import { reviewReleases } from '../src/training/releases/review.js';
import { versionedRunOf } from '../src/training/releases/runs.js';
import { learning } from './support/learning.js';
import { scratch, sink, until } from './support/processes.js';
import { releaseRuns } from './support/releases.js';
import { times } from './support/scripts.js';
import { chat, tool } from './support/spans.js';

vi.mock('../src/service/learning/thread.js');

const HOUR = 3_600_000;

const costly = (spans, _, trace) =>
  spans.with(
    3,
    chat({
      trace,
      at: 20,
      text: 'Done.',
      attributes: { 'gen_ai.request.model': 'small', 'gen_ai.usage.input_tokens': 300 },
    }),
  );

/** An archive and a registry, with a review and a rebuild to run on them. Runs arrive an hour ago, in order. */
function deployment(settings = {}) {
  const config = parseConfig({ rebuild: { min_runs: 20 }, ...settings });
  const { folder } = scratch();
  const registry = new Registry(folder);
  onTestFinished(() => registry.close());
  const [runs, began] = [[], Date.now() - HOUR];
  const stores = { registry, archive: { readRuns: () => runs.toReversed(), readLabels: () => new Map() } };
  return {
    config,
    registry,
    stores,
    runs,
    began,
    add(request, change = (run) => run) {
      const engine = new Engine(config);
      engine.process(new JsonBatch(request).spans, 0);
      for (const run of engine.runs.all.values()) runs.push(change({ ...packLiveRun(run), at: began + runs.length }));
    },
    /** Rounds of runs, each with so many of every version in turn. The `faulty` one always skips the identity check. */
    mix(rounds, shares, faulty) {
      for (let round = 0; round < rounds; round++)
        for (const [version, count] of Object.entries(shares))
          this.add(releaseRuns(version, count, { skipping: Number(version === faulty) }));
    },
    /** It goes by what is stored, as after a restart. */
    async review() {
      registry.reload();
      registry.saveReleases((await reviewReleases(config, stores)).releases);
      return listReleases(registry, {}).releases;
    },
    async rebuild() {
      const result = await rebuild({ config, force: false }, stores);
      if (result.file) registry.promote(new Models(result.file), 'rebuild', {});
      const [decision] = result.decisions;
      return { archived: decision.runs.archived, leftOut: result.leftOut, reason: decision.reason };
    },
  };
}

/** A watch whose reviews run on this thread. `meanwhile` comes between a review and the storing of its result. */
function watching({ config, registry, stores }, meanwhile = () => {}) {
  vi.mocked(onThread).mockImplementation(() => reviewReleases(config, stores).finally(meanwhile));
  const [metrics, log] = [createMetrics(), { info() {}, warn() {}, recurring: ({ cause }) => expect.fail(cause) }];
  const watch = new ReleaseWatch(
    { config, metrics, log },
    { registry, leads: () => true, view: { whenReady: async () => [] } },
  );
  return { watch, metrics, review: () => watch.review(new AbortController().signal) };
}

describe('verdicts', () => {
  test('a baseline whose key is missing gives no verdict, since it would show fewer findings', async () => {
    const [it, lost] = [deployment(), temporaryKeyring()];
    it.add(releaseRuns('1', 40), (run) => ({ ...run, log: sealedLogOf(run, lost) }));
    it.add(releaseRuns('2', 40));
    expect(await it.review()).toMatchObject([{ version: '2', verdict: 'too_few_runs', status: 'undecided' }]);
  });

  test('each release is compared with the last trusted one, never with a worse one', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 40));
    expect(await it.review()).toEqual([]);
    it.add(releaseRuns('2', 100));
    it.add(releaseRuns('3', 30, { skipping: 0.5 }));
    it.add(releaseRuns('4', 10));
    const releases = await it.review();
    expect(releases).toMatchObject([
      { version: '4', baseline: '2', verdict: 'too_few_runs', status: 'undecided' },
      { version: '3', baseline: '2', verdict: 'worse', status: 'held' },
      { version: '2', baseline: '1', verdict: 'same', status: 'cleared' },
    ]);
    expect(releases[1].changes[0].what).toMatch(/^issue_refund without an earlier verify_identity: 0% → 50%/);
  });

  test('a release is tested again only when its runs reach the next look', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 40));
    const seen = [];
    for (const count of [20, 9, 1]) {
      it.add(releaseRuns('2', count));
      seen.push([(await it.review())[0].runs.candidate, it.registry.releases[1].looks]);
    }
    expect(seen.join(' ')).toBe('20,1 29,1 30,2');
  });

  test.each([
    ['undecided', {}],
    ['expired', { releases: { wait_seconds: 60 } }],
    ['accepted', {}],
  ])('an %s release with too few runs claims nothing', async (status, settings) => {
    const it = deployment(settings);
    it.add(releaseRuns('1', 40));
    it.add(releaseRuns('2', 25));
    await it.review();
    if (status === 'accepted') acceptRelease(it.registry, { version: '2' });
    const [runs, needed] = [
      { baseline: 40, candidate: 25 },
      { baseline: 20, candidate: 100 },
    ];
    expect(listReleases(it.registry, {}).releases).toMatchObject([
      { status, verdict: 'too_few_runs', changes: [], detectable: undefined, runs, needed },
    ]);
  });

  test('a new LLM under one version is a release, and a second LLM that takes a steady share is not', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 100, { llm: (i) => (i % 25 === 24 ? 'large' : 'small') }));
    expect(await it.review()).toEqual([]);
    it.add(releaseRuns('1', 30, { llm: () => 'next', skipping: 0.5 }));
    expect(await it.review()).toMatchObject([{ version: '1', llm: 'next', baseline: '1', verdict: 'worse' }]);
  });

  test('runs that may go on, or whose slower peers may, do not count yet', async () => {
    const it = deployment({ runs: { settle_seconds: 1 } });
    it.add(releaseRuns('1', 40));
    const open = (run) => ({ ...run, at: Date.now(), summary: { ...run.summary, fragment: true } });
    it.add(releaseRuns('2', 20, { skipping: 1 }), open);
    // The baseline's runs take ten seconds.
    it.add(releaseRuns('2', 20, { skipping: 1 }), (run) => ({
      ...run,
      start: Date.now() - 2000,
      at: Date.now() - 1500,
    }));
    expect(await it.review()).toMatchObject([{ verdict: 'too_few_runs', runs: { candidate: 0 } }]);
  });

  test.each([
    [
      'makes no writes',
      {},
      (spans, i) => (i % 2 ? spans.toSpliced(2, 1) : spans),
      'held',
      /^Runs with a write that worked/,
    ],
    ['dies halfway', {}, (spans, i) => (i % 5 < 2 ? spans.slice(0, 3) : spans), 'held', /unfinished: 0% → 40%/],
    ['costs more', {}, costly, 'cleared', /^Tokens/],
    ['costs more, where that is to fail', { releases: { fail_on: ['cost'] } }, costly, 'held', /^Tokens/],
    [
      'breaks a rule once',
      { rules: [{ name: 'none', step: 'tool:close_account', at_most: 0 }] },
      (spans, i, trace) => (i ? spans : [tool('close_account', { trace, at: 9 }), ...spans]),
      'held',
      /rule none: 0% → 1%/,
    ],
    [
      'has lost its content',
      {},
      (spans, _, trace) => spans.with(3, chat({ trace, at: 20 })),
      'undecided',
      /could not judge/,
    ],
  ])('a release that %s', async (_, settings, change, status, what) => {
    const it = deployment(settings);
    it.add(releaseRuns('1', 40));
    it.add(releaseRuns('2', 100, { change }));
    const [release] = await it.review();
    expect([release.status, release.changes[0].what]).toEqual([status, expect.stringMatching(what)]);
  });

  test.each([
    ['many have stalled', 40, 0, 0],
    ['one has stalled', 1, 0, 100],
    ['one that came later is under way', 1, HOUR, 100],
  ])('finished runs wait for open traces that came before them, where %s', async (_, count, later, candidate) => {
    const it = deployment();
    it.mix(1, { 1: 40, 2: 100 });
    const open = times(count, (key) => ({
      ...versionedRunOf(summaryIn(it.runs.at(-1))),
      key,
      ended: false,
      at: it.began + later,
    }));
    const { releases } = await reviewReleases(it.config, it.stores, { open, now: Date.now() });
    expect(releases[1]).toMatchObject({ status: candidate ? 'cleared' : 'undecided', runs: { candidate } });
  });
});

describe('a start during a canary', () => {
  test.each([
    ['a fifth of the runs', '1.1.0', 1, '1.0.0', 4],
    ['half of the runs', '1.1.0', 1, '1.0.0', 1],
    ['nine tenths of the runs', 'v1.10.0', 9, 'v1.9.0', 1],
    ['a commit hash', '1e07d4c', 1, '9f3c2ab', 4],
  ])('holds a bad one that came first and has %s, and does not learn it', async (_, bad, share, good, rest) => {
    const it = deployment();
    it.add(releaseRuns(bad, 1, { skipping: 1 }));
    expect(await it.review()).toEqual([]);
    it.mix(20, { [good]: rest, [bad]: share }, bad);
    expect(await it.review()).toMatchObject([{ version: bad, baseline: good, verdict: 'worse', status: 'held' }]);
    expect((await it.rebuild()).leftOut).toMatchObject([{ release: bad, worse: true }]);
  });

  test('finds an older version whose first run comes late by chance', async () => {
    const it = deployment();
    it.add(releaseRuns('v2', 15, { skipping: 1 }));
    for (let part = 0; part < 2; part++) {
      it.mix(10, { v2: 9, v1: 1 }, 'v2');
      await it.review();
    }
    expect(await it.review()).toMatchObject([{ version: 'v2', baseline: 'v1', status: 'held' }]);
  });

  test('goes by when runs began too, since each sender has its own batches', async () => {
    const it = deployment();
    for (const version of ['2', '1']) {
      let minute = 0;
      it.add(releaseRuns(version, 30, { skipping: Number(version === '2') }), (run) => {
        const later = 60_000 * minute++;
        return { ...run, start: run.start + later, summary: { ...run.summary, end: run.summary.end + 1000 * later } };
      });
      await it.review();
    }
    expect(await it.review()).toMatchObject([{ version: '2', baseline: '1', status: 'held' }]);
  });

  test('compares three versions with the oldest, and passes over one on its way out', async () => {
    const it = deployment();
    it.mix(1, { '1.2.0': 1, '0.9.0': 1 }, '1.2.0');
    await it.review();
    it.mix(20, { '1.2.0': 1, '1.1.0': 3, '1.0.0': 1 }, '1.2.0');
    await it.review();
    expect(await it.review()).toMatchObject([
      { version: '1.1.0', baseline: '1.0.0', status: 'undecided' },
      { version: '1.2.0', baseline: '1.0.0', status: 'held' },
    ]);
  });

  test('does not hold a faulty old version against its fix', async () => {
    const it = deployment();
    it.mix(25, { '1.1.0': 4, '1.0.0': 1 }, '1.0.0');
    expect(await it.review()).toMatchObject([{ version: '1.1.0', baseline: '1.0.0', status: 'cleared' }]);
  });

  test('takes a rollback for the candidate, also once the runs before it have left the archive', async () => {
    const it = deployment();
    it.add(releaseRuns('1.1.0', 40));
    for (const count of [1, 18]) {
      it.add(releaseRuns('1.0.0', count));
      expect(await it.review()).toMatchObject([{ version: '1.0.0', baseline: '1.1.0' }]);
    }
    it.runs.splice(0, 40);
    expect(await it.review()).toMatchObject([{ version: '1.0.0', baseline: '1.1.0' }]);
  });

  test('keeps a baseline that has been used', async () => {
    const it = deployment();
    it.mix(20, { a: 2, b: 1 });
    await it.review();
    it.add(releaseRuns('b', 30));
    expect(await it.review()).toMatchObject([{ version: 'b', baseline: 'a' }]);
  });
});

describe('more than 100 deployments', () => {
  /** Gives each of so many environments copies of the latest runs, which arrive after all others. */
  function previews(it, name, count, each) {
    const models = it.runs.slice(-each);
    for (let i = 0; i < count; i++)
      for (const run of models)
        it.runs.push({ ...run, key: run.key.replace('""', `"${name}-${i}"`), at: it.began + it.runs.length });
  }
  function canary(it, environment) {
    it.add(releaseRuns('1', 30, { environment }));
    it.add(releaseRuns('2', 30, { environment, skipping: 1 }));
  }

  test('idle ones make room, a burst of small ones pushes no busy one out, and the rest are counted', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 1));
    previews(it, 'idle', 100, 1);
    await it.review();
    canary(it, 'production');
    it.add(releaseRuns('1', 20));
    previews(it, 'burst', 120, 20);
    const { watch, metrics, review } = watching(it);
    await review();
    expect(listReleases(it.registry, {}).releases).toMatchObject([{ environment: 'production', status: 'held' }]);
    watch.measure();
    expect((await metrics.deployments_unreviewed.get()).values).toMatchObject([{ value: 122 }]);
  });

  test('one that has no room keeps its held and accepted releases', async () => {
    const it = deployment();
    for (const environment of ['production', 'staging']) canary(it, environment);
    await it.review();
    acceptRelease(it.registry, { version: '2', environment: 'staging' });
    const before = await it.review();
    const canaries = it.runs.splice(0).filter(({ summary }) => summary.release === '2');
    it.add(releaseRuns('1', 1));
    previews(it, 'preview', 100, 1);
    expect(await it.review()).toEqual(before);
    it.runs.push(...canaries);
    expect(await it.review()).toEqual(before);
    expect((await it.rebuild()).leftOut).toEqual([{ service: 'shop', release: '2', worse: true, runs: 30 }]);
  });
});

describe('accepting', () => {
  const statuses = ({ registry }) => registry.releases.map(({ status }) => status).join(' ');

  /** Release 2 is held. */
  async function withHeld() {
    const it = deployment();
    it.mix(1, { 1: 30, 2: 20 }, '2');
    await it.review();
    return it;
  }

  test('takes exactly one release, and names those that a request could mean', async () => {
    const it = deployment();
    for (const environment of [undefined, 'staging']) {
      for (const version of ['1', '2']) it.add(releaseRuns(version, 20, { environment }));
      it.add(releaseRuns('2', 19, { environment, llm: () => 'next' }));
    }
    const { watch, metrics, review } = watching(it);
    watch.requestReview();
    await review();
    watch.measure();
    expect((await metrics.release_verdict.get()).values).toHaveLength(4);
    expect(() => acceptRelease(it.registry, { version: '2', llm: 'next' })).toThrow(
      /^2 releases match.*"environment":"","version":"2","llm":"next".*"environment":"staging"/,
    );
    expect(() => acceptRelease(it.registry, { version: '2', environment: 'staging' })).toThrow(/^2 releases match/);
    expect(acceptRelease(it.registry, { version: '2', environment: '', llm: '' }).releases).toHaveLength(1);
    acceptRelease(it.registry, { version: '2', environment: 'staging', llm: 'next' });
    expect(statuses(it)).toBe('accepted accepted undecided accepted undecided accepted');
    const { links } = releaseNotice(
      it.registry.releases[5],
      parseConfig({ notify: { console_url: 'https://fsm.invalid' } }),
    );
    expect(links[0].href).toBe('https://fsm.invalid/#/releases?service=shop&environment=staging&version=2&llm=next');
  });

  test('needs no LLM to be named where the version itself is not listed', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 20));
    it.add(releaseRuns('1', 19, { llm: () => 'next' }));
    await it.review();
    expect(acceptRelease(it.registry, { version: '1' }).releases).toMatchObject([{ llm: 'next', status: 'accepted' }]);
  });

  test('the first release settles it as the baseline, until that is undone', async () => {
    const it = deployment();
    it.add(releaseRuns('2', 1));
    await it.review();
    expect(() => unacceptRelease(it.registry, { version: '2' }, it.config)).toThrow(/nothing to undo/);
    acceptRelease(it.registry, { version: '2' });
    it.add(releaseRuns('1', 4));
    expect(await it.review()).toMatchObject([{ version: '1', baseline: '2' }]);
    unacceptRelease(it.registry, { version: '2' }, it.config);
    expect(await it.review()).toMatchObject([{ version: '2', baseline: '1' }]);
  });

  test.each([
    ['cleared', 100, {}],
    ['undecided', 25, {}],
    ['expired', 25, { releases: { wait_seconds: 60 } }],
  ])('is undone to %s if the evidence says so, and the tests go on', async (status, count, settings) => {
    const it = deployment(settings);
    it.mix(1, { 1: 20, 2: count });
    await it.review();
    acceptRelease(it.registry, { version: '2' });
    it.add(releaseRuns('2', 100, { skipping: 1 }));
    expect(unacceptRelease(it.registry, { version: '2' }, it.config).releases).toMatchObject([{ status }]);
    expect(await it.review()).toMatchObject([{ status: 'held' }]);
  });

  test('once undone, leaves the release out again, and tests anew one that was cleared against it', async () => {
    const it = await withHeld();
    acceptRelease(it.registry, { version: '2' });
    it.add(releaseRuns('3', 100, { skipping: 1 }));
    expect((await it.review())[0]).toMatchObject({ version: '3', baseline: '2', status: 'cleared' });
    unacceptRelease(it.registry, { version: '2' }, it.config);
    expect(statuses(it)).toBe('accepted held undecided');
    expect((await it.review())[0]).toMatchObject({ version: '3', baseline: '1', status: 'held' });
    expect((await it.rebuild()).archived).toBe(30);
  });

  test('neither it nor its undoing is lost to a review that runs meanwhile, and each brings another review', async () => {
    const it = await withHeld();
    const acts = [acceptRelease, unacceptRelease];
    const { watch, review } = watching(it, () => acts.shift()?.(it.registry, { version: '2' }, it.config));
    const seen = [];
    for (let i = 0; i < 3; i++) {
      await review();
      seen.push(`${it.registry.releases[1].status} ${watch.isDue(Date.now() + HOUR)}`);
    }
    expect(seen).toEqual(['accepted true', 'held true', 'held false']);
  });
});

describe('the gate', () => {
  test('leaves out an undecided release once there is a model, and a worse one until it is accepted', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 40));
    it.add(releaseRuns('2', 5));
    await it.review();
    expect(await it.rebuild()).toMatchObject({ archived: 45, leftOut: [] });
    it.add(releaseRuns('3', 30, { skipping: 0.5 }));
    expect((await it.rebuild()).archived).toBe(40);
    await it.review();
    expect((await it.rebuild()).leftOut).toEqual([
      { service: 'shop', release: '3', worse: true, runs: 30 },
      { service: 'shop', release: '2', worse: false, runs: 5 },
    ]);
    expect(() => acceptRelease(it.registry, { version: '9' })).toThrow(/no such release/);
    expect(() => RELEASE_OPERATIONS['POST /v1/releases/accept'].run(it, { body: '{}' })).toThrow(/"version"/);
    acceptRelease(it.registry, { version: '3' });
    expect((await it.rebuild()).archived).toBe(70);
  });

  test('stops waiting for a quiet release, but not for a worse one', async () => {
    const it = deployment({ releases: { wait_seconds: 60 } });
    it.add(releaseRuns('1', 40));
    await it.rebuild();
    it.add(releaseRuns('2', 5));
    it.add(releaseRuns('3', 30, { skipping: 0.5 }));
    expect(await it.review()).toMatchObject([{ status: 'held', baseline: '1' }, { status: 'expired' }]);
    expect((await it.rebuild()).archived).toBe(45);
  });

  test('does not take the drift of a left-out release for a change in the agent', async () => {
    const it = deployment();
    it.add(releaseRuns('1', 40));
    await it.rebuild();
    const drift = { since: it.began + 40, cause: 'new LLM next' };
    it.registry.update({ agents: { [it.registry.current.all[0].key]: { ...emptyMemory(), drift } } });
    expect((await it.rebuild()).reason).toContain('since the drift');
    it.add(releaseRuns('2', 10, { llm: () => 'next' }));
    await it.review();
    expect((await it.rebuild()).reason).toContain('no better');
  });

  test('treats runs without a version as ever', async () => {
    const it = deployment();
    it.add(releaseRuns(undefined, 30));
    await it.rebuild();
    it.add(releaseRuns(undefined, 30, { llm: () => 'next', skipping: 0.5 }));
    expect(await it.review()).toEqual([]);
    expect(await it.rebuild()).toMatchObject({ archived: 60, leftOut: [] });
  });
});

test('a service does not clear a release before the runs that died beside its finished ones have closed', async () => {
  const it = await learning({
    runs: { settle_seconds: 0.1, idle_seconds: 2 },
    rebuild: { enabled: false, check_seconds: 0.1 },
  });
  await it.service.post(releaseRuns('1', 40));
  await it.service.post(releaseRuns('2', 140, { change: (spans, i) => (i % 7 < 2 ? spans.slice(0, 3) : spans) }));
  const decided = async () => (await it.api('GET /v1/releases')).releases.find(({ status }) => status !== 'undecided');
  expect(await until(decided)).toMatchObject({ version: '2', status: 'held' });
});

test('a service tells of a worse canary once, remembers it after a crash, learns it once accepted, and tells again if that is undone', async () => {
  const hook = await sink();
  const it = await learning({
    runs: { settle_seconds: 0.1 },
    rebuild: { enabled: false, check_seconds: 0.1, min_runs: 20 },
    alarm: { webhook_url: hook.url },
  });
  for (let round = 0; round < 2; round++) {
    await it.service.post(releaseRuns('1', 20));
    await it.service.post(releaseRuns('2', 20, { skipping: 0.5 }));
  }
  await until(() => hook.bodies.length > 0);
  expect(JSON.parse(hook.bodies[0].body)).toMatchObject({
    kind: 'release',
    service: 'shop',
    reason: expect.stringMatching(/^Release 2 is worse than 1\. issue_refund without an earlier verify_identity/),
  });
  await until(() => it.service.metric('webhooks_total{result="delivered"}'));
  await it.restart('SIGKILL');
  expect(await (await fetch(`${it.service.url}/metrics`)).text()).toContain(
    'agent_fsm_release_verdict{service="shop",environment="",version="2",llm="",verdict="worse",status="held"} 1',
  );
  expect((await it.rebuild()).leftOut).toEqual([{ service: 'shop', release: '2', worse: true, runs: 40 }]);
  expect((await it.cli('releases', 'accept', '2')).stdout).toContain('shop 2 against 1: worse, accepted');
  expect((await it.api('GET /v1/releases?version=2')).releases).toMatchObject([{ status: 'accepted' }]);
  expect(hook.bodies).toHaveLength(1);
  expect((await it.cli('releases', 'unaccept', '2', '--llm', '')).stdout).toContain('shop 2 against 1: worse, held');
  await until(() => hook.bodies.length > 1);
  expect(new Set(hook.bodies.map(({ body }) => JSON.parse(body).key)).size).toBe(2);
});
