// Sends the largest and most awkward requests that the limits allow, and measures how long /healthz has to wait meanwhile.
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { convertRequest } from '../dist/otlp/convert.js';
import { startBroker } from '../test/support/broker.mjs';
import { file, printTable, rounded, startService, until } from './support/processes.mjs';
import { startSink } from './support/traffic.mjs';

const { values: flags } = parseArgs({ options: { only: { type: 'string', default: '' }, kafka: { type: 'boolean' } } });
// Tighter than the chart's default heap cap, so that the largest requests are shown to fit a smaller pod.
process.env.NODE_OPTIONS = `--max-old-space-size=1280 ${process.env.NODE_OPTIONS ?? ''}`;
const [sink, broker] = [await startSink(), flags.kafka && (await startBroker())];

const text = (key, stringValue) => ({ key, value: { stringValue } });

function traces(count, attributesOf, first = 0) {
  const spans = Array.from({ length: count }, (_, i) => ({
    traceId: (first + i + 1).toString(16).padStart(32, 'a'),
    spanId: (first + i + 1).toString(16).padStart(16, 'b'),
    name: 'step',
    startTimeUnixNano: `${1_767_225_600_000 + first + i}000000`,
    endTimeUnixNano: `${1_767_225_600_001 + first + i}000000`,
    attributes: attributesOf(first + i),
  }));
  const resource = { attributes: [text('service.name', 'large')] };
  return Buffer.from(JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] }));
}

const tool = (n) => [
  text('gen_ai.operation.name', 'execute_tool'),
  text('gen_ai.tool.name', `look_up_record_${n % 9}`),
];
const call = (n) => ({ type: 'tool_call', id: `c${n}`, name: 'read', arguments: { n } });
const parts = Array.from({ length: 256 }, (_, n) => call(n));
const chat = () => [
  text('gen_ai.operation.name', 'chat'),
  text('gen_ai.output.messages', JSON.stringify([{ role: 'assistant', parts }])),
];
const protobuf = (thousands, attributesOf, size = 1000) =>
  Buffer.concat(
    Array.from({ length: thousands }, (_, i) =>
      convertRequest(traces(size, attributesOf, i * size), 'json', 'protobuf'),
    ),
  );
/** A length of 63 MiB, one zero, and copies of 64 bytes. */
const zeros = () => Buffer.from(`8180c01f0000${'fe0100'.repeat(63 * 16_384)}`, 'hex');

const INPUTS = {
  '370,000 one-span traces, protobuf': () => ({ body: protobuf(370, tool), spans: 370_000 }),
  '180,000 one-span traces, JSON': () => ({ body: traces(180_000, tool), spans: 180_000, type: 'application/json' }),
  '3,700 model calls of 256 tool requests': () => ({ body: protobuf(37, chat, 100), spans: 3700 }),
  '32 at once, each 63 MiB of zeros in snappy': () => ({ body: zeros(), spans: 0, times: 32, coding: 'snappy' }),
};

const send = (url, { body, type = 'application/x-protobuf', coding = 'identity' }) =>
  new Promise((resolve) => {
    const headers = { 'content-type': type, 'content-encoding': coding };
    request(`${url}/v1/traces`, { method: 'POST', headers }, (answer) => resolve(answer.resume().statusCode))
      .on('error', () => resolve('reset'))
      .end(body);
  });

const rows = [];
for (const [title, make] of Object.entries(INPUTS).filter(([title]) => new RegExp(flags.only).test(title))) {
  const [input, name] = [make(), `large${rows.length}`];
  const state = broker ? { kafka: { brokers: [broker.address], group: name, topic: name } } : { data_dir: file(name) };
  const service = await startService({ export: { url: sink.url }, ...state });
  await until(async () => (await fetch(`${service.url}/readyz`)).ok);
  const start = performance.now();
  let [longest, seconds] = [0, undefined];
  const answers = Promise.all(Array.from({ length: input.times ?? 1 }, () => send(service.url, input)));
  void answers
    .then(() => until(async () => (await service.metric('spans_exported_total')) >= input.spans))
    .then(() => {
      seconds = (performance.now() - start) / 1000;
    });
  for (let after = 0; after < 60; after += Number(seconds !== undefined)) {
    const asked = performance.now();
    await (await fetch(`${service.url}/healthz`)).text();
    longest = Math.max(longest, performance.now() - asked);
    await sleep(50);
  }
  const figures = [input.body.length / 2 ** 20, seconds, longest / 1000, service.peakMebibytes()].map(rounded);
  rows.push([title, [...new Set(await answers)].sort().join(', '), ...figures]);
  await service.stop();
}
printTable(['Request', 'Answer', 'MiB', 'Done after, s', 'Longest wait for `/healthz`, s', 'Peak MiB'], rows);
if (broker) await broker.stop();
process.exit(0);
