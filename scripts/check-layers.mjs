// Fails when a folder of src imports from its own layer or a higher one.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import ts from 'typescript';

const LAYERS = [
  ['otlp', 'config', 'learners'],
  ['files', 'activity', 'automaton', 'kafka'],
  ['risk'],
  ['model'],
  ['engine'],
  ['store'],
  ['archive'],
  ['learn'],
  ['evaluate'],
  ['rebuild', 'report'],
  ['service', 'sdk'],
  ['worker'],
  ['cli'],
];

const root = process.argv[2] ?? 'src';
const folderOf = (path) => path.split(sep)[0];
const layerOf = (path) => LAYERS.findIndex((layer) => layer.includes(folderOf(path)));

const faults = [];
for (const file of readdirSync(root, { recursive: true }).filter((name) => name.endsWith('.ts'))) {
  if (layerOf(file) < 0) faults.push(`${file}: its folder has no layer in scripts/check-layers.mjs`);
  for (const { fileName } of ts.preProcessFile(readFileSync(join(root, file), 'utf8')).importedFiles) {
    if (fileName.startsWith('kafkajs') && folderOf(file) !== 'kafka')
      faults.push(`${file}: only src/kafka may know kafkajs`);
    const target = join(dirname(file), fileName);
    if (fileName.startsWith('.') && folderOf(target) !== folderOf(file) && layerOf(target) >= layerOf(file)) {
      faults.push(`${file}: imports ${target}, which is not in a lower layer`);
    }
  }
}
for (const fault of faults) console.error(fault);
process.exitCode = faults.length ? 1 : 0;
