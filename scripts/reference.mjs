// Rewrites the tables in docs/ that come from the source. With --check, fails instead if any has drifted.
import { readFileSync, writeFileSync } from 'node:fs';
import { listSettings } from '../dist/config/settings.js';
import { ATTRIBUTES } from '../dist/engine/attributes.js';
import { METRICS } from '../dist/service/metrics.js';

const code = (text) => `\`${text}\``;
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

const TABLES = {
  'docs/attributes.md': table(
    ['`agent_fsm.…`', 'Type', 'Present', 'Meaning'],
    Object.entries(ATTRIBUTES).map(([name, { type, when, about }]) => [code(name), type, when, about]),
  ),
  'docs/metrics.md': table(
    ['`agent_fsm_…`', 'Type', 'Labels', 'Meaning'],
    Object.entries(METRICS).map(([name, { type, labels = [], help }]) => [
      code(name),
      type,
      labels.map(code).join(', '),
      help,
    ]),
  ),
  'docs/configuration.md': table(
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

for (const [path, content] of Object.entries(TABLES)) {
  const old = readFileSync(path, 'utf8');
  const fresh = old.replace(
    /(<!-- npm run docs -->\n).*?(<!-- end -->)/s,
    (_, open, close) => `${open}${content}\n${close}`,
  );
  if (!process.argv.includes('--check')) writeFileSync(path, fresh);
  else if (fresh !== old || !old.includes(content)) {
    console.error(`${path} is out of date; run "npm run docs"`);
    process.exitCode = 1;
  }
}
