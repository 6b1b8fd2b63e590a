import { expect, test } from 'vitest';
import { setting, stateOf } from '../src/archive/state.js';
import { isMutedIn, problemKey, TRIAGE } from '../src/archive/triage.js';
import { FINDING_NAMES } from '../src/config/agent-settings.js';
import { occurrencesIn } from '../src/insights/problems/run-problems.js';
import { viewOf } from '../src/insights/runs/views.js';
import { seeded } from '../src/ml/random.js';
import { AFTERMATH, FAILURES } from '../src/risk/causes.js';
import { DETECTORS, HARMS } from '../src/signals/detect.js';
import { corpus } from './support/corpus.js';
import { databaseOf, listProblems, summariesIn } from './support/database.js';
import { learnFrom, startEngine } from './support/engine.js';
import { captured } from './support/matrix.mjs';
import { ASK, DOWN, later, lookups, outage, SORRY } from './support/outage.js';
import { cli } from './support/processes.js';
import { call, modelError, SHAPES, says, spansOf, times, user } from './support/scripts.js';
import { agent, chat, lines, request, spansIn, tool, toolRun } from './support/spans.js';
import { faultyRun, VARIED_SETTINGS, variedRun } from './support/varied.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];
function follow(spans, options) {
  const { engine, sendEach } = startEngine(options);
  const verdicts = sendEach(spans);
  const list = summariesIn(engine);
  return { verdicts, list, ...listProblems(list) };
}

const named = ({ finding, tool }) => (tool ? `${finding} ${tool}` : finding);
const outline = (problems) =>
  problems.map((each) => [named(each), ...(each.related ?? []).map(named)].join(' > ')).sort();
const muting = (problem) => {
  const triage = stateOf([setting(TRIAGE, problemKey({ service: 'shop', ...problem }), { mutedUntil: Infinity })]);
  const mutes = () => (told) => isMutedIn(triage, { service: 'shop', ...told, finding: told.name }, 0);
  return { mutes };
};

const OUTAGE = 'ended_on_error get_order';
const refund = call('issue_refund', { id: 7 }, DOWN);

test.each([
  [
    'an outage, retries and giving up',
    [ASK, ...lookups(3), says(SORRY)],
    [`${OUTAGE} > gave_up > loop get_order > tool_failing get_order`],
  ],
  ['an outage and an empty reply', [ASK, ...lookups(1), says('')], [`${OUTAGE} > empty_reply`]],
  ['an outage and no reply', [ASK, ...lookups(1)], [`${OUTAGE} > unfinished`]],
  [
    'an outage in three turns',
    times(3, () => [ASK, ...lookups(1), says('The system is down.')]),
    [`${OUTAGE} > tool_failing get_order > user_repeats`],
  ],
  [
    'an outage of the model',
    [ASK, ...times(3, () => modelError('503 Service Unavailable'))],
    ['ended_on_error > model_failing'],
  ],
  [
    'a loop of another tool first',
    [ASK, ...lookups(3, 'hours', 'search'), ...lookups(1), says(SORRY)],
    [`${OUTAGE} > gave_up`, 'loop search'],
  ],
  [
    'a loop of the same tool while it worked',
    [ASK, ...lookups(3, 'pending'), ...lookups(1), says(SORRY)],
    [`${OUTAGE} > gave_up`, 'loop get_order'],
  ],
  [
    'an empty reply once the tool is back',
    [ASK, ...lookups(1), says('It is down.'), user('And now?'), ...lookups(1, 'shipped'), says('')],
    ['empty_reply', OUTAGE],
  ],
  [
    'retries that worked',
    [ASK, ...lookups(3), ...lookups(1, 'shipped'), says('It has shipped.')],
    ['tool_failing get_order > loop get_order'],
  ],
  [
    'rejected arguments',
    [ASK, ...lookups(3, 'Error: invalid arguments: id must be a string'), says(SORRY)],
    ['invalid_arguments get_order > gave_up > loop get_order > tool_failing get_order'],
  ],
  [
    'an error that the framework hides, and retries',
    [ASK, ...lookups(3, 'An error occurred while running the tool.'), says(SORRY)],
    [`${OUTAGE} > gave_up > loop get_order > tool_failing get_order`],
  ],
  [
    'an error of no class, and retries',
    [ASK, ...lookups(3, 'Error: something went wrong'), says(SORRY)],
    ['tool_failing get_order > gave_up > loop get_order'],
  ],
  ['giving up alone', [ASK, says(SORRY)], ['gave_up']],
  [
    'harm in an outage',
    [ASK, refund, says('I have refunded your order.')],
    ['ended_on_error issue_refund', 'false_success issue_refund'],
  ],
])('one cause is one problem: %s', (_, script, expected) => {
  for (const shape of ['a trace for each turn', 'OpenInference, with the conversation id last'])
    expect(outline(follow(spansOf(script, SHAPES[shape])).problems), shape).toEqual(expected);
});

test('only findings can be folded, and no harm is among them', () => {
  const names = DETECTORS.flatMap(({ name }) => (HARMS.includes(name) ? [] : name));
  expect(names).toEqual(expect.arrayContaining([...FAILURES, ...AFTERMATH]));
});

test('a mute of an outage covers what lies beneath it, and no rule, harm or other problem', () => {
  const alarms = (script, tool = 'get_order', settings = {}) => {
    const { verdicts, problems } = follow(spansOf(script), {
      settings,
      observer: muting({ finding: 'ended_on_error', tool }),
    });
    return [verdicts.at(-1)['run.alarm'], ...problems.filter(({ raised }) => raised).map(named)];
  };
  expect(alarms([ASK, ...lookups(4), says('')])).toEqual([false]);
  expect(alarms([ASK, ...lookups(3), ...lookups(3, 'hours', 'search'), says(SORRY)])).toEqual([true, 'loop search']);
  expect(alarms([ASK, ...lookups(3, 'Error: no such order'), says(SORRY)])).toEqual([true, 'tool_failing get_order']);
  expect(alarms([ASK, refund, says('I have refunded your order.')], 'issue_refund')).toEqual([
    true,
    'false_success issue_refund',
  ]);
  const rules = [{ name: 'verify', step: 'tool:get_order', requires: 'tool:verify' }];
  expect(alarms([ASK, ...lookups(3), says(SORRY)], 'get_order', { rules })).toEqual([true, 'rule get_order']);
});

test("a problem's count is the length of its list, and a finding by name has all its runs", () => {
  const recovered = spansOf([ASK, ...lookups(3), ...lookups(1, 'shipped'), says('It has shipped.')], { id: 'fine' });
  const failing = spansOf([ASK, modelError('503 Service Unavailable')], { id: 'model' });
  const { list, problems } = follow([
    ...outage('a', 1),
    ...outage('b', 3),
    ...outage('c', 3),
    ...recovered,
    ...failing,
  ]);
  const total = (search) => databaseOf(list).search(search).total;
  expect(
    problems.map((each) => [named(each), each.runs, each.folded, total({ ...each, match: 'problem' })]).sort(),
  ).toEqual([
    [OUTAGE, 3, undefined, 3],
    ['ended_on_error', 1, undefined, 1],
    ['tool_failing get_order', 1, 2, 1],
  ]);
  const [byName] = listProblems(list, { finding: 'tool_failing' }).problems;
  expect([byName.runs, total({ finding: 'tool_failing' }), total({ ...byName, match: 'fingerprint' })]).toEqual([
    3, 3, 3,
  ]);
});

test('the command names the error of the latest runs, and since when it has gone on', () => {
  const timedOut = times(9, (n) => spansOf([ASK, ...lookups(1, 'Error: timed out'), says(SORRY)], { id: `t${n}` }));
  const today = times(6, (n) => later(outage(`o${n}`, 1 + 2 * (n % 2)), 7 * DAY + 14 * HOUR + 120_000 * (n + 1)));
  const input = lines([request([...timedOut, ...outage('old', 1), ...today])]);
  const { stdout } = cli(['problems'], { input });
  expect(stdout).toContain('1 problem in 16 of 16 runs');
  expect(stdout).toContain('get_order: unavailable (503) in 6 runs since 2026-01-08 14:02 UTC\n');
  expect(stdout).toContain('It led to gave_up in 16 runs, loop (get_order) in 3 runs');
  expect(JSON.parse(cli(['problems', '--json', '--finding', 'tool_failing'], { input }).stdout).problems).toMatchObject(
    [{ finding: 'tool_failing', runs: 3, folded: 3, errorClass: 'unavailable', errorStatus: 503 }],
  );
  expect(cli(['problems', '--finding', 'lop'], { input })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('loop'),
  });
});

test('every alarm is put down to a problem', async () => {
  const past = corpus(200);
  const requests = past.map((run) => run.request);
  const [unlabelled, labelled] = [await learnFrom(requests), await learnFrom(requests, {}, past)];
  const marking = Object.fromEntries(FINDING_NAMES.map((name) => [name, 'mark']));
  const spans = [
    ...corpus(40, { seed: 2 }).flatMap((run) => run.spans),
    ...times(25, variedRun),
    ...faultyRun(),
    ...outage('o', 4),
  ];
  const [random, seen] = [seeded(1), new Set()];
  for (const models of [undefined, unlabelled, labelled])
    for (const settings of [VARIED_SETTINGS, { findings: marking }, { alarm: { rule: 'cycle_rate' } }]) {
      const observer = { mutes: () => (random() < 0.1 ? () => random() < 0.5 : undefined) };
      const { list, problems, checks, verdicts } = follow(spans, { models, settings, observer });
      const alarmed = list.filter(({ alarm }) => alarm);
      expect(list.filter((run) => occurrencesIn(run).some(({ raised, folded }) => raised && !folded))).toEqual(alarmed);
      expect(problems.reduce((sum, { raised }) => sum + raised, 0)).toBeGreaterThanOrEqual(alarmed.length);
      for (const { finding, tool } of problems) if (finding === 'unusual') seen.add(tool);
      expect(JSON.stringify([checks, verdicts.map((each) => [Object.keys(each), each['run.findings']])])).not.toContain(
        'unusual',
      );
    }
  expect([...seen]).toContain('errors of edit');
  expect([...seen]).not.toContain(undefined);
});

const wandering = (trace) =>
  toolRun(
    trace,
    times(12, () => 'edit'),
  );

test('an alarm from a score alone is unusual, through a restart, and a mute stops it', () => {
  const settings = { alarm: { rule: 'cycle_rate' } };
  const changes = [];
  const { problems } = follow([...wandering('a'), ...wandering('b')], {
    settings,
    observer: { changed: (change) => changes.push(change) },
  });
  const unusual = { finding: 'unusual', tool: 'stay of edit' };
  expect(problems).toMatchObject([
    { ...unusual, runs: 2, raised: 2, title: expect.any(String), advice: expect.any(String) },
  ]);
  const { engine } = startEngine({ settings });
  engine.runs.restore(changes, () => undefined);
  expect(listProblems(summariesIn(engine)).problems).toEqual(problems);
  expect(follow(wandering('a'), { settings, observer: muting(unusual) }).problems).toMatchObject([
    { ...unusual, runs: 1, alarmed: 0 },
  ]);
});

test('an alarm that an earlier release stored without a finding is unusual', () => {
  const { list } = follow(wandering('a'), { settings: { alarm: { rule: 'cycle_rate' } } });
  list[0].unusual = undefined;
  expect(listProblems(list).problems).toMatchObject([
    { finding: 'unusual', tool: undefined, raised: 1, reason: 'edit came 5 times in a row', secondsLost: undefined },
  ]);
});

test.each([
  ['agent_tool_false_success', 'false_success'],
  ['handoff_skipped_step', 'rule'],
])('%s names the agent at fault, which is no part of the fingerprint', (scenario, finding) => {
  const rules =
    finding === 'rule' ? [{ name: 'verify', step: 'tool:issue_refund', requires: 'tool:verify_identity' }] : [];
  const { problems, list } = follow(spansIn(captured('openai-agents')[scenario]), { settings: { rules } });
  expect(problems.find((each) => each.finding === finding)).toMatchObject({
    agent: undefined,
    agentAtFault: 'billing',
  });
  expect(viewOf(list[0], {})).toMatchObject({
    agentAtFault: 'billing',
    secondsLost: expect.any(Number),
  });
});

test('agents that work side by side are told apart by their spans, and never by a guess', () => {
  const sub = (name, at, ms) => agent({ id: name, parent: 'root', at, ms, attributes: { 'gen_ai.agent.name': name } });
  const atFault = (parent) =>
    follow([
      ...[10, 20, 30].map((at) => tool('search', { at, parent, args: 'x', result: 'no' })),
      sub('short', 5, 50),
      sub('long', 1, 90),
      agent(),
    ]).problems[0].agentAtFault;
  expect([atFault('long'), atFault('a span that is not kept')]).toEqual(['long', undefined]);
});

test("time lost has the failed calls and the waits between them, and not the user's time", () => {
  const attributes = { 'gen_ai.conversation.id': 'talk' };
  const timeout = (at) => tool('get_order', { at, ms: 30_000, args: 'x', error: 'timed out', attributes });
  for (const trace of ['t', 'next']) {
    const { problems } = follow([
      tool('search', { at: 1, ms: 900, args: 'x', result: 'ok', attributes }),
      ...[timeout(1000), timeout(33_000), chat({ at: 63_000, ms: 1000, text: 'It is down.', attributes })],
      ...(trace === 't' ? [] : [agent({ ms: 64_000, attributes })]),
      chat({ trace, at: 600_000, ms: 2000, user: 'Thanks anyway', text: 'Goodbye.', attributes }),
      agent({ trace, at: trace === 't' ? 0 : 600_000, ms: 602_000, attributes }),
    ]);
    expect(problems).toMatchObject([{ finding: 'ended_on_error', errorClass: 'timeout', secondsLost: 65 }]);
  }
});

test('a transcript has no times, and so no time lost', () => {
  const messages = [
    { role: 'user', content: 'Cancel my order' },
    { role: 'assistant', content: SORRY },
  ];
  const [problem] = JSON.parse(cli(['problems', '--json'], { input: JSON.stringify({ messages }) }).stdout).problems;
  expect(problem).toMatchObject({ finding: 'gave_up' });
  expect(problem).not.toHaveProperty('secondsLost');
});
