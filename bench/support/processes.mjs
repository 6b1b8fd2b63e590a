// The programs that the benchmarks measure. Their time and memory are read from /proc, so this needs Linux.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI } from '../../examples/demo/pipeline.mjs';
import { freePort } from '../../test/support/ports.mjs';

const work = mkdtempSync(join(tmpdir(), 'agent-fsm-bench-'));
const children = new Set();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(work, { recursive: true, force: true, maxRetries: 3 });
});

/** A path in a folder that lasts as long as the benchmark. */
export const file = (name) => join(work, name);

const TICKS_A_SECOND = 100;

export async function until(check, seconds = 600) {
  for (const end = Date.now() + 1000 * seconds; Date.now() < end; await sleep(50)) if (await check()) return;
  throw new Error(`this did not happen in ${seconds} s: ${check}`);
}

/** `configure` gives the program's settings, from the address that it is to listen on. */
async function launch(command, args, configure, ready) {
  const address = `127.0.0.1:${await freePort()}`;
  const path = file(`${address.split(':')[1]}.yaml`);
  writeFileSync(path, JSON.stringify(configure(address)));
  const child = spawn(command, [...args, '--config', path], { stdio: ['ignore', 'ignore', 'pipe'] });
  children.add(child);
  let log = '';
  child.stderr.on('data', (chunk) => {
    if (log.length < 1e5) log += chunk;
  });
  await until(() => {
    if (child.exitCode !== null) throw new Error(log);
    return log.includes(ready);
  });
  const status = (name) =>
    new RegExp(`${name}:\\s*(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1] / 1024;
  const url = `http://${address}`;
  return {
    url,
    /** Of all its threads, in user and system mode. */
    cpuSeconds: () =>
      readFileSync(`/proc/${child.pid}/stat`, 'utf8')
        .split(' ')
        .slice(13, 15)
        .reduce((sum, ticks) => sum + ticks / TICKS_A_SECOND, 0),
    mebibytes: () => status('VmRSS'),
    peakMebibytes: () => status('VmHWM'),
    /** The sum of a metric's series. */
    async metric(name) {
      const text = await (await fetch(`${url}/metrics`)).text();
      return [...text.matchAll(new RegExp(`^agent_fsm_${name}(?:\\{.*\\})? (\\S+)$`, 'gm'))].reduce(
        (sum, [, value]) => sum + Number(value),
        0,
      );
    },
    async stop() {
      child.kill();
      await once(child, 'exit');
      children.delete(child);
    },
  };
}

/** It gets the flags that Node was given for the benchmark. */
export const startService = (settings) =>
  launch(
    process.execPath,
    [...process.execArgv, CLI, 'serve'],
    (listen) => ({ listen, rebuild: { enabled: false }, ...settings }),
    '"listening"',
  );

/** A real Collector that, like us, answers only once the sink has. With `statements`, it has a transform processor. */
export function startCollector(sink, encoding, statements) {
  const processors = statements ? { transform: { trace_statements: statements } } : {};
  const configure = (endpoint) => ({
    receivers: { otlp: { protocols: { http: { endpoint } } } },
    processors,
    exporters: {
      otlp_http: {
        endpoint: sink,
        encoding: encoding === 'json' ? 'json' : 'proto',
        compression: 'none',
        sending_queue: { enabled: false },
      },
    },
    service: {
      telemetry: { metrics: { level: 'none' } },
      pipelines: { traces: { receivers: ['otlp'], processors: Object.keys(processors), exporters: ['otlp_http'] } },
    },
  });
  return launch(
    execFileSync('bash', ['scripts/collector.sh'], { encoding: 'utf8' }).trim(),
    [],
    configure,
    'Everything is ready',
  );
}

export function printTable(head, rows) {
  for (const cells of [head, head.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
}

export const rounded = (value) => Number(value.toPrecision(3)).toLocaleString('en');
