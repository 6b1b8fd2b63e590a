import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { Announcer } from '../src/service/notify/announcer.js';
import { hooks } from './support/hooks.js';
import { learning } from './support/learning.js';
import { ASK, interleaved, lookups, outage, SORRY } from './support/outage.js';
import { until } from './support/processes.js';
import { says, spansOf, times, user } from './support/scripts.js';
import { request, stuckRun, toolRun } from './support/spans.js';

/** A service that looks for problems at every tick, so that it sees runs at every stage. */
async function notifying(settings = {}) {
  const hook = await hooks();
  const to = [{ url: `${hook.url}/json` }, { url: `${hook.url}/pd`, format: 'pagerduty', routing_key: 'k' }];
  const it = await learning({ ...settings, notify: { to, group_seconds: 0.01 } });
  let probes = 0;
  const own = (path) =>
    hook
      .at(path)
      .map(({ body }) => body)
      .filter((body) => !JSON.stringify(body).includes('probe'));
  return Object.assign(it, {
    messages: () => own('/json'),
    events: () => own('/pd').map(({ event_action }) => event_action),
    post: (spans) => it.send([{ request: request(spans) }]),
    /** Waits until it has looked at all that was sent: another service's problem is then told. */
    async looked() {
      const service = `probe${probes++}`;
      await it.send([{ request: request(stuckRun(service), { 'service.name': service }) }]);
      await until(() => hook.at('/pd').some(({ body }) => body.payload?.source === service));
    },
  });
}

const OUTAGE = { service: 'shop', finding: 'ended_on_error', tool: 'get_order' };

// Under the monitor, as under a model of an earlier release, the outage itself only marks.
const MONITOR = { alarm: { rule: 'cycle_rate', same_state: 2 }, findings: { tool_failing: 'alarm' } };

test.each([
  ['the defaults', {}, 60, []],
  ['a score that alarms first', MONITOR, 45, ['unusual 15']],
])(
  'sixty runs in an outage are one message, whose mute or resolution covers them, with %s',
  async (_, settings, raised, more) => {
    const it = await notifying(settings);
    const recovered = spansOf([ASK, ...lookups(3), ...lookups(1, 'shipped'), says('It has shipped.')], { id: 'fine' });
    const spans = interleaved(times(60, (n) => [outage(`run${n}`, [1, 2, 3, 4][n % 4])]));
    // Before any turn has ended, some runs have looped and failed.
    for (const span of spans.slice(0, -60)) await it.post([span]);
    await it.looked();
    expect(it.messages()).toEqual([]);
    for (const span of [...spans.slice(-60), ...recovered]) await it.post([span]);
    await it.looked();
    const summary = expect.stringMatching(/^get_order: unavailable \(503\) in \d+ runs? since 2026-01-01 00:00 UTC$/);
    expect(it.messages()).toMatchObject([{ ...OUTAGE, summary, errorClass: 'unavailable', errorStatus: 503 }]);
    const [problem] = (await it.api('GET /v1/problems?service=shop')).problems;
    expect(problem).toMatchObject({ ...OUTAGE, runs: 60, raised, errorRuns: 60 });
    expect(problem.related.map(({ finding, runs }) => `${finding} ${runs}`)).toEqual([
      'gave_up 60',
      'loop 30',
      'tool_failing 30',
      ...more,
    ]);

    await it.api('POST /v1/problems/status', { ...OUTAGE, status: 'resolved' });
    await it.looked();
    await it.api('POST /v1/problems/status', { ...OUTAGE, status: 'muted', until: '2999-01-01T00:00:00Z' });
    const verdicts = await it.post(outage('muted', 4));
    expect(verdicts.at(-1)).toMatchObject({
      'run.alarm': false,
      'run.findings': 'ended_on_error,gave_up,loop,tool_failing',
    });
    await it.looked();
    expect([it.messages().length, it.events()]).toEqual([1, ['trigger', 'resolve']]);
  },
);

test('an outage takes over the message about failures that could not wait for their turn to end', () => {
  const sent = [];
  const announcer = new Announcer(parseConfig({}), ({ title }, stage) => sent.push(`${stage}: ${title}`), new Map());
  const seen = (finding, at) => [
    {
      ...OUTAGE,
      finding,
      runs: 1,
      share: 1,
      reason: '',
      examples: [],
      exampleTraces: [],
      status: 'open',
      lastRaised: new Date(at).toJSON(),
    },
  ];
  announcer.seeProblems(seen('tool_failing', 1000), 25_000);
  announcer.seeProblems(seen('ended_on_error', 50_000), 55_000);
  announcer.seeProblems(seen('ended_on_error', 80_000), 85_000);
  expect(sent).toEqual(['news: New problem in shop: tool_failing (get_order)']);
  announcer.seeProblems([], 90_000);
  expect(sent[1]).toBe('over: New problem in shop: tool_failing (get_order)');
});

test('an alarm from a score alone is told, and its runs can be listed and muted', async () => {
  const it = await notifying({ alarm: { rule: 'cycle_rate' } });
  const unusual = { service: 'shop', finding: 'unusual', tool: 'stay of edit' };
  const alarms = async (trace) => (await it.post(toolRun(trace, Array(12).fill('edit')))).at(-1)['run.alarm'];
  expect(await alarms('first')).toBe(true);
  await it.looked();
  expect(it.messages()).toMatchObject([{ ...unusual, title: 'New problem in shop: unusual (stay of edit)' }]);
  await it.api('POST /v1/problems/status', { ...unusual, status: 'muted', until: '2999-01-01T00:00:00Z' });
  expect(await alarms('second')).toBe(false);
  expect(await it.api(`GET /v1/runs?${new URLSearchParams(unusual)}`)).toMatchObject({
    total: 2,
    runs: [{ findings: [] }, { findings: [] }],
  });
});

test('a problem that only marks is told once when it rises, through a restart, and ends when it falls back', async () => {
  const it = await notifying();
  let sent = 0;
  const replies = async (count, text) => {
    await it.post(times(count, () => spansOf([user('Cancel my order'), says(text)], { id: `run${sent++}` })));
    await it.looked();
  };
  await replies(100, 'Which order do you mean?');
  await replies(60, SORRY);
  const summary = 'It rose from 0% to 100% of runs, and was in 60 of the latest 60.';
  expect(it.messages()).toMatchObject([
    { title: 'Rising problem in shop: gave_up', summary, rise: { from: 0, to: 1 } },
  ]);
  await it.restart();
  await replies(20, SORRY);
  await replies(60, 'Which order do you mean?');
  expect(it.events()).toEqual(['trigger', 'resolve']);
  await it.api('POST /v1/problems/status', {
    service: 'shop',
    finding: 'gave_up',
    status: 'muted',
    until: '2999-01-01T00:00:00Z',
  });
  await replies(60, SORRY);
  expect(it.messages()).toHaveLength(1);
});
