import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { summaryToStore } from '../src/archive/stored-summary.js';
import { loadConfig } from '../src/config/load.js';
import { parseConfig } from '../src/config/parse.js';
import { suggestedRules } from '../src/insights/rules/suggested.js';
import { tryRules } from '../src/insights/rules/trial.js';
import { unknownToModel } from '../src/insights/rules/unknown-names.js';
import { replayRun } from '../src/insights/runs/replay.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { startRules } from '../src/service/telemetry/findings.js';
import { createMetrics } from '../src/service/telemetry/metrics.js';
import { watchEngine } from '../src/service/telemetry/observer.js';
import { collectRuns } from '../src/training/collect.js';
import { listProblems } from './support/database.js';
import { learnFrom, startEngine } from './support/engine.js';
import { cli, scratch, serve, sink, until } from './support/processes.js';
import { call, SHAPES, says, spansOf, user } from './support/scripts.js';
import { hex, lines, request, stuckRun, tool, toolRun, verdictsIn } from './support/spans.js';

const VERIFY = { name: 'verify', step: 'tool:issue_refund', requires: 'tool:verify_identity' };
const ONCE = { name: 'once', step: 'tool:issue_refund', at_most: 1, action: 'mark' };
const TYPO = { ...VERIFY, name: 'typo', step: 'tool:isue_refund' };
const GOOD = ['verify_identity', 'issue_refund'];

const runsOf = (count, names, service = 'shop') =>
  Array.from({ length: count }, (_, i) =>
    request(toolRun(`${service}${names}${i}`, names), { 'service.name': service }),
  );
const past = [
  ...runsOf(4, GOOD),
  request(toolRun('skips', ['issue_refund'])),
  request(toolRun('both', ['issue_refund', 'issue_refund'])),
  ...runsOf(2, ['search'], 'docs'),
];
const packed = (config) =>
  collectRuns(
    past.map((each) => new JsonBatch(structuredClone(each))),
    config,
  );
const models = await learnFrom(runsOf(40, GOOD));
/** Too few runs for any precedence or learned alarm. */
const untaught = await learnFrom(runsOf(3, GOOD));
const suggested = (from) => loadConfig(scratch().file('rules.yaml', suggestedRules(from)), {});

test('suggested rules are a config that flags the runs which skip the step', () => {
  const { file } = scratch();
  const { stdout } = cli(['rules', 'suggest', '--model', file('model.json', JSON.stringify(models.file))]);
  expect(stdout).toContain('# kept in 40 of the 40 runs');
  const tried = cli(['rules', 'test', file('past.jsonl', lines(past)), '--config', file('rules.yaml', stdout)]);
  expect(tried.stdout).toContain('issue_refund-needs-verify_identity would have flagged 2 of 8 runs.');
  expect(tried.stdout).toMatch(new RegExp(`${hex('skips', 32)}: .*needs a successful verify_identity`));
  expect([tried.status, tried.stderr]).toEqual([2, '']);
});

test('a trial fails only for a rule that alarms', () => {
  const { file } = scratch();
  const tried = cli([
    'rules',
    'test',
    '--json',
    file('past.jsonl', lines(past)),
    '--config',
    file('c', JSON.stringify({ rules: [ONCE] })),
  ]);
  expect([tried.status, JSON.parse(tried.stdout)]).toMatchObject([0, { flagged: 1, alarming: 0 }]);
});

test('an id that was nearly always looked up before a write is suggested as the same', async () => {
  const run = (trace) =>
    request(
      [
        ['get_order', { id: `W${1000 + trace}` }],
        ['get_user', { user_id: `U${1000 + trace}` }],
        ['issue_refund', { order_id: `W${1000 + trace}`, user_id: `U${trace % 5 ? 1000 + trace : 7}` }],
      ].map(([name, args], at) => tool(name, { trace, at: 100 * at, args, result: 'ok' })),
    );
  const learned = await learnFrom(Array.from({ length: 40 }, (_, trace) => run(trace)));
  expect(suggested(learned).rules.filter(({ requires }) => requires.same)).toMatchObject([
    { step: 'tool:issue_refund', requires: { step: 'tool:get_order', same: { order_id: 'id' } } },
  ]);
});

test('with several models, suggestions go under agents, and odd names stay text', async () => {
  const odd = ['a\\\rlisten: x #', 'b\u001b[2J\u202e\u00a0c', 'e\u0301 😀', '检查', 'x y', 'x-y'];
  const service = 'odd: "\u0085name';
  const learned = await learnFrom([...runsOf(40, GOOD), ...runsOf(40, [...odd, 'any*', 'issue_refund'], service)]);
  expect(suggestedRules(learned)).toMatch(/^[ -~\n\p{L}]+$/u);
  const { rules, agents } = suggested(learned);
  expect(rules).toEqual([]);
  expect(
    Object.fromEntries(agents.map((each) => [each.service, each.rules.map(({ requires }) => requires.step)])),
  ).toEqual({
    shop: [VERIFY.requires],
    [service]: odd.map((name) => `tool:${name}`),
  });
});

test('a model without precedences suggests a config without rules', () => {
  expect(suggested(untaught).rules).toEqual([]);
});

test('a trial counts each rule and the declared machine among the runs that they apply to', async () => {
  const declared = scratch().file('machine.yaml', 'states: { only: { symbols: "tool:verify_identity" } }');
  const config = parseConfig({
    rules: [VERIFY, TYPO, { name: 'spend', max_cost: 1 }],
    agents: [
      { service: 'shop', rules: [ONCE], mute_until: '2999-01-01T00:00:00Z' },
      { service: 'docs', declared },
      { service: 'absent', rules: [{ ...ONCE, name: 'unused' }] },
    ],
  });
  const { rules, runs, checks, warnings } = await tryRules(packed(config), config);
  expect(runs).toBe(8);
  expect(rules.map(({ rule, flagged, runs }) => `${rule} ${flagged}/${runs}`)).toEqual([
    ...['verify 2/8', 'typo 0/8', 'spend 0/8'],
    ...['once 1/6', 'declared 2/2', 'unused 0/0'],
  ]);
  expect(rules[3].examples).toMatchObject([{ run: hex('both', 32), reason: expect.stringContaining('allowed once') }]);
  expect(warnings).toEqual([
    expect.stringMatching(/"typo" names "tool:isue_refund".* nearest are "tool:issue_refund"/),
  ]);
  expect(checks.filter(({ service, rule }) => service === 'shop' && /once|spend/.test(rule))).toEqual([
    { service: 'shop', finding: 'rule', rule: 'once', judged: 6, unjudged: {} },
    { service: 'shop', finding: 'rule', rule: 'spend', judged: 0, unjudged: { no_model_calls: 6 } },
  ]);
});

test('the commands say what they lack', () => {
  expect(cli(['rules', 'suggest'])).toMatchObject({ status: 1, stderr: expect.stringContaining('--model') });
  expect(cli(['rules', 'test'])).toMatchObject({ status: 1, stderr: expect.stringContaining('nothing to test') });
});

test('only a name that fits nothing in the model of its service gets a warning', () => {
  const warnings = (settings) => unknownToModel(parseConfig(settings), models);
  expect(warnings({ rules: [{ name: 'a', step: 'issue_refund', requires: 'tool:verify_*' }] })).toEqual([]);
  expect(warnings({ agents: [{ service: 'other', rules: [TYPO] }] })).toEqual([]);
  expect(warnings({ agents: [{ service: 'shop', rules: [TYPO, { ...ONCE, not_after: 'fetch' }] }] })).toHaveLength(2);
  const { file } = scratch();
  const files = [
    '--model',
    file('m', JSON.stringify(models.file)),
    '--config',
    file('c', JSON.stringify({ rules: [TYPO] })),
  ];
  expect(cli(['score', ...files], { input: lines(past) }).stderr).toContain('the nearest are "tool:issue_refund"');
});

test('two rules on one tool are two problems', async () => {
  const config = parseConfig({ rules: [VERIFY, ONCE] });
  const runs = [];
  for await (const run of packed(config)) runs.push(summaryToStore(replayRun(run, undefined, config)));
  expect(listProblems(runs).problems.filter(({ rule }) => rule)).toMatchObject([
    { finding: 'rule', rule: 'verify', tool: 'issue_refund', runs: 2 },
    { finding: 'rule', rule: 'once', tool: 'issue_refund', runs: 1 },
  ]);
});

test.each(Object.entries(SHAPES))(
  'a run counts once for each rule, though its marks are lost: %s',
  async (_, shape) => {
    const [settings, metrics] = [{ rules: [VERIFY, ONCE, TYPO] }, createMetrics()];
    const config = parseConfig(settings);
    const observer = watchEngine({ config, metrics, log: { warn() {} } }, () => {});
    const { engine, send } = startEngine({ settings, observer });
    const turn = (id) => [user(`Refund ${id}`), call('issue_refund', { id }, 'done'), says('Refunded.')];
    for (const span of spansOf([1, 2, 3].flatMap(turn), shape)) {
      send([span]);
      for (const run of engine.runs.all.values()) run.marks.length = 0;
    }
    await startRules(metrics, config);
    const { values } = await metrics.rules_broken_total.get();
    expect(Object.fromEntries(values.map(({ labels, value }) => [labels.rule, value]))).toEqual({
      verify: 1,
      once: 1,
      typo: 0,
    });
  },
);

const logged = (service, text) => service.stderr.split('\n').filter((line) => line.includes(text));
async function hangUp(service, text) {
  const before = logged(service, text).length;
  service.child.kill('SIGHUP');
  return JSON.parse(await until(() => logged(service, text)[before], 10_000));
}

test('SIGHUP gives open runs the new settings, and a bad file keeps the old ones', async () => {
  const [{ file }, hook] = [scratch(), await sink()];
  const write = (settings) => file('config.yaml', JSON.stringify({ rebuild: { enabled: false }, ...settings }));
  const model = file('model.json', JSON.stringify(untaught.file));
  const service = await serve(['--config', write({ rules: [TYPO] }), '--model', model], {
    AGENT_FSM_ALARM_TRACE_URL: 'http://env/{trace_id}',
    AGENT_FSM_EXPORT_URL: '-',
  });
  const send = async (spans) => {
    const before = verdictsIn(service.stdout).length;
    await service.post(request(spans));
    await until(() => service.stdout.endsWith('\n') && verdictsIn(service.stdout).length > before);
    return verdictsIn(service.stdout).slice(before);
  };
  const refund = async (trace, at) =>
    (await send([tool('issue_refund', { trace, at, args: { at }, result: 'ok' })]))[0];
  expect(logged(service, 'the nearest are')).toHaveLength(1);
  expect((await refund('open', 1)).alarm).toBe(false);

  const rules = [TYPO, { ...ONCE, action: 'alarm' }];
  const alarm = { webhook_url: hook.url, trace_url: 'http://file/{trace_id}' };
  write({ rules, alarm, findings: { loop: 'off' }, listen: '127.0.0.1:1', hash_key: 'a secret' });
  expect((await hangUp(service, 'settings reloaded')).changed).toEqual([
    'findings',
    'rules',
    'alarm.webhook_url',
    'notify.to',
  ]);
  expect(logged(service, 'need a restart').map((line) => JSON.parse(line).settings)).toEqual([['hash_key']]);
  expect(logged(service, 'the nearest are')).toHaveLength(2);
  expect(await refund('open', 3)).toMatchObject({ rule: 'once', alarm_raised: true });
  const { body } = await until(() => hook.bodies[0]);
  expect(JSON.parse(body)).toMatchObject({ rule: 'once', link: `http://env/${hex('open', 32)}` });
  expect((await send(stuckRun('stuck'))).filter((verdict) => verdict['found.loop'])).toEqual([]);

  write({ rules: [{ name: 'half' }] });
  expect((await hangUp(service, 'not reloaded')).cause).toMatch(/config.yaml:1: .*"half" needs one of/);
  rmSync(file('config.yaml'));
  expect((await hangUp(service, 'not reloaded')).cause).toContain('no such file');
  expect(await service.metric('config_last_reload_successful')).toBe(0);
  await refund('later', 1);
  expect(await refund('later', 3)).toMatchObject({ rule: 'once', alarm_raised: true });

  await refund('muted', 1);
  write({ rules, agents: [{ service: 'shop', mute_until: '2999-01-01T00:00:00Z' }] });
  await hangUp(service, 'settings reloaded');
  expect(await refund('muted', 3)).toMatchObject({ rule: 'once', alarm: false });
  expect(await service.metric('config_last_reload_successful')).toBe(1);
  expect(service.stderr).not.toContain('a secret');
  expect(await service.stop()).toBe(0);
});

test('a service without a config file lives on after SIGHUP, and warns of a name once it has learned a model', async () => {
  const service = await serve([], { AGENT_FSM_RULES: JSON.stringify([TYPO]), AGENT_FSM_REBUILD_MIN_RUNS: '20' });
  await hangUp(service, 'nothing to reload');
  await service.post({ resourceSpans: runsOf(40, GOOD).flatMap(({ resourceSpans }) => resourceSpans) });
  expect(logged(service, 'the nearest are')).toEqual([]);
  await fetch(`${service.url}/v1/rebuild`, { method: 'POST' });
  await service.stop();
  expect(logged(service, 'the nearest are')).toHaveLength(1);
});
