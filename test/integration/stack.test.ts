import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startBroker } from '../support/broker.mjs';
import { freeAddress, shippedCollector } from '../support/collector.js';
import { jaeger } from '../support/jaeger.js';
import { cli, postSpans, scratch, serve, sink, until } from '../support/processes.js';
import { hex, request, stuckRun, toolRun, verdictOf, verdictsIn } from '../support/spans.js';

test.each(['http', 'grpc'])(
  'SDK → Collector → agent-fsm → Jaeger over %s: a search finds the stuck run alone',
  async (protocol) => {
    const backend = await jaeger();
    const service = await serve([
      '--listen-grpc',
      '127.0.0.1:0',
      '--export',
      `http://${backend[protocol]}`,
      '--export-protocol',
      protocol,
    ]);
    const front = await (protocol === 'grpc'
      ? shippedCollector(['hop', 'grpc'], { AGENT_FSM_GRPC: service.grpc })
      : shippedCollector(['hop'], { AGENT_FSM_URL: service.url }));
    const sent = execFileSync(process.execPath, ['examples/stack/traffic.mjs', front.url, '2'], { encoding: 'utf8' });
    await until(async () => (await backend.search({})).flatMap(({ spans }) => spans).length === 46);
    // Well over the fifth at which AgentFsmLoops fires, as the docs promise.
    const steps = await service.metric('spans_scored_total{service="refund-agent"}');
    expect(await service.metric('loops_total{service="refund-agent"}')).toBeGreaterThan(0.4 * steps);
    const stuck = /stuck +(\w+)/.exec(sent)[1];
    for (const tags of [
      { 'agent_fsm.alarm': 'true' },
      { 'agent_fsm.risk_level': 'high' },
      { 'agent_fsm.loop': 'true' },
      { 'agent_fsm.activity': 'tool:open_page' },
    ])
      expect((await backend.search(tags)).map(({ traceID }) => traceID.padStart(32, '0'))).toEqual([stuck]);
  },
);

test('sampling keeps the whole of an alarmed run, span metrics count every span, and the raw archive can be read', async () => {
  const [destination, { folder }] = [await sink(), scratch()];
  const env = {
    SCORED_HTTP: await freeAddress(),
    METRICS_LISTEN: await freeAddress(),
    METRICS_INTERVAL: '200ms',
    SAMPLE_PERCENT: '0',
  };
  const service = await serve(['--export', `http://${env.SCORED_HTTP}`]);
  const front = await shippedCollector(['hop', 'sampling', 'span-metrics', 'archive'], {
    ...env,
    AGENT_FSM_URL: service.url,
    BACKEND_URL: destination.url,
    ARCHIVE_DIR: folder,
  });
  const stuck = stuckRun('stuck');
  for (const part of [[...toolRun('fine', ['a', 'b']), ...stuck.slice(0, 2)], stuck.slice(2, 4), stuck.slice(4)]) {
    await postSpans(front.url, request(part));
    await sleep(1200);
  }
  await until(() => destination.spans.length >= stuck.length);
  const high = /calls_total\{(?=[^}]*agent_fsm_risk_level="high")(?![^}]*raised="true")[^}]*\} 4\b/;
  await until(async () => high.test(await (await fetch(`http://${env.METRICS_LISTEN}/metrics`)).text()));
  await front.stop();
  expect(destination.spans.map(({ traceId }) => traceId)).toEqual(stuck.map(() => hex('stuck', 32)));
  expect(verdictsIn(cli(['score', folder]).stdout)).toHaveLength(10);
});

test('the Kafka config passes spans through workers', async () => {
  const [broker, destination] = [await startBroker(), await sink()];
  onTestFinished(() => broker.stop());
  await serve(['--brokers', broker.address]);
  const front = await shippedCollector(['kafka'], { KAFKA_BROKER: broker.address, BACKEND_URL: destination.url });
  await postSpans(front.url, request(stuckRun('stuck')));
  await until(() => destination.spans.length >= 7);
  expect(verdictOf(destination.spans[6])).toMatchObject({ 'run.steps': 6, 'run.alarm': true });
});

test('with the routing config, other services reach the backend while agent-fsm is down, and agents wait for it', async () => {
  const [destination, listen] = [await sink(), await freeAddress()];
  const env = { AGENT_SERVICES: 'shop|billing', AGENT_FSM_URL: `http://${listen}`, BACKEND_URL: destination.url };
  const front = await shippedCollector(['hop', 'routing'], env);
  const resources = [{ 'service.name': 'shop' }, { 'service.name': 'shop-web' }, {}];
  const resourceSpans = resources.flatMap((resource, n) => request(stuckRun(n), resource).resourceSpans);
  expect((await postSpans(front.url, { resourceSpans })).status).toBe(200);
  await until(() => destination.spans.length >= 14);
  expect(destination.spans.map(verdictOf)).toEqual(Array(14).fill({}));
  await serve(['--listen', listen, '--export', destination.url]);
  await until(() => destination.spans.length >= 21);
  expect(destination.spans.slice(14).map(({ traceId }) => traceId)).toEqual(Array(7).fill(hex(0, 32)));
  expect(verdictOf(destination.spans[20])['run.alarm']).toBe(true);
});
