// What must hold of problems, runs and notifications. It runs against the data directory, and against Kafka.
import { expect, test } from 'vitest';
import { hooks } from './hooks.js';
import { openHost } from './host.js';
import { lookups, presently } from './outage.js';
import { cli, until } from './processes.js';
import { call, says, spansOf, times, user } from './scripts.js';
import { agent, chat, hex, pairs, stuckRun, tool, toolRun } from './spans.js';

const LOOP = { service: 'shop', finding: 'loop', tool: 'search' };
const version = (name) => ({ 'service.name': 'shop', 'service.version': name });
const within = (id, spans, more = {}) =>
  spans.map((span) => ({ ...span, attributes: [...span.attributes, ...pairs({ 'session.id': id, ...more })] }));
const refund = call('issue_refund', { order: 'W1234567' }, 'Refunded.');

/** `place` gives the settings that say where state is kept, and `stored` all that is kept there. */
export function databaseContract(place, stored) {
  test('a conversation keeps its findings when it resumes, and comes back only by showing them again', async () => {
    const hook = await hooks();
    const to = [{ url: hook.url, format: 'pagerduty', routing_key: 'k' }];
    const host = await openHost(place, {
      runs: { idle_seconds: 1, keep_seconds: 0.1 },
      notify: { to, group_seconds: 0.1 },
    });
    const forgotten = () => until(async () => (await host.metric('spans_remembered')) === 0);
    const problems = async (query = '') => (await host.api(`GET /v1/problems?${query}`)).problems;
    const events = () => hook.posts.map(({ body }) => body.event_action);
    await host.send(spansOf([user('Refund order W1234567'), refund, refund, says('Refunded.')]), version('1'));
    await until(() => events().length === 1);
    await forgotten();
    await host.restart('SIGTERM');
    const thanks = [
      chat({ trace: 'later', at: 9e6, user: 'Thanks!', text: 'Bye.' }),
      agent({ trace: 'later', at: 9e6 }),
    ];
    await host.send(within('talk', thanks), version('2'));
    const listed = [{ finding: 'repeated_write', runs: 1, raised: 1, firstRelease: '1', examples: ['talk'] }];
    expect(await problems()).toMatchObject(listed);
    expect([await problems('release=1'), await problems('release=2')]).toMatchObject([listed, []]);
    expect(await host.api('GET /v1/runs/talk')).toMatchObject({ findings: ['repeated_write'] });
    expect(await host.api('GET /v1/steps/talk')).toMatchObject({ steps: 4, release: '2', findings: [{ step: 2 }] });
    await forgotten();
    expect([await problems(), events()]).toMatchObject([listed, ['trigger']]);

    await host.api('POST /v1/problems/status', { ...LOOP, status: 'resolved' });
    const status = async () => (await problems('finding=loop'))[0].status;
    await host.send(within('talk', stuckRun('old')));
    expect(await status()).toBe('resolved');
    await host.send(within('talk', presently(stuckRun('new'))));
    expect(await status()).toBe('returned');
    await until(() => events().length === 2);
    expect(hook.posts[1].body.payload.summary).toMatch(/^Returning problem in shop: loop/);
  });

  test('alarms are told after kill -9, a later rule among them, and a mute silences only its own problem', async () => {
    const hook = await hooks();
    const rules = [{ name: 'no-wipe', step: 'tool:wipe', at_most: 0 }];
    const host = await openHost(place, {
      rules,
      findings: { tool_failing: 'alarm' },
      alarm: { webhook_url: `${hook.url}/each` },
      notify: {
        to: [{ url: `${hook.url}/grouped` }, { url: `${hook.url}/pd`, format: 'pagerduty', routing_key: 'k' }],
        group_seconds: 0.1,
      },
    });
    const muted = { service: 'shop', finding: 'tool_failing', tool: 'get_order' };
    await host.api('POST /v1/problems/status', { ...muted, status: 'muted', until: '2999-01-01T00:00:00Z' });
    hook.status = 503;
    const failing = times(3, (n) => call('get_order', { n }, 'Error: invalid order id'));
    await host.send(spansOf([user('Refund order W1234567'), ...failing, refund, refund, says('Refunded.')]));
    await host.send(stuckRun('both').slice(0, -1));
    await until(async () => (await stored(host.config)).includes('New problem in shop: loop'));
    await host.send([50, 60].map((at) => tool('wipe', { trace: 'both', at, args: { at } })));
    await host.service().stop('SIGKILL');
    hook.status = 200;
    await host.restart();
    await until(() => hook.at('/each').length >= 3 && ['/grouped', '/pd'].every((path) => hook.at(path).length >= 3));
    const told = (path, ...names) => hook.at(path).map(({ body }) => names.map((name) => body[name] ?? '').join(' '));
    expect(told('/each', 'run', 'rule').sort()).toEqual([`${hex('both', 32)} `, `${hex('both', 32)} no-wipe`, 'talk ']);
    expect(told('/grouped', 'finding').sort()).toEqual(['loop', 'repeated_write', 'rule']);
    expect(await stored(host.config), 'the loop is not over because its run has broken a rule').not.toContain(
      '"stage":"over"',
    );
    expect((await host.api('GET /v1/problems?finding=tool_failing')).problems).toMatchObject([{ status: 'muted' }]);
  });

  test("a problem's first time, first release and daily counts outlive its runs", async () => {
    const host = await openHost(place, { limits: { summaries: 2 }, runs: { settle_seconds: 0.1 } });
    const [problem, total] = [
      async () => (await host.api('GET /v1/problems')).problems[0],
      async () => (await host.api('GET /v1/runs')).total,
    ];
    await host.send([...stuckRun('a'), ...stuckRun('b')], version('1'));
    const { firstSeen } = await problem();
    for (const trace of ['c', 'd']) await host.send(toolRun(trace, ['a']), version('2'));
    await until(async () => (await total()) === 2);
    await host.restart('SIGTERM');
    expect(await problem()).toMatchObject({ ...LOOP, runs: 0, firstSeen, firstRelease: '1', examples: [] });
    await host.send(presently(stuckRun('e')), version('3'));
    expect(await problem()).toMatchObject({ runs: 1, firstSeen, firstRelease: '1' });
    expect((await host.api(`GET /v1/problems/days?${new URLSearchParams(LOOP)}`)).days).toMatchObject([
      { day: '2026-01-01', runs: 2 },
      { runs: 1 },
    ]);
  });

  test("a user's runs are found, and leave every answer at once and every store after, through kill -9", async () => {
    const hook = await hooks();
    hook.status = 503;
    const host = await openHost(place, {
      runs: { settle_seconds: 0.1 },
      rebuild: { enabled: false },
      notify: { to: [{ url: hook.url, events: ['problem', 'alarm'] }], group_seconds: 0.1 },
    });
    const of = (name, spans) => spans.map((span) => ({ ...span, attributes: [...span.attributes, ...pairs(name)] }));
    const ada = { 'user.id': 'ada@example.com' };
    const ids = async (query) => (await host.api(`GET /v1/runs?${query}`)).runs.map(({ id }) => id).sort();
    await host.send([
      ...of(ada, stuckRun('closed')),
      ...of({ 'enduser.id': 7 }, stuckRun('other')),
      ...stuckRun('one'),
    ]);
    await host.send(
      of(ada, spansOf([user('Where is it?'), ...lookups(1), says('It is down.')], { id: 'secret-talk' })),
    );
    const [closed, other, one, turn] = ['closed', 'other', 'one', 'secret-talk-0'].map((name) => hex(name, 32));
    await host.api(
      'POST /v1/labels',
      [closed, other, 'secret-talk'].map((id) => ({ id, outcome: 'failure' })),
    );
    await host.api('POST /v1/feedback', { service: 'shop', id: closed, feedback: 'right' });
    expect(await host.api('POST /v1/rebuild')).toMatchObject({ coverage: [{ runs: 4, labelled: 3 }] });
    await until(async () => (await stored(host.config)).includes('New problem in shop: loop'));
    const queries = ['user=ada@example.com', 'user=7', 'errorClass=unavailable', 'label=none', 'feedback=right'];
    expect(await Promise.all(queries.map(ids))).toEqual([
      [closed, 'secret-talk'],
      [other],
      ['secret-talk'],
      [one],
      [closed],
    ]);
    const traces = async () => {
      const text = await stored(host.config);
      return [closed, one, turn, 'secret-talk', ada['user.id'], other].filter((id) => text.includes(id));
    };
    expect(await traces()).toEqual([closed, one, turn, 'secret-talk', other]);

    expect((await host.api('DELETE /v1/runs')).error).toMatch(/name the user/);
    expect((await host.api('DELETE /v1/runs?user=7&release=1')).error).toMatch(/release/);
    expect(cli(['delete', one, '--url', host.service().url]).stdout).toBe('Deleted 1 run.\n');
    expect(await host.api('DELETE /v1/runs?user=ada@example.com')).toEqual({ deleted: 2 });
    const gone = async () => {
      expect(await ids('')).toEqual([other]);
      expect(await host.api('GET /v1/problems')).toMatchObject({ runs: 1, problems: [{ examples: [other] }] });
      for (const route of ['runs', 'steps'])
        expect(await host.api(`GET /v1/${route}/secret-talk`)).toHaveProperty('error');
    };
    await gone();
    await host.restart('SIGKILL');
    await gone();
    expect(await host.api('POST /v1/rebuild')).toMatchObject({ coverage: [{ runs: 1, labelled: 1 }] });
    await until(async () => String(await traces().catch(() => '')) === other);

    await host.send(of(ada, stuckRun('closed')));
    expect((await host.api('GET /v1/runs?user=ada@example.com')).runs).toMatchObject([{ id: closed }]);
    expect(await ids('label=failure')).toEqual([other]);
  });

  test('a label that is removed stays so after kill -9, and no rebuild counts it', async () => {
    const host = await openHost(place);
    await host.send([...within('talk', stuckRun('a')), ...stuckRun('b')]);
    const ids = ['talk', hex('a', 32), hex('b', 32)];
    await host.api(
      'POST /v1/labels',
      ids.map((id) => ({ id, outcome: 'failure' })),
    );
    const counts = () => host.api('GET /v1/labelling?service=shop');
    expect(await counts()).toMatchObject({ failures: 2, runs: [] });
    await host.api('DELETE /v1/labels/TALK');
    expect(await counts()).toMatchObject({ failures: 1, runs: ['talk'] });
    await host.restart('SIGKILL');
    expect(await counts()).toMatchObject({ failures: 1, runs: ['talk'] });
    expect((await host.api('POST /v1/rebuild')).coverage).toMatchObject([{ runs: 2, labelled: 1 }]);
  });
}
