// Sends synthetic runs to an OTLP/HTTP port, every other one stuck, to try alarms and alerts.
// Usage: node examples/stack/traffic.mjs [URL [RUNS]]
import { setTimeout as sleep } from 'node:timers/promises';
import { healthyCalls, runAgent, stuckCalls } from '../demo/agent.mjs';
import { tracing } from '../demo/pipeline.mjs';

const [url = 'http://127.0.0.1:4318', runs = 300] = process.argv.slice(2);
const provider = tracing(url);
for (let n = 0; n < runs; n++) {
  const stuck = n % 2 === 1;
  const trace = await runAgent(provider.getTracer('demo'), (stuck ? stuckCalls : healthyCalls)(n));
  await provider.forceFlush();
  console.log(stuck ? 'stuck  ' : 'healthy', trace);
  await sleep(1000);
}
await provider.shutdown();
