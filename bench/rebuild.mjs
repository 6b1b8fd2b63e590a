// Measures a rebuild over a large archive, and what it does to the latency of spans meanwhile. Linux only.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Archive } from '../dist/archive/archive.js';
import { packRun, unpackRun } from '../dist/archive/packed-run.js';
import { openKeyring } from '../dist/config/key-file.js';
import { parseConfig } from '../dist/config/parse.js';
import { parseLabels } from '../dist/files/labels.js';
import { readBatches } from '../dist/files/read.js';
import { listSources } from '../dist/files/sources.js';
import { runKey } from '../dist/runlog/run-key.js';
import { collectRuns } from '../dist/training/collect.js';
import { CLI, urlOf } from '../examples/demo/pipeline.mjs';

const [spansFile, labelsFile] = process.argv.slice(2);
if (!labelsFile) {
  console.error('usage: npm run bench:rebuild -- SPANS.jsonl LABELS.csv; see docs/reference/quality.md');
  process.exit(2);
}
const RUNS = 100_000;
const PAUSE_MS = 10;
const dataDir = mkdtempSync(join(tmpdir(), 'agent-fsm-bench-'));
process.on('exit', () => rmSync(dataDir, { recursive: true }));
const traceId = (n) => (n + 1).toString(16).padStart(32, '0');

async function fillArchive() {
  const config = parseConfig({ data_dir: dataDir });
  config.keyring = openKeyring(config, () => {});
  const labels = parseLabels(readFileSync(labelsFile, 'utf8'), labelsFile);
  const runs = [];
  for await (const run of collectRuns(readBatches(await listSources([spansFile])), config))
    runs.push([unpackRun(run), labels.get(run.ids[0])]);
  const archive = new Archive(dataDir, config);
  for (let n = 0; n < RUNS; n++) {
    const [original, outcome] = runs[n % runs.length];
    const records = original.map((record) => ({ ...record, trace: traceId(n) }));
    archive.addRun(packRun(runKey(records[0]), records, { at: Date.now() }));
    if (outcome) archive.addLabels([[traceId(n), outcome]]);
  }
  archive.close();
  return archive.bytes;
}

const bytes = await fillArchive();
const sink = createServer((request, response) => request.resume().on('end', () => response.end()));
await once(sink.listen(0, '127.0.0.1'), 'listening');
const flags = ['--listen', '127.0.0.1:0', '--export', `http://127.0.0.1:${sink.address().port}`, '--data-dir', dataDir];
const service = spawn(process.execPath, [CLI, 'serve', ...flags], {
  env: { ...process.env, AGENT_FSM_REBUILD_ENABLED: 'false' },
});
const url = await urlOf(service);
service.stderr.resume();
const post = async (path, body) =>
  (await fetch(url + path, { method: 'POST', headers: { 'content-type': 'application/json' }, body })).json();

const lines = readFileSync(spansFile, 'utf8').trim().split('\n', 500);
let sent = 0;

/** Sends one run a request until `work` is done, and gives the 99th percentile in milliseconds. */
async function p99During(work) {
  let done = false;
  work.finally(() => {
    done = true;
  });
  const times = [];
  while (!done) {
    const body = lines[sent % lines.length].replace(/"traceId":"\w+"/g, `"traceId":"${traceId(RUNS + sent++)}"`);
    const start = performance.now();
    await post('/v1/traces', body);
    times.push(performance.now() - start);
    await sleep(PAUSE_MS);
  }
  return times.sort((a, b) => a - b)[Math.floor(0.99 * times.length)].toFixed(1);
}

await p99During(sleep(5000));
const before = await p99During(sleep(20_000));
const rebuild = post('/v1/rebuild');
const during = await p99During(rebuild);
const { result, seconds, coverage } = await rebuild;
const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${service.pid}/status`, 'utf8'))[1];
console.log(`archive: ${coverage[0].runs} runs, ${Math.round(bytes / RUNS)} bytes a run`);
console.log(`rebuild: ${result} in ${seconds.toFixed(0)} s; the service peaked at ${Math.round(peak / 1024)} MiB`);
console.log(`p99 latency: ${before} ms before, ${during} ms during`);
service.kill();
await once(service, 'exit');
sink.close();
