// Rewrites the tables in docs/ that come from the source. With --check, fails instead if any has drifted.
import { readFileSync, writeFileSync } from 'node:fs';
import { parse } from 'yaml';
import { listSettings } from '../dist/config/settings.js';
import { GAPS } from '../dist/insights/coverage/advice.js';
import { UNJUDGED } from '../dist/insights/coverage/unjudged.js';
import { openApi } from '../dist/service/api/openapi.js';
import { METRICS } from '../dist/service/telemetry/metrics.js';
import { ATTRIBUTES } from '../dist/signals/attributes.js';
import { DETECTORS } from '../dist/signals/detect.js';
import { FRAMEWORKS, MATRIX, plays } from '../test/support/matrix.mjs';

const code = (text) => `\`${text}\``;
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const needsOf = (needs) => needs.map((need) => need.replace('_', ' ')).join(', ');
const SCENARIOS = parse(readFileSync('test/fixtures/matrix/scenarios.yaml', 'utf8'));

function matrixRow([scenario, row]) {
  const { shows, instead, cannotTell, contentOff } = row;
  const outcome = shows.length > 0 ? 'found' : 'quiet';
  const cells = Object.keys(FRAMEWORKS).map((framework) => {
    const own = instead?.[framework];
    if (!plays(framework, row)) return '';
    if (own) return own.map(code).join(', ') || 'quiet';
    const reason =
      shows.length > 0 ? cannotTell?.[framework]?.[shows[0]] : Object.values(cannotTell?.[framework] ?? {})[0];
    return reason ? code(reason) : outcome;
  });
  const off =
    contentOff === 'found' ? outcome : contentOff === 'varies' ? contentOff : contentOff ? code(contentOff) : '';
  return [SCENARIOS[scenario].about, shows.map(code).join(', '), ...cells, off];
}

/** Each page's tables, in their order. */
const TABLES = {
  'docs/reference/findings.md': [
    table(
      ['Name', 'Meaning', 'It needs', 'What to do'],
      DETECTORS.map(({ name, about, needs, advice }) => [code(name), about, needsOf(needs), advice]),
    ),
    table(
      ['Reason', 'Runs were not judged because', 'To mend it'],
      Object.entries(UNJUDGED).map(([reason, { why, gap, fix }]) => [
        code(reason),
        `${capital(why)}.`,
        fix ?? GAPS[gap].fix,
      ]),
    ),
  ],
  'docs/reference/quality.md': table(
    ['Scenario', 'It should show', ...Object.values(FRAMEWORKS), 'Content off'],
    Object.entries(MATRIX)
      .filter(([, row]) => row.instead || row.cannotTell || row.contentOff)
      .map(matrixRow),
  ),
  'docs/reference/dialects.md': table(
    ['Gap', 'It is named when', 'It costs'],
    Object.entries(GAPS).map(([gap, { when, lacks, costs }]) => [
      code(gap),
      when,
      [lacks && `findings that need ${needsOf(lacks)}`, costs].filter(Boolean).join('; '),
    ]),
  ),
  'docs/reference/attributes.md': table(
    ['`agent_fsm.…`', 'Type', 'Present', 'Meaning'],
    [
      ...Object.entries(ATTRIBUTES)
        .filter(([name]) => !DETECTORS.some((detector) => name === `found.${detector.name}`))
        .sort(([, a], [, b]) => a.tag - b.tag)
        .map(([name, { type, when, about }]) => [code(name), type, when, about]),
      ['`found.NAME`', 'bool', 'only ever true', 'This span shows the [finding](findings.md) of that name.'],
    ],
  ),
  'docs/reference/metrics.md': table(
    ['`agent_fsm_…`', 'Type', 'Labels', 'Meaning'],
    Object.entries(METRICS).map(([name, { type, labels = [], help }]) => [
      code(name),
      type,
      labels.map(code).join(', '),
      help,
    ]),
  ),
  'docs/reference/configuration.md': table(
    ['Setting', 'Default', 'Meaning'],
    listSettings().map(({ path, schema }) => [
      code(path),
      schema.default === undefined
        ? ''
        : code(typeof schema.default === 'string' ? schema.default : JSON.stringify(schema.default)),
      schema.description + (schema.enum ? ` One of ${schema.enum.map(code).join(', ')}.` : ''),
    ]),
  ),
};

function update(path, fresh) {
  if (!process.argv.includes('--check')) writeFileSync(path, fresh);
  else if (fresh !== readFileSync(path, 'utf8')) {
    console.error(`${path} is out of date; run "npm run docs"`);
    process.exitCode = 1;
  }
}

for (const [path, content] of Object.entries(TABLES)) {
  const tables = [content].flat();
  const between = /(?<=<!-- npm run docs -->\n)[\s\S]*?(?=<!-- end -->)/g;
  update(
    path,
    readFileSync(path, 'utf8').replace(between, () => `${tables.shift()}\n`),
  );
}
update('docs/reference/openapi.json', `${JSON.stringify(openApi(), null, 1)}\n`);
