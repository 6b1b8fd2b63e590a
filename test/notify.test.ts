import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { Announcer } from '../src/service/notify/announcer.js';
import { hooks } from './support/hooks.js';
import { learning } from './support/learning.js';
import { presently } from './support/outage.js';
import { until } from './support/processes.js';
import { times } from './support/scripts.js';
import { agent, hex, request, stuckRun, tool, toolRun } from './support/spans.js';
import { contentOf } from './support/stored.js';

const stuck = (from, count, service = 'shop') => ({
  request: request(Array.from({ length: count }, (_, n) => stuckRun(from + n, 3)).flat(), { 'service.name': service }),
});

test('many runs with one cause are one message in each format, by service, and a resolved problem returns', async () => {
  const hook = await hooks();
  const to = [
    { url: `${hook.url}/slack`, format: 'slack' },
    { url: `${hook.url}/pd`, format: 'pagerduty', routing_key: 'k'.repeat(32), services: ['sh*'] },
    { url: `${hook.url}/json`, headers: { 'x-key': 'secret' }, services: ['shop'] },
  ];
  const it = await learning({ notify: { to, group_seconds: 0.1, console_url: 'https://fsm.invalid' } });
  await it.send([stuck(0, 300)]);
  await until(() => hook.posts.length === 3);
  await it.send([stuck(300, 50), stuck(350, 1, '<!channel> & co')]);
  await until(() => hook.at('/slack').length === 2);
  expect(hook.posts).toHaveLength(4);

  const link = 'https://fsm.invalid/#/runs?service=shop&finding=loop&tool=search';
  const [[json], [trigger], [, hostile]] = ['/json', '/pd', '/slack'].map(hook.at);
  expect(json).toMatchObject({ headers: { 'x-key': 'secret' }, body: { kind: 'problem', finding: 'loop', link } });
  expect(trigger.body).toMatchObject({
    routing_key: 'k'.repeat(32),
    event_action: 'trigger',
    payload: {
      summary: expect.stringMatching(/^New problem in shop: loop \(search\)/),
      source: 'shop',
      severity: 'error',
    },
    links: [{ href: link }],
  });
  expect(hostile.body.text).toBe('New problem in &lt;!channel&gt; &amp; co: loop (search)');
  expect(JSON.stringify(hostile.body)).not.toContain('<!');

  await it.api('POST /v1/problems/status', { service: 'shop', finding: 'loop', tool: 'search', status: 'resolved' });
  await until(() => hook.at('/pd').length === 2);
  await it.send([{ request: request(presently(stuckRun(400, 3))) }]);
  await until(() => hook.at('/pd').length === 3 && hook.at('/json').length === 2);
  const events = hook.at('/pd').map(({ body }) => [body.event_action, body.dedup_key]);
  expect(events).toEqual(['trigger', 'resolve', 'trigger'].map((action) => [action, trigger.body.dedup_key]));
  expect(hook.at('/json')[1].body.title).toBe('Returning problem in shop: loop (search)');
});

test('what is waiting survives a kill, is stored without its URL, and what was told is not told again', async () => {
  const hook = await hooks();
  const notify = { to: [{ url: `${hook.url}/secret-path` }], group_seconds: 0.1 };
  const rules = [{ name: 'no-wipe', step: 'tool:wipe', at_most: 0 }];
  const it = await learning({ notify, rules, alarm: { webhook_url: `${hook.url}/each` } });
  hook.status = 503;
  await it.send([stuck(0, 2)]);
  await until(() => hook.refused.some(({ path }) => path === '/secret-path'));
  expect(contentOf(it.dataDir)).not.toContain('secret-path');
  await it.service.stop('SIGKILL');
  hook.status = 200;
  await it.restart();
  await until(() => hook.posts.length === 3);
  await it.send([{ request: request(toolRun('rule', ['wipe'])) }]);
  await until(() => hook.at('/secret-path').length >= 2);
  expect(hook.at('/secret-path').map(({ body }) => body.title)).toEqual([
    'New problem in shop: loop (search)',
    'Broken rule in shop: rule no-wipe (wipe)',
  ]);
  expect(hook.at('/each')).toHaveLength(3);
});

const HOUR = 3_600_000;
const problem = (raisedAt, more) => ({
  ...{ service: 'shop', finding: 'loop', runs: 1, share: 1, reason: 'why', examples: [], exampleTraces: [] },
  ...{ status: 'open', lastRaised: raisedAt && new Date(raisedAt).toJSON(), ...more },
});

/** What is sent as the announcer sees each list of problems, at its time. */
function announced(...looks) {
  const sent = [];
  const announcer = new Announcer(parseConfig({}), ({ title }, stage) => sent.push(`${stage}: ${title}`), new Map());
  for (const [now, ...problems] of looks) announcer.seeProblems(problems, now);
  return sent.map((each) => each.replace(/ in shop.*/, ''));
}

test.each([
  ['one that raises no alarm', [[HOUR, problem()]], []],
  ['one that is muted', [[HOUR, problem(HOUR, { status: 'muted' })]], []],
  ['one from long ago', [[30 * HOUR, problem(HOUR)]], []],
  ['one that goes on', [1, 2, 20, 40].map((hour) => [hour * HOUR, problem(hour * HOUR)]), ['news: New problem']],
  [
    'one that returns after a quiet day',
    [
      [HOUR, problem(HOUR)],
      [26 * HOUR, problem(HOUR)],
      [27 * HOUR, problem(27 * HOUR)],
    ],
    ['news: New problem', 'over: New problem', 'news: Returning problem'],
  ],
  [
    'a rule that is broken again and again',
    [1, 1.1, 1.5, 2.1].map((hour) => [hour * HOUR, problem(hour * HOUR, { rule: 'r' })]),
    ['news: Broken rule', 'news: Broken rule'],
  ],
  [
    'forty at once',
    [[HOUR, ...Array.from({ length: 40 }, (_, n) => problem(HOUR, { tool: `t${n}` }))]],
    [...Array(5).fill('news: New problem'), 'news: 35 more problems'],
  ],
  [
    'those that shared a message, once the last is over',
    [8, 7, 0].map((count, i) => [HOUR + i, ...times(count, (n) => problem(HOUR, { tool: `t${n}` }))]),
    [
      ...Array(5).fill('news: New problem'),
      'news: 3 more problems',
      ...Array(5).fill('over: New problem'),
      'over: 3 more problems',
    ],
  ],
  [
    'one rule that 80 tools break at once, and go on breaking',
    [1, 1.5, 2.1].map((hour) => [hour * HOUR, ...times(80, (n) => problem(hour * HOUR, { rule: 'r', tool: `t${n}` }))]),
    Array(8).fill('news: Broken rule'),
  ],
  [
    'the same over many looks',
    times(40, (i) => [[HOUR + i, ...times(2 * i + 2, (n) => problem(HOUR, { rule: 'r', tool: `t${n}` }))]]),
    Array(5).fill('news: Broken rule'),
  ],
])('of problems, %s', (_, looks, expected) => {
  expect(announced(...looks)).toEqual(expected);
});

test('a target that lacks its routing key is refused by name', () => {
  expect(() => parseConfig({ notify: { to: [{ url: 'https://pd.invalid', format: 'pagerduty' }] } })).toThrow(
    /routing_key/,
  );
});

/** A turn that loops, whose conversation is named only by its last span. */
const turn = (conversation, n, length = 4, gap = 2) => [
  ...Array.from({ length }, (_, i) =>
    tool('search', { trace: conversation + n, at: 1e6 * n + gap * i + 1, args: { q: n }, result: 'nothing' }),
  ),
  agent({ trace: conversation + n, at: 1e6 * n, ms: 9e5, attributes: { 'session.id': conversation } }),
];

test("a late conversation id gives one notification for each conversation's alarm", async () => {
  const hook = await hooks();
  const it = await learning({
    alarm: { webhook_url: hook.url },
    runs: { idle_seconds: 8 },
    limits: { awake_spans: 1 },
  });
  const singly = async (spans) => {
    for (const span of spans) await it.send([{ request: request([span]) }]);
    return it.service.metric('alarms_total{service="shop"}');
  };
  const counts = [];
  for (const spans of [turn('a', 0), turn('a', 1), turn('b', 0), turn('b', 1)]) counts.push(await singly(spans));
  // A turn that goes on for over a minute does not wait for its id, and nor does one that has closed without it.
  for (const spans of [turn('c', 0, 8, 25_000), turn('d', 0)]) counts.push(await singly(spans.slice(0, -1)));
  expect(counts).toEqual([1, 1, 2, 2, 3, 3]);
  await until(() => hook.posts.length >= 4);
  expect(hook.posts.map(({ body }) => [body.traceId, body.reason])).toEqual(
    ['a0', 'b0', 'c0', 'd0'].map((trace) => [hex(trace, 32), expect.stringContaining('loop')]),
  );
});
