// Offers the service twice what it can take, and checks that memory stays flat and no acknowledged span is lost.
import { setTimeout as sleep } from 'node:timers/promises';
import { scanSpans } from '../dist/otlp/proto-scan.js';
import { file, printTable, rounded, startService } from './support/processes.mjs';
import { post, quantile, repeatFor, startSink } from './support/traffic.mjs';
import { agentTraces, modelFor, payloadsOf, readFlags } from './support/workloads.mjs';

const flags = readFlags({ minutes: { type: 'string', default: '10' } });
/** As many as a few dozen Collectors would have open. Beyond that, a request is given up before it is sent. */
const MOST_OPEN = 400;
const payload = payloadsOf(agentTraces(flags, 'new').requests, 'protobuf');
const sink = await startSink();
const service = await startService({ model: modelFor(flags), data_dir: file('data'), export: { url: sink.url } });

/** A request is known by its first span. The sink notes how many spans came with it. */
const nameOf = ([{ traceId, spanId }]) => traceId + spanId;
const arrived = new Map();
sink.onBody = (body) => {
  const spans = scanSpans(body);
  arrived.set(nameOf(spans), spans.length);
};

const noCounts = () => ({ accepted: 0, refused: 0, unsent: 0, other: 0, lost: 0, times: [] });
let [counts, open] = [noCounts(), 0];
async function send(n) {
  const { body, spans } = payload(n);
  const start = performance.now();
  open++;
  const status = await post(service.url, body, 'protobuf');
  open--;
  counts[{ 200: 'accepted', 503: 'refused' }[status] ?? 'other'] += spans;
  if (status !== 200) return;
  counts.times.push(performance.now() - start);
  const name = nameOf(scanSpans(body));
  counts.lost += spans - (arrived.get(name) ?? 0);
  arrived.delete(name);
}

let next = await repeatFor(5, send);
counts = noCounts();
const before = next;
await Promise.all([0, 1, 2, 3].map(() => repeatFor(10, () => send(next++))));
const requestsASecond = (2 * (next - before)) / 10;
console.log(`Capacity: ${rounded(counts.accepted / 10)} spans a second`);

const rows = [];
let failed = false;
for (let minute = 1; minute <= flags.minutes; minute++) {
  counts = noCounts();
  const [start, memory] = [performance.now(), []];
  for (let due = 0; performance.now() - start < 60_000; await sleep(5)) {
    for (; due < (requestsASecond * (performance.now() - start)) / 1000; due++) {
      if (open < MOST_OPEN) void send(next++);
      else counts.unsent++;
    }
    memory.push(service.mebibytes());
  }
  const { accepted, refused, unsent, other, lost, times } = counts;
  failed ||= lost + other > 0;
  rows.push([
    minute,
    ...[
      accepted / 60,
      refused / 60,
      unsent,
      other,
      lost,
      quantile(times, 0.99),
      quantile(memory, 0.5),
      Math.max(...memory),
    ].map(rounded),
  ]);
  console.error(rows.at(-1).join('  '));
}
printTable(
  [
    'Minute',
    'Spans accepted a second',
    'Refused with 503',
    'Requests held back',
    'Spans with any other answer',
    'Lost',
    'p99 ms',
    'Median MiB',
    'Peak MiB',
  ],
  rows,
);
process.exit(Number(failed));
