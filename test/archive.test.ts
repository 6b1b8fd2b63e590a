import { appendFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Archive } from '../src/archive/archive.js';
import { storing } from './support/engine.js';
import { scratch } from './support/processes.js';

const DAY = 86_400_000;
const run = (key, spans = 1) => ({
  key: JSON.stringify(['s', '', 'trace', `${key}`]),
  start: 0,
  at: 0,
  ids: [],
  spans,
  log: 'BwAA',
});
const keys = (archive) => [...archive.readRuns()].map(({ key }) => JSON.parse(key)[3]);

test('a write that was cut short loses no other run, and a run written again is read once', () => {
  const { folder } = scratch();
  const archive = new Archive(folder, storing());
  archive.addRun(run('a'));
  appendFileSync(join(folder, 'archive', readdirSync(join(folder, 'archive'))[0]), '\n{"key":"torn","rec');
  archive.addRun(run('b'));
  archive.addRun(run('a', 2));
  expect([...archive.readRuns()]).toMatchObject([run('a', 2), run('b')]);
});

test('the oldest runs go when the archive is too large, and all when they are too old', () => {
  const archive = new Archive(scratch().folder, storing({ archive: { max_bytes: 8000 } }));
  for (let i = 0; i < 200; i++) archive.addRun(run(i));
  archive.addLabels([['199', 'success']]);
  archive.maintain(Date.now() + 29 * DAY);
  expect(archive.bytes).toBeLessThanOrEqual(8000);
  expect(keys(archive).slice(0, 40)).toEqual(Array.from({ length: 40 }, (_, i) => String(199 - i)));
  expect(archive.readLabels().size).toBe(1);
  archive.maintain(Date.now() + 31 * DAY);
  expect([keys(archive), archive.readLabels().size]).toEqual([[], 0]);
});
