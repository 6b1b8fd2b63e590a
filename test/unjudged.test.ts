// What findings and rules cannot judge, and what closing a run tells. All runs are synthetic.
import { describe, expect, test } from 'vitest';
import { packLiveRun } from '../src/archive/packed-run.js';
import { summaryIn } from '../src/archive/stored-summary.js';
import { parseConfig } from '../src/config/parse.js';
import { statusIn } from '../src/engine/runs/status.js';
import { Faults } from '../src/files/transcripts/faults.js';
import { fromTranscript } from '../src/files/transcripts/transcript.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { createMetrics } from '../src/service/telemetry/metrics.js';
import { watchEngine } from '../src/service/telemetry/observer.js';
import { DETECTORS } from '../src/signals/detect.js';
import { listProblems } from './support/database.js';
import { learnFrom, startEngine } from './support/engine.js';
import { cli, scratch } from './support/processes.js';
import { call, SHAPES, says, spansOf, times, user } from './support/scripts.js';
import { agent, chat, lines, pairs, request, tool } from './support/spans.js';
import { captureOff } from './support/varied.js';

const ask = user('Renew my loan LN-5150');
const bye = says('Anything else?');
const scan = call('scan_card', { card: 1 }, { holder: 'known' });
const renew = (result = 'ok', loan_id = 'LN-5150') => call('renew_loan', { loan_id }, result);
const list = (result) => call('list_loans', {}, result);
const FIRST = { name: 'first', step: 'tool:renew_loan', requires: 'tool:scan_card' };

const without = (pattern, spans) =>
  spans.map((span) => ({ ...span, attributes: span.attributes.filter(({ key }) => !pattern.test(key)) }));
const cutAt = (length, spans) =>
  JSON.parse(JSON.stringify(spans), (key, value) => (key === 'stringValue' ? value.slice(0, length) : value));
const only = (name, spans) => spans.filter((span) => span.name.startsWith(name) || !span.parentSpanId);

/** The status of a run once it has closed. */
function closed(spans, options) {
  const { engine, sendEach } = startEngine(options);
  sendEach(spans);
  engine.expire(1_900_000);
  return statusIn(engine.runs, 'talk');
}

const longList = JSON.stringify(times(60, (n) => ({ title: `Book ${n}`, loan_id: `LN-${7000 + n}` })));
const invented = spansOf([ask, list(longList), renew('ok', 'LN-7059'), bye]);

test.each([
  ['content is off', captureOff(spansOf([ask, renew(), renew(), bye])), 'repeated_write', 'no_content'],
  ['a result was cut', cutAt(2048, invented), 'ungrounded_argument', 'content_cut'],
  [
    'a result was cut, and the history is whole',
    spansOf([ask, list(longList.slice(0, 2048)), renew('ok', 'LN-7059'), bye]),
    'ungrounded_argument',
    'content_cut',
  ],
  [
    'the first turn is missing',
    spansOf([ask, renew(), bye, ask, renew(), bye]).slice(4),
    'repeated_write',
    'spans_missing',
  ],
  [
    'there are only tool spans',
    only('execute', spansOf([ask, renew('Error: no'), bye])),
    'false_success',
    'no_model_calls',
  ],
  [
    'tools have no spans or names',
    captureOff(only('chat', spansOf([ask, renew(), bye]))),
    'repeated_write',
    'spans_missing',
  ],
  ['there is no finish reason', without(/finish/, spansOf([ask, bye])), 'truncated', 'no_finish_reason'],
  ['there are no tokens', without(/usage/, spansOf([ask, bye])), 'context_growth', 'no_tokens'],
  ['a large input has no past', spansOf([ask, says('Well.', { tokens: 9000 })]), 'context_growth', 'no_model'],
  ['a write has no past', spansOf([ask, renew(), bye]), 'skipped_step', 'no_model'],
  [
    'a reply is in German',
    spansOf([ask, renew('Error: no'), says('Es ist erledigt.')]),
    'false_success',
    'unknown_wording',
  ],
])('where %s, it cannot tell', (_, spans, finding, reason) => {
  expect(closed(spans)).toMatchObject({ findings: [], alarm: false, unjudged: { [finding]: reason } });
});

test.each([
  ['max_cost', { max_cost: 1 }, spansOf([ask, bye]), 'no_price'],
  ['max_tokens', { max_tokens: 1 }, without(/usage/, spansOf([ask, bye])), 'no_tokens'],
  ['requires', FIRST, captureOff(spansOf([ask, scan, renew(), bye])), 'no_content'],
  ['requires', FIRST, spansOf([ask, scan, bye, ask, renew(), bye]).slice(4), 'spans_missing'],
  [
    'at_most',
    { step: 'renew_loan', at_most: 1 },
    spansOf([ask, renew(), bye, ask, renew(), bye]).slice(4),
    'spans_missing',
  ],
  [
    'not_after',
    { step: 'renew_loan', not_after: 'scan_card' },
    spansOf([ask, scan, bye, ask, renew(), bye]).slice(4),
    'spans_missing',
  ],
])('a rule with %s that cannot tell says so', (_, rule, spans, reason) => {
  const status = closed(spans, { settings: { rules: [{ ...rule, name: 'r' }] } });
  expect([status.rules, status.unjudged['rule r']]).toEqual([[], reason]);
});

test.each(Object.entries(SHAPES))('a run with nothing to judge is judged, with %s', (_, shape) => {
  const status = closed(
    spansOf([says('Welcome!', { finish: 'stop' }), ask, scan, says('Due.', { finish: 'stop' })], {
      ...shape,
      oneTrace: false,
    }),
  );
  expect(status.unjudged).toEqual({});
});

test('a finding that is off, and a run that has no room for all its spans, are counted', () => {
  const spans = spansOf([ask, ...times(6, (n) => call('get_loan', { n }, n)), bye]);
  expect(closed(spans, { settings: { findings: { loop: 'off' } } }).unjudged).toEqual({ loop: 'switched_off' });
  expect(closed(spans, { settings: { limits: { run_spans: 10 } } }).unjudged.loop).toBe('too_long');
});

test('a write that few past runs had is judged only if it keeps to what all of those did', async () => {
  const models = await learnFrom(times(5, (id) => request(spansOf([ask, scan, renew(), bye], { id }))));
  const reasonFor = (...script) => closed(spansOf([ask, ...script, bye]), { models }).unjudged.skipped_step;
  expect([reasonFor(scan, renew()), reasonFor(renew())]).toEqual([undefined, 'too_few_runs']);
});

test('a turn that goes on from a response which the provider keeps may have been given its id before', () => {
  const spans = without(/input\.messages/, spansOf([ask, renew('ok', 'LN-7059'), bye]));
  const input = { 'gen_ai.input.messages': JSON.stringify([{ role: 'user', content: 'Yes, that one' }]) };
  spans[0].attributes.push(...pairs(input));
  expect(closed(spans).findings).toEqual(['ungrounded_argument']);
  spans[0].attributes.push(...pairs({ 'llm.invocation_parameters': '{"previous_response_id": "resp_1"}' }));
  expect(closed(spans)).toMatchObject({ findings: [], unjudged: { ungrounded_argument: 'spans_missing' } });
});

test('an id may have been read from a picture', () => {
  const input = [
    {
      role: 'user',
      parts: [
        { type: 'text', content: 'Renew this' },
        { type: 'blob', modality: 'image' },
      ],
    },
  ];
  const calls = [{ name: 'renew_loan', arguments: { loan_id: 'LN-7059' } }];
  const spans = [chat({ input, calls }), agent({ attributes: { 'session.id': 'talk' } })];
  expect(closed(spans)).toMatchObject({ findings: [], unjudged: { ungrounded_argument: 'attachment' } });
});

test('in a transcript, a picture is no empty reply', () => {
  const parts = [{ inlineData: { mimeType: 'image/png', data: 'AAAA' } }];
  const { engine } = startEngine();
  const messages = [
    { role: 'user', content: 'Draw it' },
    { role: 'model', parts },
  ];
  const additions = engine.process(new JsonBatch(fromTranscript({ messages }, 0, new Faults())).spans, 0);
  expect(additions.spans.at(-1)).toMatchObject({ 'run.steps': 1, 'run.alarm': false });
});

test("where tool spans have no content, their results are read from the next model call's input", () => {
  const spans = without(
    /tool\.call\.(?:arguments|result)/,
    spansOf([ask, renew('Error: no'), says('I have renewed it.')]),
  );
  expect(closed(spans).findings).toEqual(['false_success']);
  expect(closed(without(/tool\.call\.result/, spansOf([ask, scan, scan, scan, bye]))).findings).toEqual(['loop']);
});

test('each run counts once for each finding, also one that an earlier release archived', () => {
  const { engine, send } = startEngine();
  for (const id of ['a', 'b', 'c']) send(spansOf([ask, scan, scan, scan, bye], { id }));
  send(captureOff(spansOf([ask, scan, scan, scan, bye], { id: 'off' })));
  const [a, b, c, off] = [...engine.runs.all.values()].map((run) => packLiveRun(run));
  const older = [
    { ...b, summary: { ...b.summary, checks: undefined } },
    { ...c, summary: undefined },
  ];
  const { checks } = listProblems([a, off, ...older].map(summaryIn));
  expect(checks.map(({ finding }) => finding)).toEqual(DETECTORS.map(({ name }) => name));
  expect(checks.filter(({ finding }) => /^(?:loop|truncated)$/.test(finding))).toEqual([
    { service: 'shop', finding: 'loop', judged: 2, unjudged: { no_content: 1, not_recorded: 1 } },
    { service: 'shop', finding: 'truncated', judged: 2, unjudged: { not_recorded: 2 } },
  ]);
});

test('the commands close with what was not judged, and what would mend it', () => {
  const input = lines([request(cutAt(2048, invented)), request(spansOf([ask, bye], { id: 'whole' }))]);
  expect(cli(['problems'], { input }).stdout).toMatch(
    /^No problems were found in 2 runs\. Not everything could be judged\.\n[\s\S]*ungrounded_argument could not judge 1 of 2 runs: .* cut at 2,048 bytes\.\n {3}Set OTEL_ATTRIBUTE_VALUE/,
  );
  const config = scratch().file('rules.yaml', JSON.stringify({ rules: [{ name: 'spend', max_cost: 1 }] }));
  expect(cli(['rules', 'test', '--config', config], { input }).stdout).toMatch(
    /rule spend could not judge 2 of 2 runs: the price of their model is not known\.\n {3}Add it to the "prices" setting\.\n$/,
  );
});

describe('when a run closes', () => {
  function watched(settings) {
    const [metrics, alarms] = [createMetrics(), []];
    const observer = watchEngine({ config: parseConfig({}), metrics, log: { warn() {} } }, (alarm) =>
      alarms.push(alarm),
    );
    const counts = async (name) => {
      await metrics.scrape();
      return (await metrics[name].get()).values.filter(({ value }) => value > 0);
    };
    return { ...startEngine({ settings, observer }), alarms, counts };
  }

  test.each([
    ['in memory', {}],
    ['asleep', { awake_spans: 1 }],
  ])('a rule that late spans broke is told once, with the run %s', async (_, limits) => {
    const { engine, send, alarms, counts } = watched({ rules: [FIRST], limits });
    const spans = captureOff(spansOf([ask, renew(), bye], { oneTrace: true }));
    const written = [...send(spans.slice(-2)), ...send(spans.slice(0, -2))];
    const status = () => statusIn(engine.runs, spans[0].traceId);
    expect([alarms, status().unjudged['rule first']]).toEqual([[], 'still_open']);

    engine.expire(60_000);
    expect(alarms).toMatchObject([
      { rule: 'first', reason: 'rule first: renew_loan needs a successful scan_card first' },
    ]);
    expect(status()).toMatchObject({ alarm: true, rules: ['first'] });
    expect(status().unjudged).not.toHaveProperty('rule first');
    expect(await counts('rules_broken_total')).toMatchObject([{ value: 1 }]);
    // Retries get what their spans left with, and a span that reopens the run tells nothing again.
    expect([...send(spans.slice(-2)), ...send(spans.slice(0, -2))]).toEqual(written);
    send([tool('note', { trace: 'talk-0', at: 250 })], { now: 70_000 });
    engine.expire(200_000);
    expect([alarms.length, await counts('findings_total')]).toMatchObject([1, [{ value: 1 }]]);
  });

  test('a required step that was only late breaks nothing', () => {
    const { engine, send, alarms } = watched({ rules: [FIRST] });
    const spans = spansOf([ask, scan, renew(), bye], { oneTrace: true });
    for (const some of [spans.slice(-2), spans.slice(2, -2), spans.slice(0, 2)]) send(some);
    engine.expire(60_000);
    expect(alarms).toEqual([]);
  });

  test('a reply that came after its top span is known to have ended its turn', () => {
    const { engine, sendEach, alarms } = watched();
    sendEach([tool('a', { at: 1 }), agent(), chat({ at: 5, text: 'First you', finish: 'length' })]);
    engine.expire(60_000);
    expect(alarms).toMatchObject([{ reason: expect.stringContaining('token limit') }]);
  });

  test('a trace that never ended cannot show that a step is absent, and is counted', async () => {
    const { engine, send, alarms, counts } = watched({ rules: [FIRST] });
    send([tool('renew_loan', { args: { n: 1 }, result: 'ok' })]);
    engine.expire(1_900_000);
    expect(alarms).toEqual([]);
    expect((await counts('runs_unjudged_total')).map(({ labels }) => labels)).toEqual(
      expect.arrayContaining([
        { service: 'shop', finding: 'rule', rule: 'first', reason: 'spans_missing' },
        { service: 'shop', finding: 'truncated', reason: 'no_model_calls' },
      ]),
    );
  });
});
