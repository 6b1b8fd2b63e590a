import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { compare } from '../src/insights/comparison.js';
import { compareTasks } from '../src/insights/tasks.js';
import { seeded } from '../src/ml/random.js';
import { finish } from '../src/otlp/work.js';
import { cli, scratch } from './support/processes.js';
import { times } from './support/scripts.js';
import { agent, chat, hex, lines, request, tool } from './support/spans.js';

const CAREFUL = ['find_order', 'verify_identity', 'issue_refund'];
const HASTY = ['find_order', 'issue_refund'];

/** A synthetic run of distinct calls. */
function behaviour(id, symbols = CAREFUL, more = {}) {
  const write = symbols.indexOf('issue_refund');
  return {
    version: 1,
    id: String(id),
    symbols,
    transitions: symbols.flatMap((_, i) => [i - 1, i]),
    failures: [],
    writes: write < 0 ? [] : [[write, ...symbols.slice(0, write).keys()]],
    effects: write < 0 ? [] : [[write, 1]],
    findings: [],
    steps: symbols.length,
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
    ['half as many tokens again', () => ({ tokens: 1500 }), 'worse', 'better'],
    ['a tenth more tokens', () => ({ tokens: 1100 }), 'changed', 'changed'],
    ['more time', () => ({ seconds: 3 }), 'changed', 'changed'],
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
    expect(compared(suite(1), suite(1.4), { paired: true }).verdict).toBe('worse');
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
    expect(compareTasks(before, after)).toMatchObject({
      changed: [{ task: 'b', what: 'no longer uses verify_identity' }],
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

describe('the command', () => {
  /** Synthetic spans of 24 runs, two for each task. */
  const release = (version, path, { service = 'shop', attribute = 'service.version', verified = true } = {}) =>
    lines(
      times(24, (i) => {
        const trace = `${service} ${version} ${i}`;
        const result = (name) => (name === 'verify_identity' ? { verified } : { order_id: 'A-1234', note: 'secret' });
        const calls = path.map((name, k) => tool(name, { trace, at: 2 * k + 1, args: { k }, result: result(name) }));
        const spans = [
          ...calls,
          chat({ trace, at: 20, text: 'Here you are' }),
          agent({ trace, attributes: { task: `t${i >> 1}` } }),
        ];
        return request(spans, { 'service.name': service, [attribute]: version });
      }),
    );

  test('two files: a check that fails counts as skipped, and it exits with 2', () => {
    const { file } = scratch();
    const files = [file('a.jsonl', release('1', CAREFUL)), file('b.jsonl', release('2', CAREFUL, { verified: false }))];
    const { status, stdout } = cli(['compare', ...files]);
    expect(status).toBe(2);
    expect(stdout).toMatch(
      /^shop: 2 is worse than 1\n[\s\S]*worse +issue_refund without an earlier verify_identity: 0% → 100%/,
    );
  });

  test('releases in one archive are told apart by the attribute in the config, and each service is compared with itself', () => {
    const { file } = scratch();
    const named = (version, path, service) => release(version, path, { service, attribute: 'prompt' });
    const input =
      named('1', CAREFUL, 'a') + named('2', CAREFUL, 'a') + named('1', CAREFUL, 'b') + named('2', HASTY, 'b');
    const config = file('config.yaml', 'releases: { attribute: prompt }');
    const flags = ['--baseline', '1', '--candidate', '2', '--config', config, '--group-by', 'task', '--json'];
    const { verdict, changes, services } = JSON.parse(cli(['compare', ...flags], { input }).stdout);
    expect([verdict, changes]).toMatchObject([
      'worse',
      [{ service: 'b', direction: 'worse', baseline: 0, candidate: 1 }],
    ]);
    expect(services.map(({ service, verdict, tasks }) => [service, verdict, tasks.changed.length])).toEqual([
      ['b', 'worse', 12],
      ['a', 'same', 0],
    ]);
  });

  test('labels add outcomes, and a release that is better exits with 0', () => {
    const { file } = scratch();
    const rows = times(24, (i) => `${hex(`shop 1 ${i}`, 32)},${i % 2}\n${hex(`shop 2 ${i}`, 32)},1\n`);
    const files = [file('a.jsonl', release('1', CAREFUL)), file('b.jsonl', release('2', CAREFUL))];
    const { status, stdout } = cli(['compare', ...files, '--labels', file('labels.csv', rows.join(''))]);
    expect([status, stdout]).toEqual([0, expect.stringContaining('better   Runs that failed: 50% → 0%')]);
  });

  test('names stay text in Markdown and on the page, which shows what was gained and lost, and no content', () => {
    const { file } = scratch();
    const odd = '<b>@team`[x](y)';
    const files = [file('a.jsonl', release('1', ['find_order'])), file('b.jsonl', release('2', [odd]))];
    const { stdout } = cli(['compare', ...files, '--markdown', '-o', file('page.html')]);
    expect(stdout).toContain("Runs that use `<b>@team'[x](y)`: 0% → 100%");
    expect(stdout.replace(/`[^`]*`/g, '')).not.toMatch(/[<@[`]/);
    const page = readFileSync(file('page.html'), 'utf8');
    expect(page).toMatch(/class="state good"[^>]*>\s*<title>tool:find_order: 100% → 0%/);
    expect(page).toMatch(/class="state bad"[^>]*>\s*<title>tool:&lt;b>@team/);
    expect(page).not.toMatch(/<b>@|secret/);
  });

  test.each([
    [['--baseline', '1', '--candidate', '3'], /no run has service.version "3"; the commonest are 1, 2/],
    [['--baseline', '1', '--candidate', '2', '--group-by', 'case'], /no run of 1 has the attribute "case"/],
  ])('%j is an error', (args, message) => {
    const { status, stderr } = cli(['compare', ...args], { input: release('1', HASTY) + release('2', HASTY) });
    expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
  });
});

test('runs that an earlier release stored are not held to findings that they cannot show', () => {
  const verdictOf = (dated, findings) => {
    const baseline = times(60, (id) => behaviour(id, CAREFUL, { dated }));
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
