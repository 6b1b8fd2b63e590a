// Sends synthetic runs to an OTLP/HTTP port, every other one stuck, to try alarms and alerts.
// Usage: node examples/stack/traffic.mjs [URL [RUNS]]
import { setTimeout as sleep } from 'node:timers/promises';
import { healthyCalls, runAgent, stuckCalls } from '../demo/agent.mjs';
import { tracing } from '../demo/pipeline.mjs';

// Fewer runs than a first model needs, or the service would learn that being stuck is normal.
const [url = 'http://127.0.0.1:4318', runs = 90] = process.argv.slice(2);
const longStuckCalls = (n) => [...stuckCalls(n), ...stuckCalls(n).slice(1)];
const provider = tracing(url);
for (let n = 0; n < runs; n++) {
  if (n > 0) await sleep(3000);
  const stuck = n % 2 === 1;
  const trace = await runAgent(provider.getTracer('demo'), (stuck ? longStuckCalls : healthyCalls)(n));
  await provider.forceFlush();
  console.log(stuck ? 'stuck  ' : 'healthy', trace);
}
await provider.shutdown();
