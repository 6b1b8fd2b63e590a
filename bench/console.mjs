// Measures the console's routes over 100,000 archived synthetic runs, and what they do to the latency of spans.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Archive } from '../dist/archive/archive.js';
import { parseConfig } from '../dist/config/parse.js';
import { faultyRuns, healthyCalls, runAgent, stuckCalls } from '../examples/demo/agent.mjs';
import { startPipeline } from '../examples/demo/pipeline.mjs';
import { file, printTable, rounded, startService, until } from './support/processes.mjs';

const RUNS = 100_000;
const ROUNDS = 10;
const traceId = (n) => (Math.imul(n + 1, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0').repeat(4);

/** Has a service archive 200 runs, of which a fifth have a finding. */
async function originals() {
  process.env.AGENT_FSM_RUNS_SETTLE_SECONDS = '0.1';
  const pipeline = await startPipeline(['--data-dir', file('originals')]);
  delete process.env.AGENT_FSM_RUNS_SETTLE_SECONDS;
  for (let n = 0; n < 200; n++) {
    const [calls, reply] = faultyRuns(n)[n % 20] ?? [
      n % 20 === 3 ? stuckCalls(n) : [0, 1, 2, 3].flatMap((k) => healthyCalls(n + 1000 * k)),
    ];
    await runAgent(pipeline.tracer, calls, undefined, reply);
    await pipeline.flush();
  }
  await sleep(3000);
  await pipeline.stop();
  return {
    runs: [...new Archive(file('originals'), parseConfig({})).readRuns()],
    request: pipeline.received[4],
  };
}

const { runs, request } = await originals();
const archive = new Archive(file('data'), parseConfig({}));
for (let n = 0; n < RUNS; n++) {
  const original = runs[n % runs.length];
  const run = JSON.parse(JSON.stringify(original).replaceAll(original.ids[0], traceId(n)));
  const start = Date.now() - 10_000 * (RUNS - n);
  const summary = { ...run.summary, release: n < RUNS / 2 ? '1' : '2', end: 1000 * start + 1e6 };
  archive.addRun({ ...run, start, at: start, summary });
  if (n % 10 === 0) archive.addLabels([[traceId(n), n % 30 ? 'success' : 'failure']]);
}
archive.close();

const sink = createServer((incoming, response) => incoming.resume().on('end', () => response.end()));
await once(sink.listen(0, '127.0.0.1'), 'listening');
const began = performance.now();
const service = await startService({
  data_dir: file('data'),
  export: { url: `http://127.0.0.1:${sink.address().port}` },
});
async function timed(path, options) {
  const start = performance.now();
  const response = await fetch(service.url + path, options);
  const body = await response.text();
  if (!response.ok) throw new Error(`${path}: ${body}`);
  return performance.now() - start;
}
await until(async () => (await (await fetch(`${service.url}/v1/runs?limit=1`)).json()).total === RUNS);
console.log(`The summaries were read ${rounded((performance.now() - began) / 1000)} s after the start.`);

let sent = 0;
/** Sends one run a request until `work` is done, and gives the 99th percentile in milliseconds. */
async function p99During(work) {
  let done = false;
  const finished = work.finally(() => {
    done = true;
  });
  const times = [];
  while (!done) {
    const body = request.replace(/"traceId":"\w+"/g, `"traceId":"${traceId(RUNS + sent++)}"`);
    times.push(await timed('/v1/traces', { method: 'POST', headers: { 'content-type': 'application/json' }, body }));
    await sleep(10);
  }
  await finished;
  return rounded(times.sort((a, b) => a - b)[Math.floor(0.99 * times.length)]);
}

const id = traceId(RUNS - 777);
const VIEWS = {
  Problems: ['problems'],
  'Problems of one release and week': ['problems?release=2&hours=168'],
  Runs: ['runs'],
  'A search by id': [`runs?q=${id.slice(0, 8)}`],
  'A search by tool and outcome': ['runs?q=check_stock+failed'],
  'A run on its machine': [`steps/${id}`, `machine/${id}`],
  Labelling: ['labelling?service=refund-agent', `steps/${id}`],
  'Set-up and health': ['coverage', 'models'],
};
const rows = [];
async function browse() {
  for (const [view, paths] of Object.entries(VIEWS)) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      times.push(Math.max(...(await Promise.all(['services', ...paths].map((path) => timed(`/v1/${path}`))))));
      await sleep(200);
    }
    times.sort((a, b) => a - b);
    rows.push([view, rounded(times[ROUNDS / 2]), rounded(times.at(-1))]);
  }
}

await p99During(sleep(5000));
const [before, during] = [await p99During(sleep(15_000)), await p99During(browse())];
printTable(['View', 'Median, ms', 'Slowest, ms'], rows);
console.log(
  `p99 latency of spans: ${before} ms before, ${during} ms meanwhile. Memory: ${rounded(service.mebibytes())} MiB.`,
);
await service.stop();
sink.close();
