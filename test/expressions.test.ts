import { spawnSync } from 'node:child_process';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { Allow, parse } from 'partial-json';
import { expect, test } from 'vitest';
import { compileExpression, compileName } from '../src/config/expression.js';
import { parseConfig } from '../src/config/parse.js';
import { labelId } from '../src/files/labels.js';
import { parseLeniently } from '../src/files/lenient-json.js';
import { parseCutJson } from '../src/steps/content/cut-json.js';
import { failedBy, fits } from '../src/steps/symbols/effects.js';
import { scoreTogether } from './support/engine.js';
import { scratch } from './support/processes.js';
import { chat, span, tool } from './support/spans.js';

/** Throws if the work stalls. Linear work on these texts takes milliseconds, and quadratic work takes minutes. */
const unstalled = (work) => runInNewContext('work()', { work }, { timeout: 10_000 });

const LENGTH = 500_000;
const repeated = (unit) => unit.repeat(LENGTH / unit.length);
const MARKS = `a${repeated('\u0301\u0316')}`;
const PIECES = [...' \n\t[]{}",:\\./_-*$#=0a', '\\"', '```', '[ACTION]', 'cd ', 'Error', '{"a":', '\u0301\u0316'];
const few = (minLength) =>
  fc.array(fc.constantFrom(...PIECES), { minLength, maxLength: 3 }).map((some) => some.join(''));

test('repetitive text stalls nothing, wherever in a span it stands', () => {
  const settings = { symbols: { rules: [{ text: '(\\s+)+never$', symbol: 'never' }] } };
  fc.assert(
    fc.property(few(0), few(1), few(0), (opening, unit, ending) => {
      const text = opening + repeated(unit) + ending;
      const spans = [
        chat({ at: 1, text, user: text }),
        chat({ at: 2, attributes: { 'gen_ai.input.messages': text, 'gen_ai.output.messages': text } }),
        tool('bash', { at: 3, args: { command: text }, result: text }),
        tool(text, { at: 4, args: text, error: text }),
        span({ at: 5, name: text, attributes: { 'gen_ai.operation.name': text, 'session.id': text } }),
      ];
      const verdicts = unstalled(() => scoreTogether(spans, { settings }));
      expect([0, 2, 3].map((index) => verdicts[index].step > 0)).toEqual([true, true, true]);
    }),
    {
      seed: 15,
      numRuns: 14,
      endOnFailure: true,
      examples: [
        ['', ' ', 'a'],
        ['{"a":[', '[x,', ''],
        ['{"a":', '[', 'x,'],
        ['a', '\u0301\u0316', ''],
      ],
    },
  );
}, 60_000);

test('repetitive text in a file stalls nothing', () => {
  expect(() => unstalled(() => parseLeniently(Buffer.from(`{"${repeated('\\"')}`)))).toThrow('not valid JSON');
  expect(unstalled(() => labelId(MARKS))).toHaveLength(MARKS.length);
});

test('valid JSON is saved up to the cut, however many objects it has', () => {
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 3, stringUnit: 'binary' }), fc.nat(200), fc.nat(2), (value, lost, indent) => {
      const text = JSON.stringify(Array(200).fill({ value }), null, indent).slice(0, -1 - lost);
      expect(parseCutJson(text)).toEqual(parse(text, Allow.OBJ | Allow.ARR));
    }),
    { seed: 15, numRuns: 50 },
  );
});

const ATOMS = String.raw`a b A k s é - . \. \s \S \d \D \w \W \n \u00e9 \x41 \cJ \0 \e \/ \p { ] 😀 \ud83d\ude00 [😀]
  [^] [] [ab] [^a] [^\S\n] [\w-.] [\b] [[:a] [(?=] \(\?! (?<n>a|b) (?:ab|A) (a|) (^a|b$)`.split(/\s+/);
const LETTERS = [...'abABkKsSéÉ-.1_/{]:(?=!pe \n\r\t\v\b\0\u00a0\u2028\ufeff\u017f\u212a😀😁', '\ud83d', 'ab'];

test("a user's expression matches what it does in JavaScript", () => {
  const repeat = fc.constantFrom('', '', '', '*', '+', '?', '*?', '{2}', '{1,100}');
  const piece = fc.oneof(
    { arbitrary: fc.tuple(fc.constantFrom(...ATOMS), repeat).map((both) => both.join('')), weight: 4 },
    fc.constantFrom('^', '$', '|', '\\b', '\\B'),
  );
  const texts = fc.array(fc.string({ unit: fc.constantFrom(...LETTERS), maxLength: 4 }), { minLength: 30 });
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 3 }), texts, (pieces, some) => {
      const source = pieces.join('');
      fc.pre(source.split('<n>').length < 3);
      const [anywhere, whole] = [new RegExp(source), new RegExp(`^(?:${source})$`, 'i')];
      const all = [...LETTERS, ...some];
      expect(all.filter(compileExpression(source))).toEqual(all.filter((text) => anywhere.test(text)));
      expect(all.filter(compileName(source))).toEqual(all.filter((text) => whole.test(text)));
    }),
    { seed: 15, numRuns: 200, examples: ATOMS.map((atom) => [[atom], []]) },
  );
});

test.each([
  ['^(?:(a+)+b|a+!)', `${'a'.repeat(8000)}!`, true],
  ['^(a+)+$', `${'a'.repeat(8000)}!`, false],
  [`^${'(a|a)'.repeat(60)}$`, `${'a'.repeat(60)}!`, false],
  [`^${'a?'.repeat(60)}${'a'.repeat(60)}$`, 'a'.repeat(60), true],
  ['^(\\w{1,30}\\s?){1,30}$', `${'a'.repeat(200)}!`, false],
])('an expression that would backtrack for years gets its exact answer: %#', (source, text, expected) => {
  expect(unstalled(() => [compileExpression(source)(text), compileName(source)(text)])).toEqual([expected, expected]);
});

const PLACES = {
  'failures.0.result': (result) => ({ failures: [{ result }] }),
  'failures.0.tool': (tool) => ({ failures: [{ tool, result: 'a' }] }),
  'symbols.rules.0.text': (text) => ({ symbols: { rules: [{ text, symbol: 'a' }] } }),
  'symbols.rules.0.attributes.db': (db) => ({ symbols: { rules: [{ attributes: { db }, symbol: 'a' }] } }),
  'dialects.0.model': (model) => ({ dialects: [{ kind: '$name', model }] }),
  'rules.0.when': (source) => ({
    rules: [{ name: 'a', step: 'a', at_most: 0, when: `args.a.matches(${JSON.stringify(source)})` }],
  }),
};

test.each([
  ['(?=.*a)b', '"(?=" is a lookahead, which cannot be matched in linear time; match that text itself'],
  ['a(?!b)', '"(?!" is a negative lookahead'],
  ['(?<=a)b', '"(?<=" is a lookbehind'],
  ['(?<!a)b', '"(?<!" is a negative lookbehind'],
  ['(\\w+) \\1', '"\\1" is a backreference'],
  ['(?<n>a)\\k<n>', '"\\k<" is a backreference'],
  ['(a{100}){100}', 'count'],
  ['(a', 'reg'],
])('%s is refused at load, with its setting and the reason', (source, reason) => {
  for (const [setting, place] of Object.entries(PLACES))
    for (const words of [`${setting}: `, reason]) expect(() => parseConfig(place(source))).toThrow(words);
});

test('a stored result that names a refused expression is judged by its others', () => {
  const failed = (...failsFor) => failedBy({ tool: 'pay' }, { failsFor });
  expect([failed('^(?!get)'), failed('^(?!get)', '^pay')]).toEqual([false, true]);
});

test('the linter finds backtracking, retries from each position, and expressions that it cannot read', () => {
  const { folder, file } = scratch();
  const code = ['/^\\s*x?\\s*y/', '/\\s+$/', "new RegExp('^(a+)' + '+$')", 'RegExp(given)', '/^\\s+$/'];
  file('a.ts', code.join(';\n'));
  const { status, stderr } = spawnSync(process.execPath, ['scripts/check-expressions.mjs', folder], {
    encoding: 'utf8',
  });
  expect(status).toBe(1);
  expect(stderr.match(/^a\.ts:\d/gm)).toEqual(['a.ts:1', 'a.ts:2', 'a.ts:3', 'a.ts:4']);
}, 30_000);

test('the * of a pattern stands for any text, line breaks included', () => {
  for (const name of ['', 'a\nb', 'a\r\n', '\u2028', `${'a'.repeat(5000)}\n`]) {
    expect(fits('*', name)).toBe(true);
    expect(fits('send_*_*', `send_${name}_now`)).toBe(true);
    expect(fits('send_*', `resend_${name}`)).toBe(false);
  }
});

test('a pattern with * fits what its regular expression does, and many of them stall nothing', () => {
  const of = (...letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
  fc.assert(
    fc.property(of('a', 'b', '*'), of('a', 'b'), (pattern, name) => {
      expect(fits(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name));
    }),
    { seed: 15, numRuns: 1000 },
  );
  expect(unstalled(() => fits(`${'*a'.repeat(50)}*b*`, repeated('a')))).toBe(false);
});
