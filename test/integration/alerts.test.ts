import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { Archive } from '../../src/archive/archive.js';
import { packLiveRun } from '../../src/archive/packed-run.js';
import { startBroker } from '../support/broker.mjs';
import { freeAddress, shippedCollector } from '../support/collector.js';
import { corpus } from '../support/corpus.js';
import { learnFrom, startEngine, storing } from '../support/engine.js';
import { launch, postSpans, scratch, serve, sink, toolPath, until, whileAlive } from '../support/processes.js';
import { releaseRuns } from '../support/releases.js';
import { request, stuckRun, tool } from '../support/spans.js';

const RULES = 'charts/agent-fsm/files/rules.yaml';
const rules = parse(readFileSync(RULES, 'utf8')).groups.flatMap((group) => group.rules);

test('the rules pass their promtool tests, and each has a runbook line', () => {
  const { stdout, stderr, status } = spawnSync(
    toolPath('debian-tool', 'prometheus', 'promtool'),
    ['test', 'rules', 'test/integration/rules.test.yaml'],
    { encoding: 'utf8' },
  );
  expect(status, stdout + stderr).toBe(0);
  expect(rules.filter(({ annotations }) => !annotations.runbook)).toEqual([]);
});

async function prometheus(targets) {
  const { file } = scratch();
  const address = await freeAddress();
  // The expressions are the shipped ones. Only the waits, and the two ages, are cut to seconds.
  const hurried = readFileSync(RULES, 'utf8')
    .replace(/for: \w+/g, 'for: 0s')
    .replace('30 * 86400', '1')
    .replace('> 300', '> 2');
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [file('rules.yaml', hurried)],
    scrape_configs: [{ job_name: 'all', static_configs: [{ targets }] }],
  };
  const running = launch(toolPath('debian-tool', 'prometheus', 'prometheus'), [
    `--config.file=${file('prometheus.yaml', JSON.stringify(config))}`,
    `--storage.tsdb.path=${file('data')}`,
    `--web.listen-address=${address}`,
  ]);
  await whileAlive(running, () => running.stderr.includes('ready to receive'));
  const query = async (expression) => {
    const answer = await (
      await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query: expression })}`)
    ).json();
    if (!answer.data) throw new Error(`${expression}: ${answer.error}`);
    return answer.data.result;
  };
  const firing = async () =>
    new Set((await query('ALERTS{alertstate="firing"}')).map(({ metric }) => metric.alertname));
  return { query, firing };
}

test('every rule fires in a real Prometheus, and every query of the dashboard finds data', {
  timeout: 240_000,
}, async () => {
  const past = corpus(150, { failing: 0.2 });
  const [broker, destination, models] = await Promise.all([
    startBroker(),
    sink(),
    learnFrom(
      past.map((run) => run.request),
      {},
      past,
    ),
  ]);
  onTestFinished(() => broker.stop());
  const env = { SCORED_HTTP: await freeAddress(), METRICS_LISTEN: await freeAddress(), METRICS_INTERVAL: '200ms' };
  const model = scratch().file('model.json', JSON.stringify(models.file));
  const settings = {
    AGENT_FSM_DECLARED: 'agent-workflow',
    AGENT_FSM_REBUILD_ENABLED: 'false',
    AGENT_FSM_REBUILD_CHECK_SECONDS: '1',
    AGENT_FSM_RUNS_SETTLE_SECONDS: '1',
  };
  const data = scratch();
  mkdirSync(data.file('archive'));
  data.file('archive/0000000001.jsonl', 'damaged');
  // A run under a key that the service will not have.
  const archive = new Archive(data.folder, storing());
  const { engine, send: score } = startEngine();
  score([tool('search', { args: 'x' })]);
  archive.addRun(packLiveRun([...engine.runs.all.values()][0]));
  archive.close();
  const config = (content) => data.file('config.yaml', content);
  const rule = 'rules: [{ name: known-tools, step: new_tool, at_most: 0, action: mark }]';
  const service = await serve(
    ['--config', config(rule), '--model', model, '--data-dir', data.folder, '--export', `http://${env.SCORED_HTTP}`],
    settings,
  );
  config('rules: 1');
  service.child.kill('SIGHUP');
  const front = await shippedCollector(['hop', 'sampling', 'span-metrics'], {
    ...env,
    AGENT_FSM_URL: service.url,
    BACKEND_URL: destination.url,
  });
  const closed = await sink();
  closed.answer = () => ({ status: 503 });
  // Its scrapes bear no token, and must still show that it lags.
  const scoped = { AGENT_FSM_TOKENS: '[{ token: t, services: [shop] }]' };
  const worker = await serve(['--brokers', broker.address, '--export', closed.url], scoped);
  const { query, firing } = await prometheus([new URL(service.url).host, new URL(worker.url).host, env.METRICS_LISTEN]);
  await postSpans(front.url, corpus(1)[0].request);
  await until(async () => (await query('agent_fsm_runs_total')).length > 0);

  await worker.post(request([tool('a')]));
  await service.post(releaseRuns('1', 30, { service: 'refunds' }));
  await service.post(releaseRuns('2', 30, { service: 'refunds', skipping: 0.5 }));
  const expected = rules.map(({ alert }) => alert).filter((name) => name !== 'AgentFsmScoringDown');
  let runs = 0;
  await until(async () => {
    const novel = () => [tool('new_tool', { trace: ++runs, at: 0 }), ...stuckRun(runs)];
    await postSpans(front.url, request(Array.from({ length: 10 }, novel).flat()));
    await sleep(500);
    const now = await firing();
    return expected.every((name) => now.has(name)) && !now.has('AgentFsmScoringDown');
  });

  const { panels } = JSON.parse(readFileSync('charts/agent-fsm/files/dashboard.json', 'utf8'));
  for (const { expr } of panels.flatMap(({ targets }) => targets))
    expect(await query(expr.replaceAll('$service', '.*').replaceAll('$__rate_interval', '5m')), expr).not.toEqual([]);

  await Promise.all([service.stop('SIGKILL'), worker.stop('SIGKILL')]);
  await until(async () => (await firing()).has('AgentFsmScoringDown'));
});
