import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { cli, scratch } from './support/processes.js';
import { lines, request, span, toolRun, verdictsIn } from './support/spans.js';

const runs = [0, 1, 2].map((i) => request(toolRun(i, ['a', 'b'])));

test('learn reads a folder and standard input alike, and score uses the model', () => {
  const { file } = scratch();
  mkdirSync(file('archive/deep'), { recursive: true });
  file('archive/1.jsonl.gz', gzipSync(lines(runs.slice(0, 2))));
  file('archive/deep/2.json', JSON.stringify(runs[2], null, 2));
  file('archive/notes.txt', 'Spans from Tuesday');
  const learned = cli(['learn', file('archive'), '-o', file('model.json')]);
  expect(learned.stderr).toMatch(/skipped .*notes.txt[\s\S]*shop: 3 runs, 3 states, 2 transitions/);
  expect(cli(['learn', '-', '-o', '-'], { input: lines(runs) }).stdout).toBe(readFileSync(file('model.json'), 'utf8'));
  const scored = cli(['score', '--model', file('model.json')], { input: lines(runs) });
  expect(verdictsIn(scored.stdout)[0]).toMatchObject({
    next_activity: 'tool:b',
    unseen_transition: false,
    risk_level: 'low',
  });
});

test('a bad line is named, and the old output survives', () => {
  const { file } = scratch();
  const input = file('in.jsonl', `${lines(runs)}{"resourceSpans":[{"scope`);
  const { status, stderr } = cli(['score', input, '-o', file('out.jsonl', 'old')]);
  expect([status, readFileSync(file('out.jsonl'), 'utf8')]).toEqual([1, 'old']);
  expect(stderr).toMatch(/in\.jsonl:4: not valid JSON.*truncated/);
});

test.each([
  ['{"format":"agent-fsm-model","ver', /model .* is corrupt/],
  ['{"format":"agent-fsm-model","version":1,"symbols":"","models":[{}]}', /corrupt at models.0.service/],
  ['{"format":"agent-fsm-model","version":99}', /format version 99; upgrade/],
  ['[]', /not a model file/],
])('the model %s is refused', (content, message) => {
  for (const command of ['score', 'serve']) {
    const { status, stderr } = cli([command, '--model', scratch().file('m.json', content)]);
    expect([status, stderr.trim().split('\n')]).toEqual([1, [expect.stringMatching(message)]]);
  }
});

test.each([
  [['score', 'missing.jsonl'], '', /cannot read missing.jsonl: no such file/],
  [['score'], '{"name":"x"}', /standard input:1: not OTLP spans/],
  [['score'], gzipSync(lines(runs)).subarray(0, 200), /unexpected end of file/],
  [['learn', '-o', '-'], lines([request([span({})])]), /no agent steps in 1 span/],
])('%j says what is wrong', (args, input, message) => {
  expect(cli(args, { input })).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
});

test('a tool name cannot send codes to the terminal', () => {
  const { stderr } = cli(['learn', '-o', '-'], { input: lines([request(toolRun(1, ['a\u001b[2J']))]) });
  expect(stderr).toContain('tool:a\ufffd[2J');
});

test('the layer check refuses an upward import', () => {
  const { folder, file } = scratch();
  mkdirSync(file('otlp'));
  file('otlp/x.ts', "import type { Engine } from '../engine/engine.js';");
  const { status, stderr } = spawnSync(process.execPath, ['scripts/check-layers.mjs', folder], { encoding: 'utf8' });
  expect([status, stderr]).toEqual([1, expect.stringContaining('not in a lower layer')]);
});

test('the layer check refuses a circle of imports, even one of types', () => {
  const { folder, file } = scratch();
  mkdirSync(file('otlp'));
  file('otlp/a.ts', "import { b } from './b.js';");
  file('otlp/b.ts', "import type { A } from './a.js';");
  const { status, stderr } = spawnSync(process.execPath, ['scripts/check-layers.mjs', folder], { encoding: 'utf8' });
  expect([status, stderr]).toEqual([1, expect.stringContaining('otlp/a -> otlp/b -> otlp/a')]);
});
