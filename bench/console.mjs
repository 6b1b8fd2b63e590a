// Measures the console's routes over 1,000,000 synthetic runs, or as many as the first argument says, and what they do to
// the latency of spans.
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Archive } from '../dist/archive/archive.js';
import { packRecords } from '../dist/archive/packed-run.js';
import { deriveKey, keyedId } from '../dist/config/keyring.js';
import { parseConfig } from '../dist/config/parse.js';
import { faultyRuns, healthyCalls, runAgent, stuckCalls } from '../examples/demo/agent.mjs';
import { startPipeline } from '../examples/demo/pipeline.mjs';
import { file, printTable, rounded, startService } from './support/processes.mjs';

const RUNS = Number(process.argv[2] ?? 1_000_000);
const ROUNDS = 20;
const SPREAD_MS = 29 * 86_400_000;
const STORAGE_KEY = 'a key for the benchmark';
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
const keyring = [deriveKey(STORAGE_KEY)];
const settings = { archive: { max_bytes: 2 ** 33 } };
const archive = new Archive(file('data'), { ...parseConfig(settings), keyring });
const [now, noLog] = [Date.now(), packRecords([], keyring)];
for (let n = 0; n < RUNS; n++) {
  // The console reads no log, so leaving them out only saves disk.
  const original = { ...runs[n % runs.length], log: undefined };
  const run = JSON.parse(JSON.stringify(original).replaceAll(original.ids[0], traceId(n)));
  const start = Math.round(now - (SPREAD_MS * (RUNS - n)) / RUNS);
  const release = String(1 + Math.floor((10 * n) / RUNS));
  const findings = run.summary.findings.map((found) => ({
    ...found,
    release,
    at: 1000 * start + 5e5,
    until: undefined,
    seen: start,
    seenAgain: undefined,
  }));
  const users = [keyedId(keyring, `user-${n % 50_000}`)];
  const summary = { ...run.summary, release, findings, users, since: start, end: 1000 * start + 1e6 };
  archive.addRun({ ...run, start, at: start, summary, log: noLog });
  if (n % 10 === 0) archive.addLabels([[traceId(n), n % 30 ? 'success' : 'failure']]);
}
archive.close();

const sink = createServer((incoming, response) => incoming.resume().on('end', () => response.end()));
await once(sink.listen(0, '127.0.0.1'), 'listening');
let service;
/** Starts the service, and gives the seconds until it lists every run. */
async function start() {
  const began = performance.now();
  service = await startService({
    ...settings,
    storage_key: STORAGE_KEY,
    rebuild: { enabled: false, check_seconds: 9999 },
    data_dir: file('data'),
    export: { url: `http://127.0.0.1:${sink.address().port}` },
    notify: { to: [{ url: `http://127.0.0.1:${sink.address().port}` }] },
  });
  while ((await (await fetch(`${service.url}/v1/runs?limit=1`)).json()).total !== RUNS) await sleep(20);
  return rounded((performance.now() - began) / 1000);
}
async function timed(path, options) {
  const start = performance.now();
  const response = await fetch(service.url + path, options);
  const body = await response.text();
  if (!response.ok) throw new Error(`${path}: ${body}`);
  return performance.now() - start;
}
console.log(
  `The database was built from the archive in ${await start()} s, and the service held ${rounded(service.mebibytes())} MiB.`,
);
await service.stop();
console.log(
  `It takes ${rounded(statSync(file('data/database/agent-fsm.sqlite')).size / 2 ** 20)} MiB of disk, and answered ${await start()} s after a restart.`,
);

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
  'Problems of one release and week': ['problems?release=9&hours=168'],
  Runs: ['runs'],
  'A search by id': [`runs?q=${id.slice(0, 8)}`],
  'A search by tool and outcome': ['runs?q=check_stock+failed'],
  'A search by tool': ['runs?q=check_stock'],
  'The runs of a problem': ['runs?service=refund-agent&finding=loop'],
  'The runs of a user': ['runs?user=user-7'],
  'Runs by error class and label': ['runs?errorClass=other&label=none'],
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
      await sleep(Math.max(0, 200 - times.at(-1)));
    }
    times.sort((a, b) => a - b);
    rows.push([view, rounded(times[ROUNDS / 2]), rounded(times[Math.ceil(0.95 * ROUNDS) - 1])]);
  }
}

await p99During(sleep(5000));
const [before, during] = [await p99During(sleep(15_000)), await p99During(browse())];
printTable(['View', 'Median, ms', 'p95, ms'], rows);
console.log(
  `p99 latency of spans: ${before} ms before, ${during} ms meanwhile. Memory: ${rounded(service.mebibytes())} MiB.`,
);
const deleting = performance.now();
const answered = await timed('/v1/runs?user=user-7', { method: 'DELETE' });
const purged = () =>
  readdirSync(file('data/state')).some((name) =>
    readFileSync(file(`data/state/${name}`), 'utf8').includes('["purge","",null]'),
  );
while (!purged()) await sleep(200);
console.log(
  `Deleting a user's runs was answered in ${rounded(answered)} ms, and they had left the disk after ${rounded((performance.now() - deleting) / 1000)} s.`,
);
await service.stop();
sink.close();
