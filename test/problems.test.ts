import { expect, test } from 'vitest';
import { packLiveRun } from '../src/archive/packed-run.js';
import { summaryIn } from '../src/archive/stored-summary.js';
import { parseConfig } from '../src/config/parse.js';
import { trendAmong } from '../src/insights/problems/trend.js';
import { frequencies } from '../src/ml/collections.js';
import { seeded } from '../src/ml/random.js';
import { createMetrics } from '../src/service/telemetry/metrics.js';
import { watchEngine } from '../src/service/telemetry/observer.js';
import { DETECTORS } from '../src/signals/detect.js';
import { databaseOf, listProblems, summariesIn, summary } from './support/database.js';
import { startEngine } from './support/engine.js';
import { cli, scratch } from './support/processes.js';
import { agent, chat, hex, lines, request, span, stuckRun, tool, toolRun } from './support/spans.js';

const MINUTE = 60_000;
const looping = (trace, minute, name = 'search', attributes = {}) => [
  ...[1, 3, 5].map((at) => tool(name, { trace, at: minute * MINUTE + at, args: 'x', result: 'no', attributes })),
  chat({ trace, at: minute * MINUTE + 9, text: 'I found nothing.', attributes }),
  agent({ trace, at: minute * MINUTE }),
];
const release = (version) => ({ 'service.name': 'shop', 'service.version': version });
const talk = { 'gen_ai.conversation.id': 'talk' };

test('the command groups runs by fingerprint, worst first, with no model', () => {
  const { file } = scratch();
  const spans = file(
    'spans.jsonl',
    lines([
      request([...looping('b', 2), ...looping('c', 3, 'fetch\u001b[2J\n9. forged')], release('2')),
      request([...looping('a', 1), ...toolRun('good', ['a'])], release('1')),
      request(looping('a', 1), release('1')),
    ]),
  );
  const labels = file('labels.csv', `id,outcome\n${hex('a', 32)},failure\n${hex('b', 32)},success\n`);
  const list = JSON.parse(cli(['problems', spans, '--labels', labels, '--json']).stdout);
  expect(list).toMatchObject({ runs: 4, runsWithProblems: 3, problems: { length: 2 } });
  const examples = [hex('b', 32), hex('a', 32)];
  expect(list.problems[0]).toEqual({
    ...{ title: 'Stuck in a loop', advice: expect.stringContaining('loops.exempt') },
    ...{ status: 'open', raised: 2, right: 0, wrong: 0, lastRaised: '2026-01-01T00:02:10.000Z' },
    ...{ service: 'shop', finding: 'loop', tool: 'search', runs: 2, share: 0.5, alarmed: 2, labelled: 2, failed: 1 },
    ...{ firstSeen: '2026-01-01T00:01:00.005Z', lastSeen: '2026-01-01T00:02:00.005Z', firstRelease: '1' },
    ...{
      tokensAfter: 220,
      secondsLost: 0.018,
      reason: expect.stringContaining('search'),
      examples,
      exampleSteps: [3, 3],
      exampleTraces: examples,
    },
  });
  const { stdout } = cli(['problems', spans]);
  expect(stdout).toContain('2 problems in 3 of 4 runs, worst first.\n\n1. loop (search) in shop\n');
  expect(stdout).not.toContain('\u001b');
  expect(stdout).not.toContain('\n9.');
});

test('the command says when nothing was found, and does not say so of spans that it cannot read', () => {
  const run = (spans) => cli(['problems'], { input: lines([request(spans)]) });
  expect(run(toolRun('t', ['a']))).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('No problems were found in 1 run.'),
  });
  expect(run([span({})])).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining('no agent steps') });
});

test('environments and agents have problems of their own', () => {
  const { engine, send } = startEngine();
  for (const name of ['a', 'b']) send(looping(name, 1, 'search', { 'gen_ai.agent.name': name }));
  send(looping('c', 1), { resource: { 'service.name': 'shop', 'deployment.environment.name': 'staging' } });
  const { problems } = listProblems(summariesIn(engine));
  expect(problems.map(({ environment, agent, share }) => [environment ?? agent, share]).sort()).toEqual([
    ['a', 0.5],
    ['b', 0.5],
    ['staging', 1],
  ]);
});

test('a trace that was archived before it joined a conversation counts once, whichever is read first', () => {
  const { engine, send } = startEngine();
  send(stuckRun('t').slice(0, -1));
  const [fragment] = summariesIn(engine);
  send([agent({ attributes: talk })]);
  const all = [fragment, ...summariesIn(engine)];
  for (const order of [all, all.toReversed()])
    expect(listProblems(order)).toMatchObject({ runs: 1, problems: [{ examples: ['talk'] }] });
});

test('an archived run without a sound summary still counts as a run', () => {
  const { engine, send } = startEngine();
  send(['a', 'old', 'odd'].flatMap((trace) => stuckRun(trace)));
  const [run, old, odd] = [...engine.runs.all.values()].map((each) => packLiveRun(each));
  const archived = [
    { ...run, log: 'unreadable' },
    { ...old, summary: undefined },
    { ...odd, summary: { findings: 1 } },
  ];
  expect(databaseOf(archived.map(summaryIn)).problems()).toMatchObject({
    runs: 3,
    runsWithoutSummary: 2,
    problems: [{ finding: 'loop', runs: 1 }],
  });
});

test('a trend is a change that chance would seldom give', () => {
  const starts = Array.from({ length: 400 }, (_, i) => i);
  const among = (all) => (some) => trendAmong(frequencies(all))(frequencies(some));
  const trendOf = among(starts);
  const history = [...Array(23).fill(0), 0.6];
  expect(trendOf(starts.slice(-10))).toEqual({ trend: 'rising', recentShare: 0.1, earlierShare: 0, history });
  expect(trendOf(starts.slice(0, 100)).trend).toBe('falling');
  expect(trendOf([398, 399]).trend).toBe('steady');
  expect(among([1, 2, 3])([3])).toBeUndefined();
  const hours = starts.map((start) => Math.floor(start / 100));
  expect(among(hours)(hours.filter((_, i) => i % 2)).history.every((share) => Math.abs(share - 0.5) < 0.03)).toBe(true);
  const random = seeded(1);
  const byChance = Array.from({ length: 500 }, () => trendOf(starts.filter(() => random() < 0.03)).trend);
  expect(byChance.filter((trend) => trend !== 'steady').length).toBeLessThanOrEqual(5);
});

test.each([
  ['by their start', 400, Date.UTC(2026, 0), 1, 'rising'],
  ['by the hour', 10_001, Date.UTC(2026, 0), 1, 'rising'],
  ['by the day', 10_001, Date.UTC(2026, 0), 5, 'rising'],
  ['by the hour, without times,', 10_001, MINUTE, 1, undefined],
])('runs that are placed %s have the right trend', (_, length, origin, minutesApart, trend) => {
  const { engine, send } = startEngine();
  send(stuckRun('a'));
  const [{ findings }] = summariesIn(engine);
  const runs = Array.from({ length }, (_, i) => {
    const start = 1000 * (origin + i * minutesApart * MINUTE);
    return summary(i, { start, end: start, findings: i < length - 40 ? [] : findings });
  });
  expect(listProblems(runs).problems.map((problem) => [problem.runs, problem.trend])).toEqual([[40, trend]]);
});

test('the counter has every series from the first span, and takes each run once', async () => {
  const metrics = createMetrics();
  const observer = watchEngine({ config: parseConfig({}), metrics, log: { warn() {} } }, () => {});
  const { engine, send, sendEach } = startEngine({ observer });
  const counts = async () =>
    Object.fromEntries((await metrics.findings_total.get()).values.map(({ labels, value }) => [labels.finding, value]));
  send([tool('a')]);
  expect(await counts()).toEqual({ rule: 0, ...Object.fromEntries(DETECTORS.map(({ name }) => [name, 0])) });
  for (const minute of [1, 2])
    sendEach([
      ...looping(minute, minute).slice(0, -1),
      agent({ trace: minute, at: minute * MINUTE, attributes: talk }),
    ]);
  expect((await counts()).loop).toBe(1);
  send(stuckRun('abandoned').slice(0, -1));
  engine.expire(31 * MINUTE);
  expect((await counts()).loop).toBe(2);
});
