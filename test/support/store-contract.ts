// What must hold wherever cursors are kept. It runs against the data directory, and against Kafka.
import { expect, test } from 'vitest';
import { deriveKey } from '../../src/config/keyring.js';
import { corpus } from './corpus.js';
import { startEngine } from './engine.js';
import { openHost } from './host.js';
import { until } from './processes.js';
import { agent, chat, hex, span, stuckRun, tool, toolRun } from './spans.js';

const named = (id) => ({ 'gen_ai.conversation.id': id });

/** `place` gives the settings that say where state is kept. */
export function storeContract(place) {
  const open = (settings) => openHost(place, settings);

  /** Sends each request in turn, restarting at each signal, and expects what an engine that never stopped gives. */
  async function expectUnbroken(script) {
    const [host, unbroken] = [await open(), startEngine()];
    const all = [];
    for (const step of script) {
      if (typeof step === 'string') await host.restart(step);
      else {
        const verdicts = await host.send(step);
        expect(verdicts).toEqual(unbroken.send(step));
        all.push(...verdicts);
      }
    }
    return all;
  }

  test('runs and conversations go on across restarts, and a duplicate gets the same attributes', async () => {
    const stuck = stuckRun('stuck');
    const step = (turn) => tool('a', { trace: turn, at: 10 * turn + 1, args: 'x', result: 'no' });
    const end = (turn) => agent({ trace: turn, at: 10 * turn, ms: 5, attributes: named('late') });
    const verdicts = await expectUnbroken([
      [...stuck.slice(0, 2), step(1)],
      [end(1)],
      [step(2)],
      'SIGKILL',
      [stuck[2], end(2), span({ trace: 'plain' })],
      [step(3)],
      'SIGTERM',
      [...stuck, end(3)],
      [step(1), end(1)],
    ]);
    expect(verdicts.filter((verdict) => verdict['run.alarm']).map((verdict) => verdict['run.steps'])).toEqual([6, 3]);
  });

  test('a late parent replaces its child as the step, and steps move between conversations', async () => {
    const mcp = { 'mcp.method.name': 'tools/call', ...named('first') };
    const verdicts = await expectUnbroken([
      [tool('get', { at: 2, parent: 'outer', attributes: mcp })],
      [tool('files_get', { at: 1, id: 'outer', ms: 5, attributes: named('first') })],
      ...['b', 'c', 'd'].flatMap((name, i) => [
        [tool(name, { at: 11 + 10 * i, parent: name })],
        [agent({ id: name, parent: 'root', at: 10 + 10 * i, ms: 5, attributes: named(name) })],
      ]),
      [tool('e', { trace: 'next', at: 99, attributes: named('first') })],
    ]);
    expect(verdicts.map((verdict) => verdict.step ?? verdict['run.steps'])).toEqual([1, 1, 2, 1, 2, 1, 2, 1, 2]);
  });

  test('a run is found by its conversation id and by its traces, until it is forgotten for good', async () => {
    const host = await open({ runs: { idle_seconds: 10, settle_seconds: 10, keep_seconds: 1 } });
    const turn = (trace) => tool('a', { trace, at: trace, attributes: named('Talk') });
    await host.send([turn(1), tool('b', { trace: 'alone' })]);
    const found = await Promise.all(
      ['Talk', hex(1, 32), hex('alone', 32).toUpperCase()].map((id) => host.api(`GET /v1/runs/${id}`)),
    );
    expect(found.map(({ state }) => state)).toEqual(['tool:a', 'tool:a', 'tool:b']);
    await until(async () => (await host.api('GET /v1/runs/Talk')).error?.startsWith('no open'));
    expect(await host.metric('runs_closed_total{service="shop"}')).toBeGreaterThan(0);
    await host.restart('SIGTERM');
    expect((await host.send([turn(2)]))[0].step).toBe(1);
  });

  test('problems count open, archived and reopened runs once, with their labels, across restarts', async () => {
    const host = await open({ runs: { settle_seconds: 0.1 } });
    const problems = () => host.api('GET /v1/problems');
    const counted = () => host.metric('findings_total{service="shop",finding="loop"}');
    const turn = (trace) => [...stuckRun(trace).slice(0, -1), agent({ trace, attributes: named('talk') })];
    expect(await problems()).toEqual({ problems: [], checks: [], runs: 0, runsWithProblems: 0 });
    await host.send([...stuckRun('closes'), ...stuckRun('unfinished').slice(0, -1), ...toolRun('good', ['a'])]);
    await host.send(turn('first').slice(0, -1));
    await host.send(turn('first'));
    await host.api('POST /v1/labels', { id: hex('closes', 32), outcome: 'failure' });
    const before = await problems();
    expect(before).toMatchObject({
      runs: 4,
      problems: [{ service: 'shop', finding: 'loop', tool: 'search', runs: 3, share: 0.75, labelled: 1, failed: 1 }],
    });
    expect(await counted()).toBe(2);

    // A rebuild archives the open conversation early.
    await host.api('POST /v1/rebuild');
    await until(async () => (await host.metric('runs_closed_total{service="shop"}')) >= 2);
    expect(await problems()).toEqual(before);
    await host.restart('SIGKILL');
    expect(await problems()).toEqual(before);
    await host.send([...stuckRun('closes'), tool('late', { trace: 'closes', at: 50, result: 'ok' })]);
    await host.send([
      tool('more', { trace: 'second', at: 60, result: 'ok' }),
      agent({ trace: 'second', attributes: named('talk') }),
    ]);
    // The runs have gone on, so they have lost more time.
    before.problems[0].secondsLost = expect.any(Number);
    expect(await problems()).toEqual(before);
    expect(await counted()).toBe(0);
  });

  test('a run is judged once more when it closes, and what could not be judged is counted', async () => {
    const rules = [{ name: 'first', step: 'tool:pay', requires: 'tool:verify' }];
    const host = await open({ rules, runs: { settle_seconds: 2 } });
    await host.send([chat({ at: 50, text: 'Goodbye.' }), agent()]);
    await host.send([chat({ at: 1, calls: [{ name: 'pay', arguments: {} }] }), tool('pay', { at: 5, result: 'ok' })]);
    await until(async () => (await host.metric('rules_broken_total{service="shop",rule="first"}')) === 1);
    expect(await host.metric('runs_unjudged_total{service="shop",finding="skipped_step",reason="no_model"}')).toBe(1);
    await host.restart('SIGTERM');
    const { problems, checks } = await host.api('GET /v1/problems');
    expect(problems).toMatchObject([{ rule: 'first', runs: 1, raised: 1 }]);
    expect(checks).toContainEqual({ service: 'shop', finding: 'rule', rule: 'first', judged: 1, unjudged: {} });
    expect(checks).toContainEqual({ service: 'shop', finding: 'skipped_step', judged: 0, unjudged: { no_model: 1 } });
  });

  test("what a rule's conditions gave outlasts kill -9", async () => {
    const requires = { step: 'look', same: ['id'], when: 'result.state == "sent"' };
    const host = await open({ rules: [{ name: 'own', step: 'pay', when: 'args.sum > 5', requires }] });
    const step = (name, at, args, result = 'ok') => tool(name, { at, args, result, attributes: named('talk') });
    await host.send([step('look', 10, { id: 1 }, { state: 'sent' }), step('look', 110, { id: 2 }, { state: 'open' })]);
    await host.restart('SIGKILL');
    const top = (at) => agent({ id: `top-${at}`, ms: at, attributes: named('talk') });
    const kept = await host.send([step('pay', 210, { id: 1, sum: 9 }), step('pay', 310, { id: 2, sum: 1 }), top(400)]);
    const broken = await host.send([step('pay', 410, { id: 2, sum: 9 }), top(500)]);
    expect([kept, broken].map((verdicts) => verdicts.at(-1)['run.alarm'])).toEqual([false, true]);
  });

  test('with another key everything opens but the evidence, which is there again once the first key is listed', async () => {
    const host = await open({
      storage_key: 'first',
      rebuild: { enabled: false, min_runs: 20 },
      runs: { settle_seconds: 0.1 },
    });
    const refund = (at) => tool('refund', { at, args: { id: 'W1234567' }, result: 'done', attributes: named('talk') });
    const look = tool('look', { at: 5, args: 'x', result: 'y', attributes: named('talk') });
    const runs = corpus(30);
    await host.send([...stuckRun('stuck'), ...runs.flatMap(({ spans }) => spans), refund(1)]);
    await host.api(
      'POST /v1/labels',
      runs.map(({ id, outcome }) => ({ id, outcome })),
    );
    await until(async () => (await host.metric('runs_closed_total{service="shop"}')) >= 31);
    const { problems } = await host.api('GET /v1/problems');
    const { version } = await host.api('POST /v1/rebuild');
    expect(await host.metric('store_locked_total{store="journal"}')).toBe(0);

    await host.restart('SIGTERM', { AGENT_FSM_STORAGE_KEY: 'second', AGENT_FSM_KAFKA_LOST_KEY: deriveKey('first').id });
    expect(await host.api('GET /v1/problems')).toMatchObject({ runs: 32, problems });
    expect(await host.metric('store_locked_total{store="journal"}')).toBe(32);
    expect(await until(() => host.metric('store_locked_total{store="archive"}'))).toBe(31);
    expect(await host.send([look])).toMatchObject([{ step: 2, alarm: false }]);
    expect(await host.api('POST /v1/rebuild')).toMatchObject({
      version: expect.stringMatching(version),
      coverage: [{ runs: 31, labelled: 30 }],
      agents: [{ result: 'waiting', reason: expect.stringContaining('missing storage key') }],
    });

    await host.restart('SIGTERM', {
      AGENT_FSM_STORAGE_KEY: 'third',
      AGENT_FSM_EARLIER_STORAGE_KEYS: '[first, second]',
    });
    expect(await host.send([refund(9)])).toMatchObject([{ step: 3, 'found.repeated_write': true }]);
    expect(await host.metric('store_locked_total{store="journal"}')).toBe(0);
  });

  test('runs, labels, versions and a pin outlast restarts, and a run keeps the model that it began with', async () => {
    const host = await open();
    const step = async (trace, at) => (await host.send([tool('search', { trace, at, args: 'x' })]))[0];
    const runs = corpus(200);
    await host.send(runs.flatMap(({ spans }) => spans));
    const first = await host.api('POST /v1/rebuild');
    expect(first).toMatchObject({ result: 'promoted', coverage: [{ runs: 200, labelled: 0 }] });
    await until(async () => (await step(Math.random(), 1)).model);
    expect((await step('early', 1)).model).toBe(`shop@${first.version}`);

    await host.api(
      'POST /v1/labels',
      runs.map(({ id, outcome }) => ({ id, outcome })),
    );
    await host.restart('SIGTERM');
    const second = await host.api('POST /v1/rebuild');
    expect(second).toMatchObject({ result: 'promoted', coverage: [{ runs: 200, labelled: 200 }] });
    expect(await step('early', 2)).toMatchObject({ step: 2, model: `shop@${first.version}` });
    expect(await step('late', 1)).toMatchObject({ risk: expect.any(Number), model: `shop@${second.version}` });

    await host.api('POST /v1/models/rollback');
    await host.restart('SIGKILL');
    expect(await host.api('GET /v1/models')).toMatchObject({
      current: first.version,
      pinned: true,
      versions: { length: 2 },
      decisions: { length: 2 },
    });
    expect((await step('late', 2)).model).toBe(`shop@${second.version}`);
  });
}
