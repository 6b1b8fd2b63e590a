import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Archive } from '../src/archive/archive.js';
import { finish } from '../src/otlp/work.js';
import { Journal } from '../src/store/journal.js';
import { corpus } from './support/corpus.js';
import { startEngine, storing } from './support/engine.js';
import { learning } from './support/learning.js';
import { scratch, serve } from './support/processes.js';
import { tool } from './support/spans.js';

const ROOM = storing();
const firstFile = (folder, store) => join(folder, store, readdirSync(join(folder, store))[0]);
const edit = (path, change) => writeFileSync(path, change(readFileSync(path, 'latin1')), 'latin1');

function storedLabels(count) {
  const { folder } = scratch();
  const labels = Array.from({ length: count }, (_, i) => [`id${1000 + i}`, 'success']);
  new Archive(folder, ROOM).addLabels(labels);
  const read = () => {
    const damage = [];
    return { found: [...new Archive(folder, ROOM, (each) => damage.push(each)).readLabels()], damage };
  };
  return { labels, file: firstFile(folder, 'labels'), read };
}

const zeroed = (text, from, to) => text.slice(0, from) + '\0'.repeat(to - from) + text.slice(to);
const lineStart = (text, line) => text.split('\n', line).join('\n').length;

test.each([
  ['five bytes cut from the end', (text) => text.slice(0, -5), 199],
  ['a zeroed header', (text) => zeroed(text, 0, lineStart(text, 1) + 1), 200],
  ['a header whose version has become a later one', (text) => text.replace('"version":3', '"version":7'), 200],
  ['ten whole lines zeroed', (text) => zeroed(text, lineStart(text, 5), lineStart(text, 15) + 1), 190],
])('%s costs only the labels that it touches, and is reported', (_, change, left) => {
  const { file, read } = storedLabels(200);
  edit(file, change);
  const { found, damage } = read();
  expect([found.length, damage]).toMatchObject([left, [{ store: 'labels', file, count: 1 }]]);
});

test('whichever byte of a line is altered, it is reported and no wrong label is read', () => {
  const { labels, file, read } = storedLabels(4);
  const good = readFileSync(file);
  for (let at = good.indexOf('\n'); at < good.length; at++) {
    writeFileSync(file, Buffer.from(good).fill(good[at] ^ 1, at, at + 1));
    const { found, damage } = read();
    expect(damage).toHaveLength(1);
    expect(found.length).toBeGreaterThanOrEqual(2);
    expect(labels).toEqual(expect.arrayContaining(found));
  }
});

function openJournal(folder, segmentBytes) {
  const damage = [];
  const journal = new Journal(folder, segmentBytes, (each) => damage.push(each));
  const { engine, send } = startEngine({ observer: { changed: (change) => journal.record(change) } });
  engine.runs.restore(journal.replay());
  const save = (spans) => {
    const verdicts = send(spans, { now: 0 });
    finish(journal.maintaining(engine.runs.all));
    return verdicts;
  };
  return { damage, engine, save };
}

const alterLog = (line) => (text) =>
  text
    .split('\n')
    .map((each, i) => (i === line ? each.replace(/("log":".{8})(.)/, (_, a, b) => a + (b === 'A' ? 'B' : 'A')) : each))
    .join('\n');

test('altered base64 in the journal is found, and its run goes on from the spans before it', () => {
  const { folder } = scratch();
  const { save } = openJournal(folder);
  for (const at of [1, 3, 5]) save([tool('a', { at })]);
  const file = firstFile(folder, 'journal');
  edit(file, alterLog(2));
  const second = openJournal(folder);
  expect(second.damage).toMatchObject([
    { file, cause: expect.stringMatching(/lines/), count: 1 },
    { file, cause: expect.stringMatching(/lack a piece/), count: 1 },
  ]);
  expect(second.save([tool('a', { at: 7 })])[0].step).toBe(2);
  // The run has been written whole, and the damaged segment freed.
  const third = openJournal(folder);
  expect([third.damage.length, third.save([tool('a', { at: 9 })])[0].step]).toEqual([0, 3]);
});

test('one bad spot in the journal costs few of the runs of a large request', () => {
  const { folder } = scratch();
  openJournal(folder).save(Array.from({ length: 500 }, (_, trace) => tool('a', { trace })));
  edit(firstFile(folder, 'journal'), alterLog(3));
  const { size } = openJournal(folder).engine.runs.all;
  expect([size > 475, size < 500]).toEqual([true, true]);
});

test('the pieces that freed segments leave behind are not damage', () => {
  const { folder } = scratch();
  const { save } = openJournal(folder, 1024);
  for (let at = 0; at < 150; at++) {
    save([tool('a', { trace: at % 3, at })]);
    if (at % 10 === 0) expect(openJournal(folder, 1024).damage).toEqual([]);
  }
  expect(readdirSync(join(folder, 'journal'))).not.toContain('0000000001.jsonl');
});

test('a service skips bad archive entries, and starts whatever has become of its models', async () => {
  const it = await learning();
  const damageIn = (store) => it.service.metric(`store_damage_total{store="${store}"}`);
  const inModels = (name) => join(it.dataDir, 'models', name);
  await it.send(corpus(150));
  const { version: first } = await it.rebuild();
  const good = it.file('good.json', readFileSync(inModels(`${first}.json`)));
  await it.service.stop();

  const archive = new Archive(it.dataDir, ROOM);
  const [run] = archive.readRuns();
  archive.addRun({ ...run, key: 'no key' });
  archive.addRun({ ...run, key: '["shop","","trace","cut"]', log: run.log.slice(0, 40) });
  await it.restart();
  await it.send(corpus(50, { seed: 2 }));
  const { version: second, coverage } = await it.rebuild({ force: true });
  expect([second === first, coverage[0].runs]).toEqual([false, 200]);
  // While it runs, the service has a good copy.
  rmSync(inModels(`${second}.json`));
  expect((await it.rebuild()).agents[0].reason).toMatch(/no better/);
  expect([await damageIn('archive'), await damageIn('models')]).toEqual([2, 1]);
  expect(it.service.stderr).toContain(join(it.dataDir, 'archive', '0000000002.jsonl'));

  expect((await it.probe()).model).toBe(`shop@${second}`);
  edit(inModels(`${second}.json`), (text) => text.replace(/"runs":\d/, '"runs":9'));
  await it.restart();
  expect([(await it.probe()).model, await damageIn('models')]).toEqual([`shop@${first}`, 1]);
  expect(it.service.stderr).toContain(`"current":"${second}","using":"${first}"`);
  expect((await it.api('GET /v1/models')).current).toBe(first);

  rmSync(inModels(`${first}.json`));
  await it.restart();
  expect(await it.probe()).toSatisfy(({ step, model }) => step === 1 && !model);
  await it.service.stop();

  writeFileSync(inModels('registry.json'), '{"form');
  expect(it.cli('models')).toMatchObject({ status: 0, stderr: expect.stringContaining(inModels('registry.json')) });
  it.service = await serve(['--data-dir', it.dataDir, '--export', it.destination.url, '--model', good]);
  expect((await it.probe()).model).toBe(`shop@${first}`);
  const names = readdirSync(inModels(''));
  expect(names).toContain(`${second}.json`);
  expect(readFileSync(inModels(names.find((name) => name.includes('damaged'))), 'utf8')).toBe('{"form');
});
