import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { packLiveRun, unpackRun } from '../src/archive/packed-run.js';
import { temporaryKeyring } from '../src/config/keyring.js';
import { parseConfig } from '../src/config/parse.js';
import { statusIn } from '../src/engine/runs/status.js';
import { readBatches } from '../src/files/read.js';
import { listSources } from '../src/files/sources.js';
import { seeded, shuffled } from '../src/ml/random.js';
import { convertRequest } from '../src/otlp/convert.js';
import { decodingLogs } from '../src/otlp/logs.js';
import { finish } from '../src/otlp/work.js';
import { collectRuns } from '../src/training/collect.js';
import { startEngine, symbolsOf } from './support/engine.js';
import { EMITTERS, loggedRun, logRecord, logsRequest, STUCK } from './support/logs.js';
import { cli, scratch, serve, sink, until } from './support/processes.js';
import { lines, request, span, tool, verdictsIn } from './support/spans.js';

const NAMES = ['find', 'check', 'hold'];
const STEPS = [...NAMES.map((name) => `tool:${name}`), 'assistant:text'];
const json = (value) => Buffer.from(JSON.stringify(value));
const protobuf = (value, signal) => convertRequest(json(value), 'json', 'protobuf', signal);
const point = {
  timeUnixNano: '1767225600000000001',
  count: '2',
  sum: 0,
  bucketCounts: ['0', '2'],
  explicitBounds: [1],
};
const exemplars = [{ asInt: '0', spanId: 'ab'.repeat(8), traceId: 'cd'.repeat(16) }];
const metric = { name: 'gen_ai.client.op', histogram: { dataPoints: [{ ...point, exemplars }] } };
const METRICS = { resourceMetrics: [{ scopeMetrics: [{ metrics: [metric] }] }] };

const evaluation = (of, score, label, after = 0) => {
  const attributes = { 'gen_ai.evaluation.score.value': score, 'gen_ai.evaluation.score.label': label };
  return logRecord(of, { eventName: 'gen_ai.evaluation.result', attributes }, after);
};

function start(settings = {}, observer = {}, keyring = []) {
  const alarms = [];
  const note = ({ annotations }) => annotations.alarm_raised && alarms.push(annotations.reason);
  const it = startEngine({ settings, keyring, observer: { scored: note, rescored: note, ...observer } });
  const log = (records, now = 0) =>
    finish(it.engine.readingLogs(finish(decodingLogs(protobuf(logsRequest(records), 'logs'), 'protobuf')), now));
  const run = () => [...it.engine.runs.all.values()][0];
  const steps = () => [...run().cursors.values()][0].seekEnd();
  const seen = () =>
    steps().map(({ action, result, user }) => [action.symbol, action.content?.hash, result?.hash, user?.hash]);
  return { ...it, log, run, seen, alarms };
}

describe.each(Object.entries(EMITTERS))('the logs of %s', (_, emitter) => {
  test('give the steps, with their arguments and results', () => {
    const [it, { spans, logs }] = [start(), loggedRun(NAMES, { emitter })];
    it.log(logs.flat());
    expect(symbolsOf(it.sendEach(spans))).toEqual(STEPS);
    expect(it.seen().map((step) => step.filter(Boolean).length)).toEqual([4, 3, 3, 2]);
    expect(it.engine.logs.waiting.spans).toBe(0);
  });

  test('give the same run and one alarm, in any order, however they are split or repeated', () => {
    const { spans, logs } = loggedRun(STUCK, { emitter });
    const whole = start();
    whole.log(logs.flat());
    whole.send(spans);
    for (let seed = 0; seed < 4; seed++) {
      const it = start();
      // Spans keep their order, and log records fall anywhere among them.
      const unsent = [...spans, ...spans];
      for (const record of shuffled([...logs.flat(), ...logs.flat(), ...unsent.map(() => undefined)], seeded(seed))) {
        if (record) it.log([record]);
        else it.send([unsent.shift()]);
      }
      expect([it.seen(), it.alarms.length, it.engine.logs.waiting.spans]).toEqual([whole.seen(), 1, 0]);
    }
  });
});

test('late content counts in the status, later spans and the archive, and a retry gets what it got before', () => {
  const it = start();
  const { spans, logs } = loggedRun(STUCK);
  const first = it.sendEach(spans.slice(0, 6));
  for (const own of logs.slice(0, 6)) it.log(own);
  expect(statusIn(it.engine.runs, spans[0].traceId)).toMatchObject({ steps: 6, alarm: true, findings: ['loop'] });
  it.run().sleep();
  const later = it.sendEach(spans.slice(6));
  expect(later).toMatchObject([
    { step: 7, alarm: true, alarm_raised: true },
    { 'run.steps': 7, 'run.alarm': true },
  ]);
  expect([later[1].alarm_raised, it.alarms.length]).toEqual([undefined, 1]);
  expect(it.sendEach(spans)).toEqual([...first, ...later]);
  const archived = unpackRun(packLiveRun(it.run()));
  expect(archived.filter(({ actions }) => actions[0]?.tool === 'search')).toHaveLength(6);
  expect(JSON.stringify(archived)).not.toContain('secret');
});

test('a late conversation id takes late content and its alarm along', () => {
  const it = start();
  const { spans, logs } = loggedRun(STUCK);
  const first = it.sendEach(spans.slice(0, -1));
  it.log(logs.flat());
  const top = span({ id: 'root', parent: null, ms: 1000, attributes: { 'gen_ai.conversation.id': 'talk' } });
  expect(it.send([top])).toMatchObject([{ 'run.steps': 7, 'run.alarm': true, alarm_raised: true }]);
  expect([it.sendEach(spans.slice(0, -1)), it.alarms.length, it.run().name.id]).toEqual([first, 1, 'talk']);
});

test('content that is off raises no alarm', () => {
  const it = start();
  const { spans } = loggedRun(STUCK);
  it.send(spans);
  const hidden = (eventName) => spans.map((each) => logRecord(each, { eventName, body: { content: '<elided>' } }));
  it.log([...hidden('gen_ai.user.message'), ...hidden('gen_ai.choice')]);
  expect([it.alarms, it.run().records.filter(({ reply, prompt }) => reply ?? prompt)]).toEqual([[], []]);
});

test('an evaluation counts once, before its span or after it, and also where that span is not kept', () => {
  const it = start();
  const [a, b, c] = [1, 3, 5].map((at) => tool('a', { at, args: at }));
  it.log([evaluation(a, 0.9)]);
  it.send([a]);
  for (const _ of [1, 2]) it.log([evaluation(span({ at: 2 }), 0.4)]);
  expect(it.send([b, c]).map(({ regression }) => regression)).toEqual([true, true]);
  expect(it.run().records.flatMap(({ scores = [] }) => scores.map(([, score]) => score))).toEqual([0.9, 0.4]);
});

test('what waits has ids that depend on the storage key, and under another key counts as not captured', () => {
  const [changes, { spans, logs }] = [[], loggedRun(NAMES)];
  const [first, other, restarted] = [(change) => changes.push(change), undefined, undefined].map((changed) =>
    start({}, { changed }, temporaryKeyring()),
  );
  const [ids, otherIds] = [first, other].map((it) => {
    it.log(logs.flat());
    return [...it.engine.logs.waiting.all.values()][0].records.map(({ span }) => span);
  });
  expect(new Set([...ids, ...otherIds]).size).toBe(2 * ids.length);
  restarted.engine.restore(changes);
  expect(restarted.sendEach(spans)).toEqual(start().sendEach(spans));
  expect(restarted.engine.logs.waiting.spans).toBe(ids.length);
});

test('what waits is bounded, expires, and holds no text', () => {
  let [dropped, stored] = [0, ''];
  const observer = { unjoined: (notes) => (dropped += notes), changed: ({ log }) => (stored += log) };
  const it = start({ limits: { waiting_logs: 20 } }, observer);
  for (let trace = 0; trace < 10; trace++) it.log(loggedRun(NAMES, { trace }).logs.flat());
  expect([it.engine.logs.waiting.spans, dropped]).toEqual([16, 64]);
  it.engine.expire(1_800_000);
  expect([it.engine.logs.waiting.spans, dropped, /find/.test(stored), /secret/.test(stored)]).toEqual([
    0,
    80,
    true,
    false,
  ]);
});

test('metrics and logs keep every field through protobuf and back', () => {
  const logs = logsRequest(loggedRun([]).logs[0].map(({ attributes, ...record }) => record));
  for (const [signal, value] of Object.entries({ metrics: METRICS, logs }))
    expect(JSON.parse(convertRequest(protobuf(value, signal), 'protobuf', 'json', signal))).toEqual(value);
});

test('in a folder, logs after their spans give steps and outcomes, and metrics are skipped', async () => {
  const { folder, file } = scratch();
  const { spans, logs } = loggedRun(NAMES);
  file('a.jsonl', lines([request(spans), METRICS]));
  file('b.binpb', protobuf(logsRequest([...logs.flat(), evaluation(spans[0], 0, 'fail')]), 'logs'));
  file('c.binpb', protobuf(METRICS, 'metrics'));
  const runs = [];
  for await (const run of collectRuns(readBatches(await listSources([folder])), parseConfig({}))) runs.push(run);
  expect(runs).toMatchObject([{ outcome: 'failure', spans: 5 }]);
  expect(unpackRun(runs[0]).flatMap(({ actions }) => actions.map(({ symbol }) => symbol))).toEqual(STEPS);
  expect(symbolsOf(verdictsIn(cli(['score', folder]).stdout))).toEqual(STEPS);
  const input = lines([request(spans), logsRequest(logs.flat())]);
  expect(cli(['inspect'], { input }).stdout.match(/(?<=step \d: )\S+/g)).toEqual(STEPS);
});

const post = (url, signal, body, type = 'application/json') =>
  fetch(`${url}/v1/${signal}`, { method: 'POST', headers: { 'content-type': type }, body });

test('logs and metrics pass through HTTP and gRPC unchanged, and get the answers that spans would', async () => {
  const destination = await sink();
  const back = await serve(['--listen-grpc', '127.0.0.1:0', '--export', destination.url], {
    AGENT_FSM_EXPORT_PATH: '/ingest/spans',
  });
  const front = await serve(['--export', `http://${back.grpc}`, '--export-protocol', 'grpc']);
  const { spans, logs } = loggedRun(NAMES);
  const sent = { logs: protobuf(logsRequest(logs.flat()), 'logs'), metrics: protobuf(METRICS, 'metrics') };
  for (const [signal, body] of Object.entries(sent)) {
    destination.answer = () => ({ status: 202 });
    expect((await post(front.url, signal, body, 'application/x-protobuf')).status).toBe(200);
    expect(destination.bodies.at(-1)).toMatchObject({ path: `/v1/${signal}`, body });
    expect((await post(front.url, signal, 'nonsense')).status).toBe(400);
    destination.answer = () => ({ status: 503, headers: { 'retry-after': '7' } });
    const refused = await post(front.url, signal, '{}');
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([503, '7']);
  }
  const partialSuccess = { rejectedDataPoints: '2', errorMessage: 'too old' };
  const headers = { 'content-type': 'application/json' };
  destination.answer = () => ({ status: 202, headers, body: json({ partialSuccess }) });
  expect(await (await post(front.url, 'metrics', json(METRICS))).json()).toEqual({ partialSuccess });
  destination.answer = undefined;
  await back.post(request(spans));
  expect(symbolsOf(verdictsIn(lines([request(destination.spans)])))).toEqual(STEPS);
});

test('the service tells of a late alarm once, and neither forgets what waits nor stores its text', async () => {
  const hook = await sink();
  hook.answer = () => ({ status: 204 });
  const folder = scratch().file('data');
  mkdirSync(folder);
  const open = () => serve(['--data-dir', folder, '--export', '-'], { AGENT_FSM_ALARM_WEBHOOK_URL: hook.url });
  const [late, early] = [loggedRun(STUCK), loggedRun(NAMES, { trace: 'early' })];
  const before = await open();
  await before.post(request(late.spans));
  const all = [...late.logs, ...early.logs, evaluation(late.spans[0], 0, 'fail')].flat();
  for (const _ of [1, 2]) await post(before.url, 'logs', json(logsRequest(all)));
  await until(() => hook.bodies.length > 0, 5000);
  const names = ['alarms_total{service="shop"}', 'logs_waiting', 'labels_total{source="span"}'];
  expect(await Promise.all(names.map(before.metric))).toEqual([1, 8, 2]);
  await before.stop('SIGKILL');
  const after = await open();
  await post(after.url, 'logs', json(logsRequest(late.logs.flat())));
  await after.post(request(early.spans));
  expect(await (await fetch(`${after.url}/v1/runs/${late.spans[0].traceId}`)).json()).toMatchObject({ alarm: true });
  await after.stop();
  expect(symbolsOf(verdictsIn(after.stdout))).toEqual(STEPS);
  expect([(before.stderr + after.stderr).match(/alarm raised/g).length, hook.bodies.length]).toEqual([1, 1]);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  expect(files.map((each) => readFileSync(join(each.parentPath, each.name))).join()).not.toContain('secret');
});

test.each(Object.entries(EMITTERS))("a rule's conditions read the log records of %s", (_, emitter) => {
  const { spans, logs } = loggedRun(NAMES, { emitter });
  const brokenWith = (word) => {
    const requires = {
      step: 'find',
      same: ['q'],
      when: `result == "secret of ${word}"`,
      user: 'text.contains("parcel")',
    };
    const { engine, send } = startEngine({
      settings: { rules: [{ name: 'r', step: 'hold', when: 'args.q == "secret"', requires }] },
    });
    for (const records of logs) finish(engine.readingLogs(finish(decodingLogs(json(logsRequest(records)), 'json')), 0));
    send(spans);
    const [{ summary }] = engine.runs.all.values();
    return [summary.checks.judged.includes('rule r'), summary.findings.map(({ rule }) => rule)];
  };
  expect([brokenWith('find'), brokenWith('check')]).toEqual([
    [true, []],
    [true, ['r']],
  ]);
});
