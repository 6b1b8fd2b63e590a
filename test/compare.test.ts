import { describe, expect, test } from 'vitest';
import { compare } from '../src/insights/compare/comparison.js';
import { compareTasks } from '../src/insights/compare/tasks.js';
import { seeded } from '../src/ml/random.js';
import { finish } from '../src/otlp/work.js';
import { times } from './support/scripts.js';

const CAREFUL = ['find_order', 'verify_identity', 'issue_refund'];
const HASTY = ['find_order', 'issue_refund'];

/** A synthetic run of distinct calls. */
function behaviour(id, symbols = CAREFUL, more = {}) {
  const write = symbols.indexOf('issue_refund');
  return {
    id: String(id),
    symbols,
    transitions: symbols.flatMap((_, i) => [i - 1, i]),
    failures: [],
    writes: write < 0 ? [] : [[write, ...symbols.slice(0, write).keys()]],
    effects: write < 0 ? [] : [[write, 1]],
    findings: [],
    checks: {},
    steps: symbols.length,
    calls: symbols.length,
    tokens: 1000,
    seconds: 1,
    largestInput: 500,
    llms: ['one'],
    ...more,
  };
}

const runsWith = (more, count = 60) => times(count, (i) => behaviour(i, CAREFUL, more(i)));
const usual = runsWith(() => ({}));
const compared = (...args) => finish(compare(...args));

describe('the test', () => {
  test('a skipped check is one change, with both rates, an interval and the runs that skip it', () => {
    const { verdict, changes } = compared(
      times(100, (i) => behaviour(i)),
      times(100, (i) => behaviour(`new ${i}`, i % 5 ? CAREFUL : HASTY)),
    );
    expect([verdict, changes.length]).toEqual(['worse', 1]);
    expect(changes[0]).toMatchObject({
      what: 'issue_refund without an earlier verify_identity: 0% → 20% (13 to 29)',
      examples: ['new 0', 'new 5', 'new 10'],
    });
    expect(changes[0].related.map(({ kind }) => kind)).toContain('transition');
  });

  test('a check that is gone altogether is one change too, though not every run writes', () => {
    const side = (path) => times(60, (i) => behaviour(i, i % 2 ? path : ['answer']));
    expect(compared(side(CAREFUL), side(HASTY)).changes.map(({ kind }) => kind)).toEqual(['precedence']);
  });

  test('faults in different runs stay apart', () => {
    const faults = [{ findings: [['loop', 'find_order']] }, { failures: [2] }, {}];
    const { changes } = compared(
      usual,
      runsWith((i) => faults[i % 3]),
    );
    expect(changes.map(({ names }) => names)).toEqual([['loop', 'find_order'], ['issue_refund']]);
  });

  test.each([
    ['a finding', (i) => ({ findings: i % 3 ? [] : [['loop']] }), 'worse', 'better'],
    ['a failing tool', (i) => ({ failures: i % 3 ? [] : [0] }), 'worse', 'better'],
    ['half as many tokens again', () => ({ tokens: 1500 }), 'changed', 'changed'],
    ['refusals', (i) => ({ findings: i % 3 ? [] : [['gave_up']] }), 'worse', 'better'],
    ['runs that die', (i) => ({ open: i % 5 < 2 }), 'worse', 'better'],
    ['half of the writes lost', (i) => (i % 2 ? { effects: [] } : {}), 'worse', 'changed'],
    [
      'a fifth of the writes lost, which may be other traffic',
      (i) => (i % 5 ? {} : { effects: [] }),
      'changed',
      'changed',
    ],
    ['a tenth more tokens', () => ({ tokens: 1100 }), 'changed', 'changed'],
    ['more time', () => ({ seconds: 3 }), 'changed', 'changed'],
    ['a busier machine', () => ({ seconds: 1.1 }), 'same', 'same'],
    ["the LLM's name", () => ({ llms: ['another'] }), 'same', 'same'],
    ['outcomes on one side only', () => ({ failed: true }), 'same', 'same'],
    ['no token counts', () => ({ tokens: undefined }), 'same', 'same'],
  ])('%s, coming and going', (_, more, coming, going) => {
    const other = runsWith(more);
    expect([compared(usual, other).verdict, compared(other, usual).verdict]).toEqual([coming, going]);
  });

  test('inputs far beyond the baseline are a finding, with no model', () => {
    const { changes } = compared(
      usual,
      runsWith((i) => (i % 2 ? { largestInput: 90_000 } : {})),
    );
    expect(changes).toMatchObject([{ direction: 'worse', names: ['context_growth'] }]);
  });

  test('one worse change outweighs a better one', () => {
    const before = runsWith((i) => ({ findings: i % 2 ? [['loop']] : [] }));
    const { verdict, changes } = compared(
      before,
      runsWith((i) => ({ failures: i % 3 ? [] : [0] })),
    );
    expect([verdict, changes.map(({ direction }) => direction)]).toEqual(['worse', ['worse', 'better']]);
  });

  test('few runs can show harm, but clear nothing', () => {
    expect(compared(usual, [])).toMatchObject({ verdict: 'too_few_runs', needed: 20 });
    expect(compared(usual, usual.slice(0, 8))).toMatchObject({ verdict: 'too_few_runs', needed: 20 });
    expect(
      compared(
        usual,
        times(8, (i) => behaviour(i, HASTY)),
      ).verdict,
    ).toBe('worse');
  });

  test('samples of one varied agent are told apart in at most 5% of trials', () => {
    const random = seeded(7);
    const run = (i) =>
      behaviour(i, [...'abcdefgh'].filter((_, k) => random() < 0.97 - 0.06 * k * k).concat('issue_refund'), {
        findings: random() < 0.1 ? [['loop']] : [],
        tokens: 1000 * Math.exp(3 * random()),
        largestInput: 2000 / random(),
      });
    const claims = times(150, () => compared(times(40, run), times(20, run))).filter(
      ({ verdict }) => verdict !== 'same',
    );
    expect(claims.length).toBeLessThanOrEqual(7);
  });

  test('pairing sees a change that the spread between tasks hides, and is not misled by the mix of tasks', () => {
    const suite = (factor) => runsWith((i) => ({ group: `t${i}`, tokens: factor * 100 * 1.2 ** i }), 30);
    expect(compared(suite(1), suite(1.4)).verdict).toBe('same');
    expect(compared(suite(1), suite(1.4), { paired: true }).verdict).toBe('changed');
    const mix = (hard) => runsWith((i) => (i < hard ? { group: 'hard', failures: [0] } : { group: 'easy' }));
    expect([false, true].map((paired) => compared(mix(5), mix(50), { paired }).verdict)).toEqual(['worse', 'same']);
  });

  test('tasks are listed where every trial has changed, and where trials write differently', () => {
    const trials = (group, ...paths) => paths.map((path, i) => behaviour(`${group}${i}`, path, { group }));
    const before = [...'abcd'].flatMap((task) => trials(task, CAREFUL, CAREFUL));
    const after = [
      ...trials('a', CAREFUL, CAREFUL),
      ...trials('b', HASTY, HASTY),
      ...trials('c', CAREFUL, ['find_order']),
      ...trials('d', CAREFUL, CAREFUL).map((run, i) => ({ ...run, effects: [[2, i]] })),
    ];
    expect(compareTasks({ baseline: before, candidate: after })).toMatchObject({
      changed: [
        { task: 'c', what: 'no longer writes with issue_refund', regressed: true, examples: ['c0', 'c1'] },
        { task: 'b', what: 'no longer uses verify_identity', regressed: false },
      ],
      disagreeing: {
        baseline: [],
        candidate: [
          { task: 'c', what: 'issue_refund in 1 of 2; no write in 1 of 2' },
          { task: 'd', what: 'issue_refund in 1 of 2; issue_refund with other ids in 1 of 2' },
        ],
      },
    });
  });
});

describe('what is worse', () => {
  const suite = (more, count = 30) => runsWith((i) => ({ group: `t${i}`, ...more(i) }), count);
  const paired = { paired: true };
  const shows = (...names) => ({ findings: names.map((name) => [name]) });
  const lacks = (...names) => ({ checks: { no_content: names } });

  test.each([
    ['tokens', { tokens: 1500 }, {}, 'worse'],
    ['a tenth more tokens', { tokens: 1100 }, {}, 'changed'],
    ['a dearer LLM', { dollars: 2 }, { dollars: 1 }, 'worse'],
    ['more tokens of a cheaper LLM', { dollars: 1, tokens: 3000 }, { dollars: 2 }, 'changed'],
    ['steps, where there are no token counts', { steps: 9, tokens: undefined }, {}, 'worse'],
  ])('cost is never better, and is worse on request: %s', (_, more, before, verdict) => {
    const [one, other] = [runsWith(() => before), runsWith(() => more)];
    const verdicts = [compared(one, other, { failOnCost: true }), compared(one, other), compared(other, one)];
    expect(verdicts.map(({ verdict }) => verdict)).toEqual([verdict, 'changed', 'changed']);
  });

  test.each(['false_success', 'gave_up'])(
    'ten tasks of 30 that gain %s are seen amid the noise of a live LLM',
    (name) => {
      const random = seeded(3);
      const noisy = (more) =>
        times(30, (i) => {
          const findings = [...(random() < 0.1 ? [['loop']] : []), ...more(i)];
          const symbols = [...'abcdefgh'].filter(() => random() < 0.5).concat('issue_refund');
          return behaviour(i, symbols, {
            group: `t${i}`,
            findings,
            failures: random() < 0.2 ? [0] : [],
            tokens: 1000 / random(),
          });
        });
      const verdicts = times(
        10,
        () =>
          compared(
            noisy(() => []),
            noisy((i) => (i % 3 ? [] : [[name]])),
            paired,
          ).verdict,
      );
      expect(new Set(verdicts)).toEqual(new Set(['worse']));
    },
  );

  test('a renamed write is not lost, and one that is left to a person is', () => {
    const ending = (write) =>
      times(40, (i) => ({ ...behaviour(i), symbols: ['find_order', 'verify_identity', write] }));
    expect(['refund_order', 'create_ticket'].map((write) => compared(usual, ending(write)).verdict)).toEqual([
      'changed',
      'worse',
    ]);
    expect(
      compared(
        ending('create_ticket'),
        runsWith(() => ({ effects: [] })),
      ).verdict,
    ).toBe('worse');
  });

  test.each([
    ['broke a rule', { ...shows('rule large'), effects: [[2, 1, true]] }, {}],
    ['skipped its check', { writes: [[2, 0]] }, {}],
    ['made its run fail', { failed: true }, { failed: false }],
  ])('it is better to lose a write that %s', (_, faulty, sound) => {
    const before = suite((i) => (i % 3 ? sound : faulty), 60);
    const after = suite((i) => (i % 3 ? sound : { ...sound, effects: [], writes: [] }), 60);
    expect(compared(before, after, paired).verdict).toBe('better');
  });

  test('an agent that has fewer faults because it does nothing is not better', () => {
    const reader = (more) => runsWith((i) => ({ effects: [], writes: [], ...(i % 2 ? more : {}) }));
    expect(compared(reader(shows('loop')), reader({})).verdict).toBe('better');
    expect(compared(reader(shows('loop')), reader({ calls: 0 })).verdict).toBe('changed');
    expect(compared(reader({ failures: [0] }), reader(shows('gave_up'))).verdict).toBe('worse');
  });

  test.each([
    ['gave_up', 'better'],
    ['false_success', 'worse'],
    ['unfinished', 'worse'],
    ['rule large', 'worse'],
  ])('a rise in %s beside a far greater fall in other faults is %s', (name, verdict) => {
    const before = runsWith((i) => (i % 5 ? { ...shows('loop'), failures: [0] } : {}));
    expect(
      compared(
        before,
        runsWith((i) => (i % 5 ? {} : shows(name))),
      ).verdict,
    ).toBe(verdict);
  });

  test('a rule that the baseline never broke needs no test, even in a new task, and one that it broke does', () => {
    const breaking = (count) => suite((i) => (i < count ? shows('rule large') : {}));
    expect(compared(breaking(0), breaking(1))).toMatchObject({
      verdict: 'worse',
      changes: [{ kind: 'rule', names: ['large'], examples: ['0'] }],
    });
    expect(compared(breaking(0).slice(1), breaking(1), paired).verdict).toBe('worse');
    expect(compared(breaking(0), breaking(15)).changes.filter(({ kind }) => kind === 'rule')).toHaveLength(1);
    expect([3, 15].map((count) => compared(breaking(1), breaking(count)).verdict)).toEqual(['same', 'worse']);
  });

  test.each([
    [
      'the candidate has lost its content',
      (i) => (i % 2 ? shows('false_success') : {}),
      () => lacks('false_success'),
      'too_few_runs',
    ],
    [
      'the baseline had none, and the candidate shows a finding',
      () => lacks('false_success'),
      (i) => (i % 2 ? shows('false_success') : {}),
      'too_few_runs',
    ],
    ['the baseline had none, and the candidate shows nothing', () => lacks('false_success'), () => ({}), 'same'],
    [
      'the baseline could be judged for the finding that rose',
      () => lacks('false_success'),
      () => shows('truncated'),
      'worse',
    ],
    ['a rule can judge neither side', () => lacks('rule large'), () => lacks('rule large'), 'too_few_runs'],
    [
      'a rule is newer than the baseline',
      () => lacks('rule large'),
      (i) => (i ? {} : shows('rule large')),
      'too_few_runs',
    ],
    ['many runs may still be going', () => ({}), (i) => ({ open: i % 2, running: i % 2 }), 'too_few_runs'],
    ['a few may', () => ({}), (i) => ({ open: i < 12, running: i < 12 }), 'same'],
    ['no run of either side has a top span', () => ({ open: true }), () => ({ open: true, running: true }), 'same'],
  ])('where %s', (_, before, after, verdict) => {
    expect(compared(runsWith(before), runsWith(after)).verdict).toBe(verdict);
  });

  test.each([1, 3])('runs that died before they named their task count, with %i trials a task', (trials) => {
    const task = (i) => ({ group: `t${i % 30}` });
    const after = runsWith((i) => (i % 7 < 3 ? { open: true } : task(i)), 30 * trials);
    expect(compared(runsWith(task, 30 * trials), after, paired)).toMatchObject({
      verdict: 'worse',
      runs: { candidate: 30 * trials },
      tasks: { changed: [{ task: '(unknown)', regressed: true }] },
    });
  });
});

test('runs that an earlier release stored are not held to findings that they cannot show', () => {
  const verdictOf = (legacy, findings) => {
    const baseline = times(60, (id) => behaviour(id, CAREFUL, { legacy }));
    return finish(
      compare(
        baseline,
        times(60, (id) => behaviour(60 + id, CAREFUL, { findings })),
      ),
    ).verdict;
  };
  const later = [['gave_up'], ['false_success']];
  expect([verdictOf(false, later), verdictOf(true, later), verdictOf(true, [['loop']])]).toEqual([
    'worse',
    'same',
    'worse',
  ]);
});
