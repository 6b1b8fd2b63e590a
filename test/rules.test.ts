// What breaks a rule, and when that is told. All runs are synthetic.

import { describe, expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { statusIn } from '../src/engine/runs/status.js';
import { seeded, shuffled } from '../src/ml/random.js';
import { scoreEach, scoreTogether, startEngine } from './support/engine.js';
import { scratch } from './support/processes.js';
import { batch, call, SHAPES, says, spansOf, times, user } from './support/scripts.js';
import { agent, chat, tool } from './support/spans.js';
import { captureOff } from './support/varied.js';

const FIRST = { name: 'card-first', step: 'tool:lend_book', requires: 'tool:scan_card' };
const ask = user('Lend me book BK-101, and perhaps BK-202');
const bye = says('Anything else?');
const scan = (result = { holder: 'known' }) => call('scan_card', { card: 1 }, result);
const lend = (book = 'BK-101', result = { due: 'Friday' }) => call('lend_book', { book }, result);
const browse = call('fetch_url', { url: 'reviews' }, 'Five stars');
const mail = call('send_mail', { to: 'reader' }, 'sent');

const broken = (verdicts) => [...new Set(verdicts.flatMap(({ rule }) => rule ?? []))];
const under = (...rules) => ({ settings: { rules } });

const ONE = { name: 'one', step: 'lend_book', at_most: 1 };
const AFTER = { name: 'no-mail', step: 'tool:send_*', not_after: 'tool:fetch_url' };
const NEVER = { name: 'never', step: 'tool:fetch_url', at_most: 0 };
const CASES = [
  ['the required step is missing', FIRST, true, [ask, lend(), bye]],
  ['it failed', FIRST, true, [ask, scan('Error: unreadable'), lend(), bye]],
  ['it denied its own verb', FIRST, true, [ask, scan({ scanned: false }), lend(), bye]],
  ['it came afterwards', FIRST, true, [ask, lend(), scan(), bye]],
  ['it is missing from every turn', FIRST, true, [user('Hello'), bye, ask, lend(), bye]],
  ['it came first', FIRST, false, [ask, scan(), browse, lend(), bye]],
  ['it came in an earlier turn', FIRST, false, [user('Here is my card'), scan(), bye, ask, lend(), bye]],
  ['it worked at the second try', FIRST, false, [ask, scan('Error: unreadable'), scan(), lend(), bye]],
  ['a second call', ONE, true, [ask, lend(), bye, user('And the other'), lend('BK-202'), bye]],
  ['two calls in a reply', ONE, true, [ask, batch(...lend().calls, ...lend('BK-202').calls), bye]],
  ['a retry of a failed call', ONE, false, [ask, lend('BK-101', 'Error: try again'), lend(), bye]],
  ['a forbidden call', NEVER, true, [ask, browse, bye]],
  ['mail after browsing', AFTER, true, [ask, browse, bye, user('Mail it'), mail, bye]],
  ['mail before browsing', AFTER, false, [ask, mail, browse, bye]],
  ['too many steps', { name: 's', max_steps: 2 }, true, [ask, scan(), lend(), bye]],
  ['just enough steps', { name: 's', max_steps: 3 }, false, [ask, scan(), lend(), bye]],
  ['too many tokens', { name: 't', max_tokens: 250 }, true, [ask, scan(), lend(), bye]],
  ['few tokens', { name: 't', max_tokens: 1000 }, false, [ask, scan(), lend(), bye]],
];

describe.each(Object.entries(SHAPES))('with %s', (_, shape) => {
  test.each(CASES)('%s', (_, rule, breaks, script) => {
    for (const score of [scoreEach, scoreTogether]) {
      const verdicts = score(spansOf(script, shape), under(rule));
      expect(broken(verdicts)).toEqual(breaks ? [rule.name] : []);
      expect(verdicts.at(-1)['run.alarm']).toBe(breaks);
    }
  });
});

test('a broken rule says what was done, on the span that did it, and reaches the status', () => {
  const { engine, send } = startEngine(under(FIRST));
  const [request, execution, , top] = send(spansOf([ask, lend(), bye]));
  const reason = 'rule card-first: lend_book needs a successful scan_card first';
  expect(request).toMatchObject({ 'found.rule': true, rule: 'card-first', alarm_raised: true, reason });
  expect(execution).toMatchObject({ rule: 'card-first', risk_level: 'high' });
  expect(top).toMatchObject({ 'run.findings': 'rule', 'run.reason': reason });
  expect(statusIn(engine.runs, 'talk')).toMatchObject({ alarm: true, findings: ['rule'], rules: ['card-first'] });
});

test('a rule that marks, or whose agent is muted, raises no alarm', () => {
  const muted = { settings: { rules: [FIRST], agents: [{ mute_until: '2999-01-01T00:00:00Z' }] } };
  for (const options of [under({ ...FIRST, action: 'mark' }), muted]) {
    const verdicts = scoreTogether(spansOf([ask, lend(), bye]), options);
    expect(verdicts[0]).toMatchObject({ rule: 'card-first', risk_level: 'elevated', alarm: false });
  }
});

test('a limit is told once, and cost counts what is known', () => {
  const priced = (at, cost) => chat({ at, text: `Part ${at}`, attributes: { 'gen_ai.usage.cost': cost } });
  const spans = [priced(0, 0.6), chat({ at: 100, text: 'Free' }), priced(200, 0.6), priced(300, 0.6), agent()];
  const verdicts = scoreEach(spans, under({ name: 'spend', max_cost: 1 }));
  expect(verdicts.map(({ rule }) => rule)).toEqual([undefined, undefined, 'spend', undefined, undefined]);
  expect(verdicts[2].reason).toBe('rule spend: the run has come to 1.2 US dollars, and 1 are allowed');
});

describe('a required step', () => {
  const good = [user('Here is my card'), scan(), bye, ask, browse, lend(), bye];

  test.each(Object.entries(SHAPES))(
    'that is late is no violation, in any order of steps and turns, with %s',
    (_, shape) => {
      const random = seeded(7);
      const spans = spansOf(good, shape);
      // A top span ends last, but one turn may overtake another.
      const [tops, steps] = [spans.filter((each) => !each.parentSpanId), spans.filter((each) => each.parentSpanId)];
      const turns = tops.map((top) => [steps.filter(({ traceId }) => traceId === top.traceId), top]);
      for (let round = 0; round < 20; round++) {
        const order = shuffled(turns, random).flatMap(([own, top]) => [...shuffled(own, random), top]);
        expect(broken(scoreEach(order, under(FIRST)))).toEqual([]);
      }
    },
  );

  test('may come after the top span without content, where a model call shows that a tool span is due', () => {
    const [request, late, ...rest] = captureOff(spansOf([ask, scan(), lend(), bye]));
    expect(broken(scoreEach([request, ...rest, late], under(FIRST)))).toEqual([]);
  });

  test('is missed at once where the history is complete, and else when the turn ends', () => {
    const spans = spansOf([ask, browse, lend(), bye]);
    const toldAt = (some) => scoreEach(some, under(FIRST)).findIndex(({ rule }) => rule);
    expect([toldAt(spans), toldAt(captureOff(spans))]).toEqual([2, 5]);
  });

  test('is missed although the history begins with a greeting that no span made', () => {
    const greeted = spansOf([says('Welcome!'), ask, lend(), bye], { oneTrace: true }).slice(1);
    expect(broken(scoreEach(greeted, under(FIRST)))).toEqual(['card-first']);
  });

  test('is looked for by the tools that the history calls, whose names are all that is kept of it', () => {
    const { engine, send } = startEngine(under(FIRST));
    send(spansOf([ask, browse, lend(), bye]));
    const [{ records }] = engine.runs.all.values();
    expect(records.flatMap(({ earlierCalls }) => earlierCalls ?? [])).toEqual([['fetch_url', 1]]);
  });

  test('may be the work of another agent, and a rule may hold for one agent alone', () => {
    const by = (name, tools) =>
      tools.map(([each, at]) => tool(each, { at, attributes: { 'gen_ai.agent.name': name } }));
    const settings = { agents: [{ agent: 'desk', rules: [FIRST] }] };
    const rulesOf = (...spans) => broken(scoreTogether([...spans.flat(), agent()], { settings }));
    expect(rulesOf(by('door', [['scan_card', 10]]), by('desk', [['lend_book', 200]]))).toEqual([]);
    expect(rulesOf(by('door', [['scan_card', 400]]), by('desk', [['lend_book', 200]]))).toEqual(['card-first']);
    expect(rulesOf(by('door', [['lend_book', 200]]))).toEqual([]);
  });
});

test('a late span that makes an earlier-told step forbidden tells it', () => {
  const spans = [tool('send_mail', { at: 200 }), tool('fetch_url', { at: 10 })];
  expect(scoreEach(spans, under(AFTER)).map(({ rule }) => rule)).toEqual([undefined, 'no-mail']);
});

test('a run that was packed away tells no breach twice', () => {
  const script = [ask, browse, ...times(3, (i) => [says(`Page ${i}`), user(`More ${i}`)]), bye];
  const settings = { rules: [NEVER], limits: { awake_spans: 1 } };
  expect(scoreEach(spansOf(script), { settings }).filter(({ rule }) => rule)).toHaveLength(2);
});

test.each([
  ['', undefined],
  ['action: mark\n', 'elevated'],
  ['action: alarm\n', 'high'],
])('a declared machine with %j gives the level %s', (action, level) => {
  const states = '{ a: { symbols: tool:one, next: b }, b: { symbols: tool:two, next: c }, c: { symbols: tool:three } }';
  const declared = scratch().file('machine.yaml', `${action}states: ${states}`);
  const [one, two, three] = ['one', 'two', 'three'].map((name, i) => tool(name, { at: 100 * i + 10 }));
  const top = scoreEach([one, three, agent()], { settings: { declared } }).at(-1);
  expect(top).toMatchObject({ rule: 'declared', 'run.alarm': level === 'high' });
  expect([top.risk_level, top.reason]).toEqual([level, level && 'the declared machine: a → c is not allowed']);
  expect(broken(scoreEach([one, three, two, agent()], { settings: { declared } }))).toEqual([]);
});

test.each([
  [{ name: 'a', step: 'x' }, 'needs one of requires'],
  [{ name: 'a', requires: 'x' }, 'has requires, so it needs a step'],
  [{ name: 'a', step: 'x', max_steps: 3 }, 'must stand alone'],
  [{ name: 'declared', max_steps: 3 }, 'needs another name'],
  [FIRST, 'two rules are named "card-first"'],
])('the rule %j is refused', (rule, message) => {
  expect(() => parseConfig({ rules: [FIRST, rule] })).toThrow(message);
});
