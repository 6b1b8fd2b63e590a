import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { unpackRun } from '../src/archive/packed-run.js';
import { Registry } from '../src/archive/registry.js';
import { statusIn } from '../src/engine/runs/status.js';
import { MigratingArchive } from '../src/migrations/archive.js';
import { MigratingJournal } from '../src/migrations/journal.js';
import { seeded, shuffled } from '../src/ml/random.js';
import { finish } from '../src/otlp/work.js';
import { readLog, writeLog } from '../src/runlog/lines.js';
import { Packer, Unpacker } from '../src/runlog/packing.js';
import { RunLog } from '../src/runlog/run-log.js';
import { corpus } from './support/corpus.js';
import { learnFrom, startEngine, storing } from './support/engine.js';
import { scratch } from './support/processes.js';
import { agent, chat, hex, stuckRun, tool } from './support/spans.js';

test('packed values come back exactly', () => {
  const hexId = fc.stringMatching(/^[0-9a-fA-G]{16}$/);
  const value = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    hexId,
    fc.double(),
    fc.integer(),
    fc.boolean(),
    fc.constant(undefined),
    fc.array(fc.record({ some: fc.integer(), other: fc.string() }, { noNullPrototype: true })),
  );
  const roundTrip = (once) => {
    const values = [...once, ...once];
    const packer = new Packer();
    for (const each of values) packer.value(each);
    const unpacker = new Unpacker(packer.end());
    expect(values.map(() => unpacker.value())).toEqual(values);
    expect(unpacker.done).toBe(true);
  };
  fc.assert(fc.property(fc.array(value), roundTrip), { seed: 1 });
});

test('a log that is cut gives the lines before the cut', () => {
  const { engine, send } = startEngine();
  send([chat({ at: 1, text: 'Looking.' }), tool('a', { at: 3 }), chat({ at: 5, endTimeUnixNano: '0' })]);
  const lines = [...[...engine.runs.all.values()][0].entries.values()];
  const log = writeLog(lines);
  expect(readLog(log).lines).toEqual(lines);
  expect(readLog(log.slice(0, -3))).toMatchObject({ lines: { length: 2 }, fault: expect.any(RangeError) });
});

test('the facts and attributes of a later release are skipped and kept, also when their steps move to another run', () => {
  const changes = [];
  const first = startEngine({ observer: { changed: (change) => changes.push(change) } });
  const step = tool('a', { at: 1, args: 'x' });
  const [given] = first.send([step]);
  const [{ record, annotations }] = readLog(changes[0].log).lines;
  const unknown = [[900, { words: ['tool:a', -7, 0.5], more: { sketch: record.actions[0].content.sketch } }]];
  const log = writeLog([{ record: { ...record, unknown }, annotations: { 901: 'new', ...annotations } }]);

  const { engine, send } = startEngine();
  engine.runs.restore([{ ...changes[0], log }]);
  expect(send([step])).toEqual([given]);
  expect(send([agent({ attributes: { 'gen_ai.conversation.id': 'c' } })])[0]['run.steps']).toBe(1);
  const [moved] = readLog(engine.runs.withId('c')[0].log.text).lines;
  expect([moved.record.unknown, moved.annotations[901]]).toEqual([unknown, 'new']);
});

test('a status is read without waking its run, also after a restart', async () => {
  const models = await learnFrom(corpus(60).map((run) => run.request));
  const changes = [];
  const { engine, send } = startEngine({ models, observer: { changed: (change) => changes.push(change) } });
  const resource = { 'service.name': 'shop', 'service.version': '1.2.0' };
  send([...[0, 2, 4, 6].map((at) => chat({ at, finish: 'tool_calls' })), ...stuckRun('t', 4)], { resource });
  const restarted = startEngine().engine;
  restarted.runs.restore(changes, () => models);
  for (const { runs } of [engine, restarted]) {
    expect(statusIn(runs, hex('t', 32))).toMatchObject({
      release: '1.2.0',
      steps: 4,
      inputTokens: 400,
      findings: ['loop'],
      alarm: true,
      memory: expect.stringMatching(/^Your last action was tool:search\.\nIn past runs/),
    });
    expect([...runs.all.values()].map(({ awake, woken }) => awake || woken)).toEqual([false]);
  }
});

test('resolving changes no record that a run holds', () => {
  const { engine, send } = startEngine();
  send([tool('get', { at: 2, parent: 'outer', attributes: { 'mcp.method.name': 'tools/call' } })]);
  const [run] = engine.runs.all.values();
  Object.freeze(run.records[0]);
  expect(send([tool('files_get', { at: 1, id: 'outer', ms: 5 })])[0].step).toBe(1);
  expect(run.records.map(({ redundant }) => redundant)).toEqual([true, undefined]);
});

test('packing runs away between their spans changes no attribute', async () => {
  const past = corpus(120, { turns: true });
  const models = await learnFrom(
    past.map((run) => run.request),
    {},
    past,
  );
  const runs = corpus(12, { seed: 2, turns: true });
  const interleaved = Array.from({ length: 20 }, (_, i) => runs.flatMap(({ spans }) => spans[i] ?? [])).flat();
  const twice = [...interleaved, ...interleaved];
  const cramped = startEngine({ models, settings: { limits: { awake_spans: 1 } } });
  expect(cramped.sendEach(twice)).toEqual(startEngine({ models }).sendEach(twice));
  expect([...cramped.engine.runs.all.values()].filter((run) => run.awake).length).toBeLessThanOrEqual(2);
});

test.each([
  ['goes on after its top span', (at) => (at === 1 ? agent() : tool('a', { at }))],
  ['holds many conversations', (at) => tool('a', { at, attributes: { 'gen_ai.conversation.id': `c${at >> 2}` } })],
])('a trace that %s wakes each run once at most, and leaves nothing behind', (_, spanAt) => {
  const unpacked = vi.spyOn(RunLog.prototype, 'open');
  onTestFinished(() => unpacked.mockRestore());
  const { engine, send } = startEngine({ settings: { runs: { idle_seconds: 90, keep_seconds: 30 } } });
  for (let at = 0; at < 400; at++) send([spanAt(at)], { now: 1000 * at });
  expect(new Set(unpacked.mock.contexts).size).toBe(unpacked.mock.contexts.length);
  expect([...engine.resolver.traces.values()].map(({ size }) => size)).toEqual([400]);
  engine.expire(1e9);
  expect(engine.resolver.traces.size).toBe(0);
});

test('runs that are left alone keep to a tenth of the cap on awake spans, and runs that take turns may fill it', () => {
  const { engine, send } = startEngine({ settings: { limits: { awake_spans: 1000 } } });
  const awake = () => [...engine.runs.all.values()].reduce((sum, run) => sum + (run.awake ? run.size : 0), 0);
  const turn = (at) => {
    for (let trace = 0; trace < 200; trace++) send([tool('a', { trace, at })]);
    return awake();
  };
  expect([1, 2, 3, 4, 5, 6].map(turn).map((spans) => Math.round(spans / 50) * 50)).toEqual([
    100, 400, 600, 800, 1000, 1000,
  ]);
});

// Written by the release that stored version 1: 24 synthetic runs, a model, and a conversation of two turns.
test('a data directory of version 1 opens whole, and its runs go on through further restarts', () => {
  const { folder } = scratch();
  execFileSync('tar', ['-xzf', 'test/fixtures/data-dir-v1.tar.gz', '-C', folder]);
  const archive = new MigratingArchive(folder, storing());
  const archived = [...archive.readRuns()].flatMap((run) => unpackRun(run));
  expect([archived.length, archive.readLabels().size]).toEqual([corpus(24).flatMap(({ spans }) => spans).length, 24]);
  const registry = new Registry(folder);
  expect(registry.recentDecisions(1)).toMatchObject([{ result: 'promoted' }]);

  const goOn = (at) => {
    const journal = new MigratingJournal(folder, storing());
    const { engine, send } = startEngine({ observer: { changed: (change) => journal.record(change) } });
    engine.runs.restore(journal.replay(), (version) => registry.load(version));
    const attributes = { 'gen_ai.conversation.id': 'c' };
    const [verdict] = send([tool('search', { trace: at, at, args: 'x', result: 'no', attributes })], {
      now: engine.runs.withId('c')[0].lastSeen,
    });
    finish(journal.maintaining(engine.runs.all));
    return [engine.runs.all.size, verdict.step, verdict.loop, verdict.model];
  };
  const model = `shop@${registry.state.current}`;
  expect([goOn(21), goOn(31), goOn(41)]).toEqual([3, 4, 5].map((step) => [25, step, true, model]));
});

test('a long run whose spans come late, or replace their children, is scored as by folding it afresh for each', async () => {
  const past = corpus(120);
  const models = await learnFrom(
    past.map((run) => run.request),
    {},
    past,
  );
  const random = seeded(1);
  const spans = Array.from({ length: 90 }, (_, turn) => {
    const [at, names] = [100 * turn, ['search', 'edit', 'test'].filter(() => random() < 0.6)];
    const calls = names.map((name) => ({ name, id: `${name}${turn}`, arguments: { n: turn % 5 } }));
    const tools = calls.map(({ name, id }, i) => [
      ...(random() < 0.3
        ? [
            tool(name, {
              at: at + 11 + 10 * i,
              parent: at + 10 + 10 * i,
              attributes: { 'mcp.method.name': 'tools/call' },
            }),
          ]
        : []),
      tool(name, { at: at + 10 + 10 * i, ms: 5, callId: id, result: turn % 3, error: random() < 0.2 && 'no' }),
    ]);
    return [turn % 4 ? chat({ at, calls, text: 'So.' }) : chat({ at }), ...shuffled(tools, random).flat()];
  }).flat();
  for (const [from, by] of [
    [70, 9],
    [120, 30],
    [150, 90],
  ])
    spans.splice(from + by, 0, ...spans.splice(from, 1));
  const afresh = startEngine({ models });
  const expected = spans.flatMap((span) => {
    for (const run of afresh.engine.runs.all.values()) run.recount();
    return afresh.send([span]);
  });
  expect(startEngine({ models }).sendEach(spans)).toEqual(expected);
});

test('a trace without end is remembered only as far as its run has room', () => {
  const { engine, send } = startEngine({ settings: { limits: { run_spans: 20 } } });
  for (let at = 0; at < 200; at++) send([tool('a', { at })]);
  expect([...engine.resolver.traces.values()].reduce((spans, { size }) => spans + size, 0)).toBeLessThanOrEqual(40);
});
