import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { freeAddress, shippedCollector } from '../support/collector.js';
import { postSpans, scratch, serve, sink, until } from '../support/processes.js';
import { request, span, toolRun, verdictOf } from '../support/spans.js';

const OUTAGE_MS = 60_000;
const MIB = 1024 * 1024;
const ballast = { padding: 'x'.repeat(MIB / 2) };

const memoryOf = ({ child }) =>
  child.signalCode ? 0 : 1024 * /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1];

/** Sends on through a minute of some fault, at more than the Collector's queue can hold, and says what came of it. */
async function sitOut(strike) {
  const destination = await sink();
  const flags = ['--listen', await freeAddress(), '--data-dir', scratch().file('data'), '--export', destination.url];
  const stack = { destination, service: await serve(flags), flags };
  const front = await shippedCollector(['hop'], { AGENT_FSM_URL: stack.service.url, QUEUE_BYTES: String(8 * MIB) });
  const acknowledged = [];
  const statuses = new Set();
  let traces = 0;
  const send = async () => {
    const trace = traces++;
    const spans = [...toolRun(trace, ['a', 'b']), span({ trace, id: 'ballast', attributes: ballast })];
    const { status } = await postSpans(front.url, request(spans));
    statuses.add(status);
    if (status === 200) acknowledged.push(...spans.map(({ spanId }) => spanId));
  };
  await send();
  await until(() => destination.spans.length > 0);

  const mend = await strike(stack);
  const memory = [];
  for (const end = Date.now() + OUTAGE_MS; Date.now() < end; await sleep(150)) {
    await send();
    // Retries are as large as first tries, and the sink would keep them all.
    destination.bodies.length = 0;
    memory.push([memoryOf(stack.service), memoryOf(front)]);
  }
  await mend();
  const arrived = () => new Map(destination.spans.map((each) => [each.spanId, verdictOf(each)]));
  await until(() => acknowledged.every((id) => arrived().has(id)));
  // The heap rises and falls, so the low points are what show a leak.
  const least = (samples, which) => Math.min(...samples.map((sample) => sample[which]));
  const third = Math.floor(memory.length / 3);
  const growth = [0, 1].map(
    (which) => least(memory.slice(-third), which) - least(memory.slice(third, 2 * third), which),
  );
  const steps = new Set([...arrived().values()].flatMap((verdict) => verdict['run.steps'] ?? []));
  return { statuses: [...statuses], steps: [...steps], flat: growth.map((bytes) => bytes < 48 * MIB) };
}

test('behind hop.yaml, a minute of outage loses no acknowledged span, and memory stays flat', {
  timeout: 300_000,
}, async () => {
  const faults = {
    'destination down': ({ destination: { server } }) => {
      const { port } = server.address();
      server.close().closeAllConnections();
      return () => server.listen(port, '127.0.0.1');
    },
    killed: async ({ service, flags }) => {
      await service.stop('SIGKILL');
      return () => serve(flags);
    },
    frozen: ({ service: { child } }) => {
      child.kill('SIGSTOP');
      return () => child.kill('SIGCONT');
    },
  };
  const results = await Promise.all(Object.entries(faults).map(async ([name, strike]) => [name, await sitOut(strike)]));
  expect(results).toEqual(
    Object.keys(faults).map((name) => [name, { statuses: [200, 503], steps: [2], flat: [true, true] }]),
  );
});
