import { expect, test } from 'vitest';
import { Archive } from '../src/archive/archive.js';
import { packLiveRun } from '../src/archive/packed-run.js';
import { entryOfRun } from '../src/archive/run-entry.js';
import { parseConfig } from '../src/config/parse.js';
import { listProblems } from '../src/insights/problems.js';
import { RunIndex } from '../src/insights/run-index.js';
import { takeSnapshot } from '../src/insights/snapshot.js';
import { trendAmong } from '../src/insights/trend.js';
import { seeded } from '../src/ml/random.js';
import { createMetrics } from '../src/service/telemetry/metrics.js';
import { watchEngine } from '../src/service/telemetry/observer.js';
import { DETECTORS } from '../src/signals/detect.js';
import { openPage } from '../src/worker/summaries.js';
import { startEngine, storing } from './support/engine.js';
import { cli, scratch } from './support/processes.js';
import { agent, chat, hex, lines, request, span, stuckRun, tool, toolRun } from './support/spans.js';

const MINUTE = 60_000;
const looping = (trace, minute, name = 'search', attributes = {}) => [
  ...[1, 3, 5].map((at) => tool(name, { trace, at: minute * MINUTE + at, args: 'x', result: 'no', attributes })),
  chat({ trace, at: minute * MINUTE + 9, text: 'I found nothing.', attributes }),
  agent({ trace, at: minute * MINUTE }),
];
const release = (version) => ({ 'service.name': 'shop', 'service.version': version });
const entriesIn = (engine) => [...engine.runs.all.values()].map(entryOfRun);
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
  const { problems } = listProblems(new RunIndex(10).list(entriesIn(engine), 0));
  expect(problems.map(({ environment, agent, share }) => [environment ?? agent, share]).sort()).toEqual([
    ['a', 0.5],
    ['b', 0.5],
    ['staging', 1],
  ]);
});

test('a trace that was archived before it joined a conversation counts once', () => {
  const { engine, send } = startEngine();
  const index = new RunIndex(10);
  send(stuckRun('t').slice(0, -1));
  index.add(entriesIn(engine)[0]);
  send([agent({ attributes: talk })]);
  expect(listProblems(index.list(entriesIn(engine), 0))).toMatchObject({ runs: 1, problems: [{ examples: ['talk'] }] });
});

test('the index keeps the latest runs and labels, in whatever order runs come', () => {
  const index = new RunIndex(10);
  const entry = (id, at) => ({ key: JSON.stringify(['shop', '', 'trace', id]), start: 0, at, spans: 1, ids: [id] });
  for (let i = 0; i < 100; i++) index.add(entry(`r${(i * 37) % 100}`, (i * 37) % 100));
  index.add(entry('r99', 95));
  index.addLabels(Array.from({ length: 100 }, (_, i) => [`r${99 - i}`, 'failure']));
  index.addLabels([['r91', 'success']]);
  index.addLabels([['r91', 'failure']], true);
  const { runs, outcomeOf } = index.list([], 0);
  runs.sort((a, b) => a.at - b.at);
  expect(runs.map(({ at }) => at)).toEqual([90, 91, 92, 93, 94, 95, 96, 97, 98, 99]);
  expect(runs.slice(0, 2).map(outcomeOf)).toEqual([undefined, 'success']);
  expect(index.list([], 97).runs).toHaveLength(3);
});

test('the archive gives its summaries without a log, and an entry with none still counts as a run', async () => {
  const { engine, send } = startEngine();
  send(['a', 'old', 'odd'].flatMap((trace) => stuckRun(trace)));
  const [run, old, odd] = [...engine.runs.all.values()].map(packLiveRun);
  const archive = new Archive(scratch().folder, storing());
  for (const each of [
    { ...run, log: 'unreadable' },
    { ...old, summary: undefined },
    { ...odd, summary: { findings: 1 } },
  ])
    archive.addRun(each);
  archive.close();
  const entries = (await takeSnapshot({ archive }, storing())).runs.flatMap((part) => JSON.parse(part));
  expect(listProblems(new RunIndex(10).list(entries, 0))).toMatchObject({
    runs: 3,
    runsWithoutSummary: 2,
    problems: [{ finding: 'loop', runs: 1 }],
  });
  expect(JSON.parse((await takeSnapshot({ archive }, storing({ limits: { summaries: 2 } }))).runs[0])).toHaveLength(2);
});

test('a trend is a change that chance would seldom give', () => {
  const starts = Array.from({ length: 400 }, (_, i) => i);
  const trendOf = trendAmong(starts);
  const history = [...Array(23).fill(0), 0.6];
  expect(trendOf(starts.slice(-10))).toEqual({ trend: 'rising', recentShare: 0.1, earlierShare: 0, history });
  expect(trendOf(starts.slice(0, 100)).trend).toBe('falling');
  expect(trendOf([398, 399]).trend).toBe('steady');
  expect(trendAmong([1, 2, 3])([3])).toBeUndefined();
  const random = seeded(1);
  const byChance = Array.from({ length: 500 }, () => trendOf(starts.filter(() => random() < 0.03)).trend);
  expect(byChance.filter((trend) => trend !== 'steady').length).toBeLessThanOrEqual(5);
});

test("a partition's open runs come in pages that fit a record, each run once", async () => {
  const { engine, send } = startEngine();
  send(Array.from({ length: 1200 }, (_, trace) => tool('a', { trace })));
  const pages = [await openPage(engine.runs, '')];
  while (pages.at(-1).more) pages.push(await openPage(engine.runs, pages.at(-1).entries.at(-1).key));
  expect(pages.length).toBeGreaterThan(1);
  const keys = pages.flatMap(({ entries }) => entries.map(({ key }) => key));
  expect(keys).toEqual([...engine.runs.all.keys()].sort());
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
