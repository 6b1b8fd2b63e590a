// Measures one worker on a real broker: spans a second, changelog bytes a step, and the time to restore open runs.
import { spansOf } from '../dist/otlp/json-normalise.js';
import { startBroker } from '../test/support/broker.mjs';
import { freePort } from '../test/support/ports.mjs';
import { printTable, rounded, startService, until } from './support/processes.mjs';
import { agentRun } from './support/synthetic.mjs';
import { post } from './support/traffic.mjs';
import { agentTraces, modelFor, payloadsOf, readFlags } from './support/workloads.mjs';

const flags = readFlags({ only: { type: 'string', default: '' } });
const OPEN_RUNS = 100_000;
const [model, broker] = [modelFor(flags), await startBroker()];
let groups = 0;

function newGroup(settings) {
  const group = `bench${++groups}`;
  const kafka = { brokers: [broker.address], group, topic: group };
  return {
    start: () => startService({ model, kafka, ...settings }),
    /** Fills the input topic through the port of a worker that can export nothing, and so reads no further. */
    async fill(payload, spans) {
      const intake = await startService({
        kafka: { ...kafka, group: `${group}-intake` },
        export: { url: `http://127.0.0.1:${await freePort()}`, timeout_seconds: 1 },
      });
      let sent = 0;
      for (let n = 0; sent < spans; n++) {
        const { body, spans: count } = payload(n);
        if ((await post(intake.url, body, 'protobuf')) !== 200) throw new Error('Kafka refused a request');
        sent += count;
      }
      await intake.stop();
      return sent;
    },
  };
}

const exported = (worker, spans) => until(async () => (await worker.metric('spans_exported_total')) >= spans);

/** Works off a backlog. The first third warms the worker up. */
async function throughput(content, turns, spans) {
  const group = newGroup();
  const total = await group.fill(payloadsOf(agentTraces(flags, content, { turns }).requests, 'protobuf'), spans);
  const worker = await group.start();
  const reading = async () => [
    await worker.metric('spans_exported_total'),
    performance.now() / 1000,
    worker.cpuSeconds(),
  ];
  await exported(worker, total / 3);
  const before = await reading();
  await exported(worker, total);
  const [done, seconds, cpu] = (await reading()).map((value, i) => value - before[i]);
  const peak = worker.peakMebibytes();
  await worker.stop();
  return [done / seconds, done / cpu, peak].map(rounded);
}

/** Each span is committed by itself, as those of a live agent would be. */
async function changelogBytes(steps) {
  const worker = await newGroup().start();
  const { request } = agentRun('new', steps);
  const [resource] = request.resourceSpans;
  resource.resource.attributes[0].value.stringValue = flags.folder ? 'tau2-retail' : 'support';
  const spans = spansOf(request).slice(0, -1);
  for (const [n, span] of spans.entries()) {
    await post(
      worker.url,
      JSON.stringify({ resourceSpans: [{ ...resource, scopeSpans: [{ spans: [span] }] }] }),
      'json',
    );
    await exported(worker, n + 1);
  }
  const bytes = await worker.metric('kafka_changelog_bytes_total');
  await worker.stop();
  return rounded(bytes / steps);
}

/** Runs of ten spans with content, each written in two pieces. */
async function restoreSeconds() {
  const group = newGroup({ limits: { spans: 20 * OPEN_RUNS } });
  const { requests } = agentTraces(flags, 'new');
  const piece = (from) =>
    requests
      .filter((each) => spansOf(each).length > 10)
      .map(
        ({
          resourceSpans: [
            {
              resource,
              scopeSpans: [{ scope, spans }],
            },
          ],
        }) => ({
          resourceSpans: [{ resource, scopeSpans: [{ scope, spans: spans.slice(from, from + 5) }] }],
        }),
      );
  let total = 0;
  for (const from of [0, 5]) total += await group.fill(payloadsOf(piece(from), 'protobuf'), 5 * OPEN_RUNS);
  const first = await group.start();
  await exported(first, total);
  await first.stop();
  const start = performance.now();
  const second = await group.start();
  await until(async () => (await fetch(`${second.url}/readyz`)).ok);
  const seconds = (performance.now() - start) / 1000;
  const row = [
    await second.metric('runs_open'),
    await second.metric('spans_remembered'),
    seconds,
    second.peakMebibytes(),
  ].map(rounded);
  await second.stop();
  return row;
}

const wanted = (name) => new RegExp(flags.only).test(name);
try {
  if (wanted('throughput')) {
    printTable(
      ['Workload', 'Spans a second', 'Spans a CPU-second of the worker', 'Peak MiB'],
      [
        ['Content off, a trace a run', ...(await throughput('none', false, 450_000))],
        ['Content on, a trace a run', ...(await throughput('new', false, 200_000))],
        ['Content on, conversations', ...(await throughput('new', true, 150_000))],
      ],
    );
  }
  if (wanted('changelog'))
    printTable(
      ['Steps in the run', 'Changelog bytes a step'],
      [
        [25, await changelogBytes(25)],
        [250, await changelogBytes(250)],
      ],
    );
  if (wanted('restore'))
    printTable(['Open runs', 'Their spans', 'Seconds from start to ready', 'Peak MiB'], [await restoreSeconds()]);
} finally {
  await broker.stop();
}
process.exit(0);
