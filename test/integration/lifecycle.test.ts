// The running service as it learns, on synthetic runs.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Archive } from '../../src/archive/archive.js';
import { unpackRun } from '../../src/archive/packed-run.js';
import { openKeyring } from '../../src/config/key-file.js';
import { parseConfig } from '../../src/config/parse.js';
import { AgentFsmSpanProcessor } from '../../src/sdk/index.js';
import { corpus, labelsCsv } from '../support/corpus.js';
import { learning } from '../support/learning.js';
import { cli, until } from '../support/processes.js';
import { chat, request, stuckRun, tool, toolRun } from '../support/spans.js';

const flipped = (runs) => runs.map(({ id, failed }) => ({ id, outcome: failed ? 'success' : 'failure' }));
const failing = (count, seed) =>
  corpus(count, { seed }).map((run) => ({
    request: request(run.spans.map((span) => ({ ...span, status: { code: 2 } }))),
  }));

test('left alone it gives loops, then surprise, then risk once labels come, and loses no span', async () => {
  const it = await learning({ rebuild: { check_seconds: 0.1 } });
  const runs = corpus(400);
  expect((await it.send([{ request: request(stuckRun('early')) }]))[2]).toMatchObject({ alarm: true });
  await it.send(runs.slice(0, 100));
  await until(async () => (await it.probe()).surprise !== undefined);
  await it.send(runs.slice(100));
  expect((await it.probe()).risk).toBeUndefined();
  expect(cli(['labels', it.file('labels.csv', labelsCsv(runs)), '--url', it.service.url]).stderr).toContain(
    'stored 400 labels',
  );
  await until(async () => (await it.probe()).risk !== undefined);
  expect(it.destination.spans).toHaveLength(it.sent);
  expect(await it.service.metric('label_coverage{service="shop"}')).toBeGreaterThan(0.9);
});

test('the gate refuses corrupted labels, an outage, and a candidate that is no better', async () => {
  const it = await learning();
  const runs = corpus(400);
  await it.send(runs);
  await it.label(runs);
  const { result, version } = await it.rebuild();
  expect(result).toBe('promoted');
  const refusal = async () => {
    const decision = await it.rebuild();
    expect([decision.result, decision.version]).toEqual(['refused', version]);
    return decision.agents[0].reason;
  };
  expect(await refusal()).toMatch(/no better/);
  await it.label(flipped(runs));
  expect(await refusal()).toMatch(/protected runs.*AUROC gained: -0/);
  await it.label(runs.map(({ id }, i) => ({ id, outcome: runs.at(i - 1).outcome })));
  expect(await refusal()).toMatch(/protected runs|signal/);
  await it.label(runs);
  await it.send(failing(150, 2));
  expect(await refusal()).toMatch(/looks like an outage/);
  expect(await it.service.metric('outage')).toBe(1);

  await it.send(corpus(100, { seed: 3 }));
  expect((await it.rebuild()).agents[0].runs.outage).toBeGreaterThanOrEqual(150);
  const { decisions } = await it.api('GET /v1/models');
  expect(decisions).toHaveLength(6);
  expect(decisions[3].agents[0].checks).toContainEqual(
    expect.objectContaining({ passed: false, figure: expect.any(Object) }),
  );
});

test('a run keeps its version, and a rollback survives a restart and the next rebuild', async () => {
  const it = await learning();
  const [runs, later] = [corpus(400), corpus(300, { seed: 2, names: ['search', 'edit', 'lint'] })];
  const step = async (at) => (await it.send([{ request: request([tool('search', { trace: 'long', at })]) }]))[0];
  await it.send(runs);
  const first = (await it.rebuild()).version;
  await step(1);
  await it.send(later);
  const second = (await it.rebuild()).version;
  expect([(await step(3)).model, (await it.probe()).model]).toEqual([`shop@${first}`, `shop@${second}`]);
  expect(it.cli('models', 'diff').stdout).toMatch(/shop: new tool lint; .*edit → test fell from \d+% to \d+%/);
  await it.restart('SIGKILL');
  expect(await step(5)).toMatchObject({ step: 3, model: `shop@${first}` });

  expect(it.cli('models', 'rollback').stdout).toMatch(new RegExp(`${first} .* current, pinned`));
  await it.restart();
  expect((await it.rebuild({ force: true })).result).toBe('pinned');
  expect((await it.probe()).model).toBe(`shop@${first}`);

  await it.service.stop();
  expect(it.cli('models', 'pin', 'nope').stderr).toContain('there is no version "nope"');
  it.cli('models', 'pin', second.slice(0, 6));
  it.cli('models', 'unpin');
  await it.restart();
  expect(await it.api('GET /v1/models')).toMatchObject({ current: second, pinned: false });
});

test('new tools give one notice and then a model that fits; meanwhile only surprise is muted', async () => {
  const it = await learning({ rebuild: { check_seconds: 0.1 } });
  await it.send(corpus(300));
  await until(async () => (await it.probe()).model);
  const options = { names: ['browse', 'book', 'pay'], failing: 0.4 };
  const drifted = await it.send(corpus(40, { seed: 2, ...options, failing: 0 }));
  expect(drifted.filter(({ alarm_raised }) => alarm_raised).length).toBeLessThan(6);
  expect(await it.service.metric('drift{service="shop"}')).toBe(1);
  expect((await it.send([{ request: request(stuckRun('stuck')) }])).at(-1)['run.alarm']).toBe(true);

  await it.send(corpus(100, { seed: 3, ...options }));
  await until(async () => (await it.service.metric('drift{service="shop"}')) === 0);
  expect((await it.send(corpus(1, { seed: 4, ...options }))).at(-1)['run.fitness']).toBe(1);
  expect(it.service.stderr.match(/"cause":"new tool browse","msg":"drift/g)).toHaveLength(1);
  expect(await it.service.metric('drift_notices_total{service="shop"}')).toBe(1);
});

test('a first model whose alarm breaks the budget on recent runs is promoted without it', async () => {
  const it = await learning();
  await it.send(
    Array.from({ length: 100 }, (_, i) => ({ request: request(toolRun(i, Array(i < 80 ? 2 : 9).fill('a'))) })),
  );
  expect((await it.rebuild()).agents[0]).toMatchObject({
    result: 'promoted',
    checks: [{ name: 'budget', passed: false }],
  });
  expect((await it.api('GET /v1/models')).agents[0].alarm).toBe('loops');
});

test('a changed LLM is drift', async () => {
  const it = await learning();
  const runs = (count, llm) =>
    Array.from({ length: count }, (_, i) => ({
      request: request([chat({ trace: llm + i, parent: null, attributes: { 'gen_ai.request.model': llm } })]),
    }));
  await it.send(runs(100, 'old'));
  await it.rebuild();
  await it.send(runs(4, 'new'));
  expect((await it.api('GET /v1/models')).agents[0].drift).toBe('new LLM new');
});

test('labels on alarmed runs alone are reported and not used', async () => {
  const it = await learning();
  await it.send([...corpus(100), ...[1, 2, 3, 4, 5].map((i) => ({ request: request(stuckRun(i)) }))]);
  await it.label([1, 2, 3, 4, 5].map((i) => ({ id: stuckRun(i)[0].traceId, outcome: 'failure' })));
  expect((await it.rebuild()).coverage).toEqual([{ service: 'shop', runs: 105, labelled: 5, biased: true }]);
  expect(await it.service.metric('labels_biased{service="shop"}')).toBe(1);
});

test('a time window can be excluded, and a raw archive read even while a file is being written', async () => {
  const it = await learning(({ file }) => {
    const lines = corpus(150).map((run) => JSON.stringify(run.request));
    const sources = [file('raw.jsonl', `${lines.join('\n')}\n{"resourceSp`)];
    return { rebuild: { sources, exclude: [{ from: '2026-01-01T00:00:00Z', to: '2026-01-01T00:00:29.900Z' }] } };
  });
  expect(await it.rebuild()).toMatchObject({ result: 'promoted', coverage: [{ runs: 120 }] });
  expect(it.service.stderr).toContain('raw.jsonl:151');
});

test('kill -9 during a rebuild leaves the last good model and every archived run', async () => {
  const it = await learning({ log_level: 'debug' });
  await it.send(corpus(150));
  const { version } = await it.rebuild();
  await it.send(corpus(500, { seed: 2 }));
  it.rebuild({ force: true }).catch(() => {});
  await until(() => it.service.stderr.match(/rebuild started/g).length === 2);
  await it.restart('SIGKILL');
  const { current } = await it.api('GET /v1/models');
  expect((await it.rebuild()).coverage[0].runs).toBe(650);
  expect(current).toBe(version);
});

test.runIf(process.platform === 'linux')(
  'when nothing can be written, spans go on under the last good model',
  async () => {
    const it = await learning();
    await it.send(corpus(150));
    const { version } = await it.rebuild();
    const limitFiles = (bytes) => execFileSync('prlimit', ['--pid', String(it.service.child.pid), `--fsize=${bytes}:`]);
    limitFiles(0);
    await it.send(corpus(50, { seed: 2 }));
    expect(await it.rebuild({ force: true })).toMatchObject({ result: 'failed', version });
    expect((await it.label([{ id: 'x', outcome: 'success' }])).error).toBe('file too large');
    expect((await it.probe()).model).toBe(`shop@${version}`);
    expect(await it.service.metric('store_errors_total')).toBeGreaterThan(0);
    limitFiles('unlimited');
    expect((await it.rebuild()).coverage[0].runs).toBe(200);
    expect(it.destination.spans).toHaveLength(it.sent);
  },
);

test('a marker in prompts, arguments and results reaches no file, log or metric', async () => {
  const it = await learning();
  const marker = 'zebramarker';
  const spans = (trace) => [
    chat({ trace, user: marker, text: `${marker}\n\`\`\`sh\n${marker} x\n\`\`\`` }),
    ...[2, 4, 6].map((at) => tool('bash', { trace, at, args: { command: marker }, result: marker, error: marker })),
    chat({ trace, at: 9, parent: null, text: marker }),
  ];
  await it.send(Array.from({ length: 100 }, (_, i) => ({ request: request(spans(i)) })));
  expect((await it.rebuild()).result).toBe('promoted');
  await it.service.post(`{"resourceSpans": ${marker}}`);
  const paths = readdirSync(it.dataDir, { recursive: true }).map((name) => join(it.dataDir, name));
  const stored = paths.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, 'utf8'));

  const config = parseConfig({ data_dir: it.dataDir });
  const keyring = openKeyring(config, expect.unreachable);
  const unpacked = [...new Archive(it.dataDir, config).readRuns()].map((run) => unpackRun(run, keyring));
  expect(unpacked).toHaveLength(100);
  const metrics = await (await fetch(`${it.service.url}/metrics`)).text();
  expect([...stored, JSON.stringify(unpacked), metrics, it.service.stderr].join()).not.toContain(marker);
});

test("the span processor follows the service's model", async () => {
  const it = await learning({ api_token: 'secret' });
  const fsm = new AgentFsmSpanProcessor({ follow: { url: it.service.url, token: 'secret', everySeconds: 0.05 } });
  await it.send(corpus(100));
  const { version } = await it.rebuild();
  await until(() => fsm.engine.runs.models?.version === version);
  await fsm.shutdown();
});

test("the paper's monitor keeps to no budget, so it does not hold back a promotion", async () => {
  const it = await learning({ alarm: { rule: 'cycle_rate', cycle_rate: 0.3 } });
  const runs = corpus(300);
  await it.send(runs);
  expect(await it.rebuild()).toMatchObject({ result: 'promoted', agents: [{ reason: 'it is the first model' }] });
  await it.label(runs);
  expect(await it.rebuild()).toMatchObject({ result: 'promoted' });
});
