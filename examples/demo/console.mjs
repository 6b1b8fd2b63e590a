// Starts the service, fills it with a scripted agent's synthetic runs, and keeps some coming. The last release is bad.
// With --tokens it asks for a token, and has a second service that one of the tokens cannot see.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { seeded } from '../../dist/ml/random.js';
import { faultyRuns, healthyCalls, runAgent, setClock, stuckCalls } from './agent.mjs';
import { CLI, startPipeline, tracing } from './pipeline.mjs';

const MINUTE = 60_000;
const random = seeded(1);

/** Every release goes wrong now and then. 1.6.0 also skips the identity check, and gets stuck more often. */
function script(n, version) {
  const [draw, bad] = [random(), version === '1.6.0'];
  const verify = ['verify_identity', { customer: n }, '{"verified": true}'];
  const faulty = faultyRuns(n)[Math.floor(draw / 0.012)];
  if (faulty) return [[verify, ...faulty[0]], faulty[1]];
  const invented = ['refund', { order_id: `ORD-${77_000 + n}` }, 'refunded'];
  if (draw < 0.048) return [[verify, healthyCalls(n)[0], invented]];
  if (draw > (bad ? 0.88 : 0.985)) return [[verify, ...stuckCalls(n)]];
  return [[...(bad && draw > 0.7 ? [] : [verify]), ...healthyCalls(n)]];
}

const { values, positionals } = parseArgs({ options: { tokens: { type: 'boolean' } }, allowPositionals: true });
const tokens = [
  { role: 'write', services: ['*'] },
  { role: 'read', services: ['*'] },
  { role: 'write', services: ['refund-agent'] },
].flatMap((entry) => (values.tokens ? { ...entry, token: randomUUID() } : []));
const headers = values.tokens ? { authorization: `Bearer ${tokens[0].token}` } : {};

Object.assign(process.env, {
  AGENT_FSM_RUNS_SETTLE_SECONDS: '1',
  AGENT_FSM_REBUILD_CHECK_SECONDS: '1',
  AGENT_FSM_TOKENS: JSON.stringify(tokens),
});
const { url, received } = await startPipeline(['--listen', positionals[0] ?? '127.0.0.1:0']);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());

let runs = 0;
async function send(version, count, startOf, service = 'refund-agent') {
  const provider = tracing(url, { 'service.name': service, 'service.version': version });
  for (let i = 0; i < count; i++) {
    const n = runs++;
    const [calls, reply] = script(n, version);
    setClock(startOf(i));
    await runAgent(
      provider.getTracer('demo'),
      calls,
      undefined,
      reply,
      `I am customer ${n}. Order ${1000 + n} arrived broken, and I would like my money back.`,
    );
    if (i % 20 === 0) await provider.forceFlush();
  }
  await provider.shutdown();
  received.length = 0;
}

console.log('Sending the synthetic runs of three releases.');
const began = Date.now();
for (const [place, version] of ['1.4.0', '1.5.0', '1.6.0'].entries()) {
  await send(version, 300, (i) => began - (900 - 300 * place - i) * MINUTE);
  await sleep(1500);
  await fetch(`${url}/v1/rebuild`, { method: 'POST', headers });
}
if (values.tokens) await send('1.0.0', 60, (i) => began - i * MINUTE, 'returns-agent');
console.log(`The console is at ${url}/ until you press Ctrl-C.

Open a problem's example to read its conversation. In another terminal, try:
  node ${CLI} problems --url ${url} --cases cases.jsonl
  claude mcp add agent-fsm -- node ${CLI} mcp --url ${url}
`);
for (const { token, role, services } of tokens) console.log(`${token} may ${role} ${services}`);
console.log(
  values.tokens ? 'Commands take one from AGENT_FSM_API_TOKEN.' : 'To try tokens: npm run demo:console -- --tokens',
);
for (;;) {
  await sleep(5000);
  await send('1.6.0', 1, Date.now);
}
