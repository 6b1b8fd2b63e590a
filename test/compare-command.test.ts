import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { cli, scratch } from './support/processes.js';
import { times } from './support/scripts.js';
import { agent, chat, hex, lines, request, span, tool } from './support/spans.js';

const CAREFUL = ['find_order', 'verify_identity', 'issue_refund'];
const HASTY = ['find_order', 'issue_refund'];

/** Runs the command with options such as `{ groupBy: 'task.id' }`, for `--group-by task.id`. */
function compared(paths, options) {
  const flagOf = (name) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  return cli(['compare', ...paths, ...Object.entries(options).flatMap(([name, value]) => [flagOf(name), `${value}`])]);
}

const oneAgainstTwo = (spans) => compared([scratch().file('spans.jsonl', spans)], { baseline: '1', candidate: '2' });

describe('a suite of 30 tasks on the OpenAI Agents SDK', () => {
  const fileOf = (name) => `test/fixtures/suite/${name}.jsonl.gz`;
  const against = (release, options) => compared([fileOf('baseline'), fileOf(release)], options);
  const byTask = { groupBy: 'task.id' };

  test.each([
    [
      'same',
      { ...byTask, failOn: ['cost', 'task-change'] },
      0,
      /no difference is seen[\s\S]*09-question: now uses search_orders/,
    ],
    ['claims', byTask, 2, /worse +Runs with a write that worked[\s\S]*changed: 10 of 30/],
    ['refuses', byTask, 2, /worse +Runs with the finding gave_up: 0% → 33%/],
    ['silent', {}, 2, /worse +Runs with a write that worked/],
    ['crashes', byTask, 2, /worse +Runs with the finding ended_on_error: 0% → 40%/],
    [
      'killed',
      byTask,
      2,
      /worse +Runs with the finding unfinished: 0% → 38%[\s\S]*left out 1 run of killed that may still be going/,
    ],
    ['costly', byTask, 0, /changed +US dollars/],
    ['costly', { ...byTask, failOn: ['cost'] }, 2, /worse +US dollars/],
    ['one-task', byTask, 0, /13-refund has regressed: no longer writes with issue_refund/],
    ['one-task', { ...byTask, failOn: ['task-change'] }, 2, /no difference is seen/],
  ])('%s with %j exits with %i', (release, options, status, stdout) => {
    expect(against(release, options)).toMatchObject({ status, stdout: expect.stringMatching(stdout) });
  });

  test('the last task may still be going, so task-change cannot pass it', () => {
    const [whole, killed] = ['baseline', 'killed'].map((name) =>
      String(gunzipSync(readFileSync(fileOf(name))))
        .trim()
        .split('\n'),
    );
    const input = whole.with(-1, killed.at(-1)).join('\n');
    const { status, stdout } = cli(
      ['compare', fileOf('baseline'), '-', '--group-by', 'task.id', '--fail-on', 'cost,task-change'],
      {
        input,
      },
    );
    expect([status, stdout]).toEqual([3, expect.stringContaining('has no finished run: 1\n  30-refund')]);
  });

  test("a model knows the agent's writes, so it finds every claim", () => {
    const model = scratch().file('model.json');
    cli(['learn', fileOf('baseline'), '-o', model]);
    expect(against('claims', { model }).stdout).toContain('false_success: 0% → 33%');
  });

  test("the config's rules apply", () => {
    const rules = 'rules: [{ name: large-refund, step: "tool:issue_refund", when: args.amount > 500, at_most: 0 }]';
    const { status, stdout } = against('rule', { ...byTask, config: scratch().file('config.yaml', rules) });
    expect([status, stdout]).toEqual([2, expect.stringContaining('Runs that break the rule large-refund: 0% → 10%')]);
    expect(stdout).toContain('06-refund has regressed: now breaks the rule large-refund\n');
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

  test('a service with too few runs is not hidden by another, and it exits with 3', () => {
    const few = release('2', CAREFUL, { service: 'b' }).split('\n').slice(0, 8).join('\n');
    const input = release('1', CAREFUL) + release('2', CAREFUL) + release('1', CAREFUL, { service: 'b' }) + few;
    const { status, stdout } = oneAgainstTwo(input);
    expect([status, stdout]).toEqual([
      3,
      expect.stringContaining('needs 20 finished runs of each release, which is 12 more of 2'),
    ]);
  });

  test.each([
    ['the file ends while they are under way', (trace, i) => [tool('find_order', { trace, at: 1000 * (24 + i) })], 0],
    [
      'they die in a conversation, as a node of a graph ends',
      (trace) => [
        tool('find_order', { trace, attributes: { 'gen_ai.conversation.id': trace } }),
        span({ trace, id: 'node', ms: 2, attributes: { 'openinference.span.kind': 'CHAIN' } }),
      ],
      2,
    ],
    [
      'they crash where no model call is recorded',
      (trace) => [tool('find_order', { trace }), agent({ trace, ms: 2, status: { code: 2, message: 'KeyError' } })],
      2,
    ],
    [
      'they crash before their first step',
      (trace) => [agent({ trace, ms: 2, status: { code: 2, message: 'KeyError' } })],
      2,
    ],
  ])('runs that stop short, when %s', (_, stopping, status) => {
    const runs = (version, count, spansOf) =>
      lines(times(count, (i) => request(spansOf(`${version} ${count} ${i}`, i), { 'service.version': version })));
    const whole = (trace, i) => [
      tool('find_order', { trace, at: 1000 * i + 1 }),
      chat({ trace, at: 1000 * i + 5, text: 'It is on its way to you.' }),
      agent({ trace, at: 1000 * i, ms: 9 }),
    ];
    const input = runs('1', 40, whole) + runs('2', 24, whole) + runs('2', 8, stopping);
    const stdout = expect.stringContaining(status ? 'finding unfinished: 0% → 25%' : 'left out 8 runs of 2');
    expect(oneAgainstTwo(input)).toMatchObject({ status, stdout });
  });

  test('labels add outcomes, and a release that is better exits with 0', () => {
    const { file } = scratch();
    const rows = times(24, (i) => `${hex(`shop 1 ${i}`, 32)},${i % 2}\n${hex(`shop 2 ${i}`, 32)},1\n`);
    const files = [file('a.jsonl', release('1', CAREFUL)), file('b.jsonl', release('2', CAREFUL))];
    const { status, stdout } = compared(files, { labels: file('labels.csv', rows.join('')) });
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
    [['--fail-on', 'task-change'], /--group-by task.id/],
    [['--fail-on', 'cost,speed'], /--fail-on.*cost.*task-change/],
  ])('%j is an error', (args, message) => {
    const { status, stderr } = cli(['compare', ...args], { input: release('1', HASTY) + release('2', HASTY) });
    expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
  });
});
