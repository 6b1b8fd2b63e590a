// Fails when a folder of src imports from a higher layer, or when files import each other in a circle, even for types.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import ts from 'typescript';

// Lowest first. Within a row, a folder may also import those that stand before it.
const LAYERS = [
  ['otlp', 'config', 'ml'],
  ['steps', 'automaton'],
  ['signals'],
  ['risk', 'model'],
  ['runlog', 'engine'],
  ['kafka', 'files', 'store', 'archive'],
  ['insights', 'database', 'training', 'conversation', 'migrations'],
  ['ui', 'sdk', 'service', 'worker'],
  ['cli'],
].flat();

const root = process.argv[2] ?? 'src';
const folderOf = (path) => path.split(sep)[0];
const layerOf = (path) => LAYERS.indexOf(folderOf(path));

const moduleOf = (path) => path.replace(/\.(?:tsx?|js)$/, '');

const faults = [];
const imports = new Map();
for (const file of readdirSync(root, { recursive: true }).filter((name) => /\.tsx?$/.test(name))) {
  imports.set(moduleOf(file), []);
  if (layerOf(file) < 0) faults.push(`${file}: its folder has no layer in scripts/check-layers.mjs`);
  for (const { fileName } of ts.preProcessFile(readFileSync(join(root, file), 'utf8')).importedFiles) {
    if (fileName.startsWith('kafkajs') && folderOf(file) !== 'kafka')
      faults.push(`${file}: only src/kafka may know kafkajs`);
    if (fileName === 'libsql' && file !== join('database', 'sqlite.ts'))
      faults.push(`${file}: only src/database/sqlite.ts may know libsql`);
    if (!fileName.startsWith('.')) continue;
    const target = join(dirname(file), fileName);
    imports.get(moduleOf(file)).push(moduleOf(target));
    if (layerOf(target) > layerOf(file)) faults.push(`${file}: imports ${target}, which is not in a lower layer`);
  }
}

const searched = new Set();
function findCircles(module, path) {
  if (path.includes(module))
    faults.push(`These files import each other: ${[...path.slice(path.indexOf(module)), module].join(' -> ')}`);
  if (searched.has(module)) return;
  searched.add(module);
  for (const target of imports.get(module) ?? []) findCircles(target, [...path, module]);
}
for (const module of imports.keys()) findCircles(module, []);

for (const fault of faults) console.error(fault);
process.exitCode = faults.length ? 1 : 0;
