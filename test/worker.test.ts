import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { share } from '../src/kafka/group.js';
import { committedOnly } from '../src/kafka/read.js';
import { convertRequest } from '../src/otlp/convert.js';
import { splitRequest } from '../src/otlp/proto-select.js';
import { createMetrics } from '../src/service/metrics.js';
import { GroupClock } from '../src/worker/clock.js';
import { Merge } from '../src/worker/merge.js';
import { Output } from '../src/worker/output.js';
import { Unwrapper, wrapParcel } from '../src/worker/parcel.js';
import { Partition } from '../src/worker/partition.js';
import { openRecord } from '../src/worker/requests.js';
import { stamp, unstamp } from '../src/worker/stamp.js';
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
  expect(share(6, [[0, 2, 4], [], [1, 3, 5]])).toEqual([
    [0, 2],
    [4, 5],
    [1, 3],
  ]);
  const claims = fc.array(fc.uniqueArray(fc.nat(12)), { minLength: 1, maxLength: 5 });
  const fair = (owned) => {
    const sizes = share(10, owned).map(({ length }) => length);
    expect(share(10, owned).flat().sort()).toEqual([...Array(10).keys()]);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThan(2);
  };
  fc.assert(fc.property(claims, fair), { seed: 1 });
});

test('parcels come out once and in time order, wherever a restart falls and however their parts interleave', () => {
  const event = fc.record({ source: fc.nat(2), large: fc.boolean(), fetch: fc.boolean(), restart: fc.boolean() });
  const holds = (events) => {
    const [topic, given, clocks, unsent] = [[], [], [0, 0, 0], [[], [], []]];
    const open = (mark) => new Merge(mark, new Unwrapper('topic', expect.unreachable));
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
      const time = 250 * clocks[source];
      const [first, ...rest] = wrapParcel(
        { time, trace: `t${n}`, start: n, spans: Buffer.alloc(large ? 1e6 : 9) },
        source,
      );
      append([first]);
      unsent[source] = rest;
      if (fetches) fetch(250 * Math.min(...clocks), 3);
      if (restart) merge = open(merge.mark);
      return time;
    });
    append(unsent.flat());
    fetch(1e15, Number.POSITIVE_INFINITY);
    expect(given).toEqual(sent.sort((a, b) => a - b));
  };
  fc.assert(fc.property(fc.array(event, { minLength: 15, maxLength: 30 }), holds), { seed: 1, numRuns: 30 });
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

test('what a step adds to the changelog does not grow with its run', () => {
  const topics = { partitions: 1, names: {} };
  const metrics = { spans_received_total: { inc() {} } };
  const partition = new Partition({ config: parseConfig({}), topics, metrics, learning: { observer: () => ({}) } }, 0);
  const bytes = Array.from({ length: 900 }, (_, at) => {
    partition.takeInput({ key: 'k', value: protobuf(request([tool('a', { at, args: at, result: at })])) }, 0);
    return partition.changelog.take({}).reduce((sum, { key, value }) => sum + key.length + value.length, 0);
  });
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
  const value = stamp({ some: 'head' }, Buffer.from('rest'));
  expect(unstamp(value, 'state')).toEqual({ head: { some: 'head' }, rest: Buffer.from('rest') });
  expect(() => unstamp(value.fill(2, 0, 1), 'state')).toThrow(/state has format version 2; upgrade/);
});
