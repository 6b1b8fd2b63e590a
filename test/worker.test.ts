import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { withinLimits } from '../src/kafka/admin.js';
import { envelope, openEnvelope } from '../src/kafka/envelope.js';
import { assignPartitions } from '../src/kafka/group.js';
import { committedOnly } from '../src/kafka/read.js';
import { saslOptions } from '../src/kafka/sasl.js';
import { convertRequest } from '../src/otlp/convert.js';
import { splitRequest } from '../src/otlp/proto-select.js';
import { createMetrics } from '../src/service/telemetry/metrics.js';
import { GroupClock } from '../src/worker/clock.js';
import { Merge } from '../src/worker/merge.js';
import { Output } from '../src/worker/output.js';
import { Partition } from '../src/worker/partition.js';
import { encodeMessage, MessageAssembler } from '../src/worker/repartition.js';
import { openRecord, piecesOf, slicesByPartition } from '../src/worker/requests.js';
import { startEngine } from './support/engine.js';
import { protobuf } from './support/kafka.js';
import { request, stuckRun, tool } from './support/spans.js';

test('aborted records are left out however the transactions of several producers interleave', () => {
  const script = ['a', 'b', 'c', 'b abort', 'a', 'c commit', 'a abort', 'b', 'b commit'];
  const records = script.map((line, offset) => {
    const [producerId, marker] = line.split(' ');
    const key = Buffer.from([0, 0, 0, Number(marker === 'commit')]);
    return { offset, key, isControlRecord: Boolean(marker), batchContext: { producerId, inTransaction: true } };
  });
  const aborted = [
    { producerId: 'b', firstOffset: '1' },
    { producerId: 'a', firstOffset: '0' },
  ];
  expect(committedOnly(records, aborted).map(({ offset }) => offset)).toEqual([2, 7]);
});

test('partitions are shared evenly and once each, and stay where they can', () => {
  expect(assignPartitions(6, [[0, 2, 4], [], [1, 3, 5]])).toEqual([
    [0, 2],
    [4, 5],
    [1, 3],
  ]);
  const claims = fc.array(fc.uniqueArray(fc.nat(12)), { minLength: 1, maxLength: 5 });
  const fair = (owned) => {
    const sizes = assignPartitions(10, owned).map(({ length }) => length);
    expect(assignPartitions(10, owned).flat().sort()).toEqual([...Array(10).keys()]);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThan(2);
  };
  fc.assert(fc.property(claims, fair), { seed: 1 });
});

test('messages come out once and in time order, wherever a restart falls and however their parts interleave', () => {
  const event = fc.record({ source: fc.nat(2), large: fc.boolean(), fetch: fc.boolean(), restart: fc.boolean() });
  const holds = (events) => {
    const [topic, given, clocks, unsent] = [[], [], [0, 0, 0], [[], [], []]];
    const open = (mark) => new Merge(mark, new MessageAssembler('topic', [], expect.unreachable));
    let merge = open({ from: 0, read: 0, time: 0 });
    const append = (parts) => parts.forEach((part) => void topic.push({ ...part, offset: topic.length }));
    const fetch = (time, most) => {
      const records = topic.slice(merge.offset, merge.offset + most);
      given.push(
        ...merge
          .take({ records, next: merge.offset + records.length, end: topic.length }, time)
          .map((each) => each.time),
      );
    };
    const sent = events.map(({ source, large, fetch: fetches, restart }, n) => {
      append(unsent[source]);
      clocks[source] += 1000 * (source + 1) + n;
      const time = 1000 * clocks[source];
      const [first, ...rest] = encodeMessage(
        { time, trace: `t${n}`, start: n, spans: Buffer.alloc(large ? 1e6 : 9) },
        source,
      );
      append([first]);
      unsent[source] = rest;
      if (fetches) fetch(1000 * Math.min(...clocks), 3);
      if (restart) merge = open(merge.position);
      return time;
    });
    append(unsent.flat());
    fetch(1e15, Number.POSITIVE_INFINITY);
    expect(given).toEqual(sent.sort((a, b) => a - b));
  };
  fc.assert(fc.property(fc.array(event, { minLength: 15, maxLength: 30 }), holds), { seed: 1, numRuns: 30 });
});

test.each([
  ['head', (value) => value.fill(0, 5, 9)],
  ['log', (value) => value.fill(0xff, 5 + value.readUInt32BE(1))],
])('every part of a message with a damaged %s is set aside, and the next message is read', (_, damage) => {
  const message = { time: 1, trace: 't', start: 1, spans: Buffer.alloc(1e6) };
  const { engine, send } = startEngine();
  send([tool('search')]);
  const [run] = engine.runs.all.values();
  const [{ record }] = run.entries.values();
  const instructions = [{ kind: 'advance', run: 'r', record }];
  const parts = [0, 1].flatMap(() => encodeMessage({ ...message, instructions }, 0));
  damage(parts[0].value);
  const rejected = [];
  const assembler = new MessageAssembler('topic', [], ({ offset }) => rejected.push(offset));
  const given = parts.map((part, offset) => assembler.take({ ...part, offset })).filter(Boolean);
  expect(rejected).toEqual([0, 1]);
  expect(given).toMatchObject([{ offset: 2, instructions: [{ record: { trace: record.trace, span: record.span } }] }]);
});

test('the turns of one request come out once and in order, whenever each was appended and wherever a restart falls', () => {
  const run = (id) => JSON.stringify(['', '', 'conversation', id]);
  const appended = fc.array(fc.record({ delay: fc.nat(250), other: fc.boolean() }), { minLength: 12, maxLength: 12 });
  const holds = (turns, restarts) => {
    // Four turns to a request, and a request every 130 ms.
    const topic = turns
      .map(({ delay, other }, start) => ({
        time: 1000 + 130 * (start >> 2) + delay,
        start,
        trace: `t${start}`,
        instructions: [{ run: run(other ? 'b' : 'a') }],
      }))
      .sort((a, b) => a.time - b.time)
      .map((message, offset) => ({ ...message, offset, lastOffset: offset }));
    const open = (mark) => new Merge(mark, { take: (message) => message, oldest: Number.POSITIVE_INFINITY });
    let merge = open({ from: 0, read: 0, time: 0 });
    const given = restarts.flatMap((restart, tick) => {
      const now = 1000 + 40 * tick;
      const end = topic.filter(({ time }) => time < now).length;
      if (restart) merge = open(JSON.parse(JSON.stringify(merge.position)));
      return merge.take({ records: topic.slice(merge.offset, end), next: end, end }, now).map(({ start }) => start);
    });
    const byConversation = (starts) => starts.toSorted((a, b) => turns[a].other - turns[b].other);
    expect(byConversation(given)).toEqual(byConversation([...turns.keys()]));
  };
  fc.assert(fc.property(appended, fc.array(fc.boolean(), { minLength: 22, maxLength: 22 }), holds), { seed: 1 });
});

test('a large request is taken in slices of whole traces, with other work in between', async () => {
  const spans = Array.from({ length: 9000 }, (_, at) => ({ traceId: `t${at % 3000}`, frame: { at } }));
  const events = [];
  for await (const [, slice] of slicesByPartition(spans, 1)) {
    events.push([slice.length, new Set(slice.map(({ traceId }) => traceId)).size]);
    setImmediate(() => events.push('other'));
  }
  expect(events).toEqual([
    ...Array(4)
      .fill([[2001, 667], 'other'])
      .flat(),
    [996, 332],
  ]);
});

test("Confluent Cloud's bounds are read from its refusals, and compaction is never given up", () => {
  const wanted = { 'cleanup.policy': 'compact', 'max.message.bytes': 16777216 };
  const refusal = "Config property 'max.message.bytes' with value '16777216' exceeded max limit of 8388608.";
  const fitted = withinLimits(wanted, refusal);
  expect(fitted).toEqual({ ...wanted, 'max.message.bytes': '8388608' });
  expect(withinLimits(fitted, refusal)).toEqual({ 'cleanup.policy': 'compact' });
  expect(withinLimits(wanted, 'cleanup.policy must be delete')).toBeUndefined();
});

test("MSK's token is a request to connect, signed with the keys in the environment", async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  const env = { AWS_ACCESS_KEY_ID: 'TESTKEY', AWS_SECRET_ACCESS_KEY: 'test', AWS_EC2_METADATA_DISABLED: 'true' };
  for (const [name, value] of Object.entries({ ...env, AWS_PROFILE: undefined })) vi.stubEnv(name, value);
  const [saslAuthenticate, logger] = [vi.fn(), { debug() {} }];
  const { authenticationProvider } = saslOptions({ mechanism: 'aws-msk-iam', region: 'eu-west-1' });
  await authenticationProvider({ logger, saslAuthenticate }).authenticate();
  const [, value] = /Bearer ([\w-]+)/.exec(await saslAuthenticate.mock.calls[0][0].request.encode());
  expect(Object.fromEntries(new URL(Buffer.from(value, 'base64url').toString()).searchParams)).toMatchObject({
    Action: 'kafka-cluster:Connect',
    'X-Amz-Credential': expect.stringMatching(/^TESTKEY\/\d{8}\/eu-west-1\/kafka-cluster\//),
  });
});

test("the group's clock waits for the slowest partition, until that has stalled for too long", () => {
  const context = { config: parseConfig({ kafka: { hold_seconds: 5 } }), log: { warn() {} } };
  const clock = new GroupClock(context, { partitions: 2 });
  const at = (second, offset, note) => {
    clock.advance(
      1e6 + 1000 * second,
      [7, 50],
      [
        { offset: 7, note: '1' },
        { offset, note },
      ],
    );
    return clock.time;
  };
  expect([at(0, -1, ''), at(1, 10, '500'), at(2, 20, '900'), clock.lags]).toEqual([0, 500, 900, [0, 30]]);
  expect([3, 4, 5, 6, 7, 8].map((second) => at(second, 20, '900'))).toEqual([900, 900, 900, 900, 900, 1_007_750]);
});

test('what a step adds to the changelog does not grow with its run', async () => {
  const topics = { partitions: 1, names: {} };
  const metrics = { spans_received_total: { inc() {} } };
  const partition = new Partition({ config: parseConfig({}), topics, metrics, learning: { observer: () => ({}) } }, 0);
  const bytes = [];
  for (let at = 0; at < 900; at++) {
    await partition.takeInput({ key: 'k', value: protobuf(request([tool('a', { at, args: at, result: at })])) }, 0);
    bytes.push(partition.changelog.take({}).reduce((sum, { key, value }) => sum + key.length + value.length, 0));
  }
  expect(bytes[899]).toBeLessThan(bytes[9] + 20);
});

test('splitting a request keeps every span under its resource and scope', () => {
  const resourceSpans = ['a', 'b'].flatMap((name) => request(stuckRun(name), { 'service.name': name }).resourceSpans);
  const flat = (bytes) =>
    JSON.parse(convertRequest(bytes, 'protobuf', 'json')).resourceSpans.flatMap(
      ({ resource, scopeSpans: [{ scope, spans }] }) => spans.map((span) => ({ resource, scope, span })),
    );
  const parts = splitRequest(protobuf({ resourceSpans }), 700);
  expect(Math.max(...parts.map(({ length }) => length))).toBeLessThanOrEqual(700);
  const pieces = [...piecesOf(protobuf({ resourceSpans }), 5)].map(flat);
  expect([pieces.map(({ length }) => length), pieces.flat()]).toEqual([[5, 5, 4], flat(protobuf({ resourceSpans }))]);
  expect(parts.flatMap(flat)).toEqual(flat(protobuf({ resourceSpans })));
});

test('a record is read as JSON or protobuf by its content, also where they begin alike', () => {
  const padded = (size) => protobuf(request([{ name: 'x'.repeat(size) }]));
  const braced = Array.from({ length: 120 }, (_, size) => padded(size)).find((bytes) => bytes[1] === 0x7b);
  const json = Buffer.from(`\n${JSON.stringify(request([tool('a')]))}`);
  expect([braced, json].map((value) => openRecord(value).spans.length)).toEqual([1, 1]);
});

test('a character that was cut in two still converts to JSON, and a span that cannot is set aside alone', async () => {
  const context = {
    config: parseConfig({ export: { encoding: 'json' } }),
    metrics: createMetrics(),
    log: { recurring() {} },
  };
  const limits = new Map([
    ['out', 1e6],
    ['dead', 1e6],
  ]);
  const output = new Output(context, { names: { output: 'out', deadLetters: 'dead' }, outputPartitions: 1, limits });
  const cut = protobuf(request([{ name: 'café' }]));
  cut[cut.indexOf('é') + 1] = 0x21;
  // A resource whose entity reference, which the scanner passes over, is truncated.
  const damaged = Buffer.from('0a0a0a041a020a0512021200', 'hex');
  const { records, spans } = await output.deliver(
    [{ bytes: Buffer.concat([cut, damaged]), spans: 2, trace: '' }],
    'test',
  );
  expect([spans, records.map(({ topic }) => topic)]).toEqual([1, ['out', 'dead']]);
  expect(String(records[0].value)).toContain('"caf\ufffd!"');
});

test('a record from a later release is refused, not skipped', () => {
  const value = envelope({ some: 'head' }, Buffer.from('rest'));
  expect(openEnvelope(value, 'state')).toEqual({ head: { some: 'head' }, rest: Buffer.from('rest') });
  expect(() => openEnvelope(value.fill(4, 0, 1), 'state')).toThrow(/state has format version 4; upgrade/);
});
