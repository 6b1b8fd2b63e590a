// What is derived from content reaches no store unsealed, and a missing key costs nothing but that evidence.

import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Archive } from '../src/archive/archive.js';
import { packLiveRun, packRun, unpackRun } from '../src/archive/packed-run.js';
import { runRecord } from '../src/archive/topic-archive.js';
import { openKeyring } from '../src/config/key-file.js';
import { deriveKey, seal, temporaryKeyring, unseal } from '../src/config/keyring.js';
import { parseConfig } from '../src/config/parse.js';
import { MigratingArchive } from '../src/migrations/archive.js';
import { MigratingJournal } from '../src/migrations/journal.js';
import { finish } from '../src/otlp/work.js';
import { entriesOf, isSealed, readLog, writeLog } from '../src/runlog/lines.js';
import { fromBase64 } from '../src/runlog/packing.js';
import { FACT_LIST } from '../src/steps/fact-table.js';
import { Fingerprinter } from '../src/steps/hashing/fingerprint.js';
import { Journal } from '../src/store/journal.js';
import { Partitions } from '../src/training/partitions.js';
import { Changelog } from '../src/worker/changelog.js';
import { encodeMessage } from '../src/worker/repartition.js';
import { startEngine, storing } from './support/engine.js';
import { cli, scratch, serve, sink, until } from './support/processes.js';
import { RELEASES, recording } from './support/recordings.js';
import { agent, chat, request, tool } from './support/spans.js';
import { contentOf, filesIn } from './support/stored.js';
import { faultyRun, VARIED_RESOURCE, VARIED_SETTINGS, variedRun } from './support/varied.js';

const [ours, theirs] = [temporaryKeyring(), temporaryKeyring()];
const KEY = '["shop","","trace","t"]';
const named = { 'gen_ai.conversation.id': 'talk' };

const varied = [faultyRun(), ...[1, 2, 3, 4, 5, 6].map(variedRun)].map((spans) => {
  const { engine, send } = startEngine({ settings: VARIED_SETTINGS });
  send(spans, { resource: VARIED_RESOURCE });
  return [...engine.runs.all.values()][0].records;
});
const asEntries = (records) => records.map((record) => ({ record, annotations: {} }));
const recordsIn = (log, keyring) => entriesOf(readLog(log, keyring).lines).map(({ record }) => record);

/** Puts records through every store, and gives what each holds. */
function storedBy(records, keyring) {
  const { folder } = scratch();
  const [journal, changelog] = [new Journal(folder), new Changelog({ topic: 'changelog', partition: 0 })];
  const changed = (change) => [journal.record(change), changelog.record('runs', { ...change })];
  const { runs } = startEngine({ keyring, observer: { changed } }).engine;
  runs.keep(KEY, asEntries(records), 0);
  runs.settle();
  journal.close();
  const archive = new Archive(folder, { ...storing(), keyring });
  archive.addRun(packRun(KEY, records, {}));
  archive.close();
  const topics = { names: { runs: 'archive' }, partitions: 1, limits: new Map([['archive', 1e9]]) };
  const instructions = [{ kind: 'adopt', run: KEY, entries: asEntries(records) }];
  const valuesOf = (kafkaRecords) => kafkaRecords.map(({ value }) => value.toString('latin1')).join();
  return {
    journal: contentOf(join(folder, 'journal')),
    archive: contentOf(join(folder, 'archive')),
    changelog: valuesOf(changelog.take({})),
    archiveTopic: valuesOf([runRecord(topics, packRun(KEY, records, {}), keyring)]),
    repartition: valuesOf(encodeMessage({ spans: Buffer.alloc(0), instructions, notes: records }, 0, keyring)),
  };
}

test('no fact with `content` set reaches a store unsealed, nor anything in an action but its names', () => {
  const plants = [
    ...FACT_LIST.filter(({ content }) => content).map(({ name }) => (_, value) => ({ [name]: value })),
    ({ actions }, value) => ({ actions: actions.map((action) => ({ ...action, addedLater: value })) }),
    (_, value) => ({ unknown: [[900, value]] }),
  ];
  const [trace] = varied[0].map((record) => record.trace);
  const holds = (records, secret) => {
    const value = `secret-${secret}`;
    // Each is planted by itself, so that no other makes its record look secret.
    const calls = records.filter(({ actions }) => actions.length > 0);
    const planted = plants.map((plant, i) => {
      const call = calls[i % calls.length];
      return { ...call, trace, span: `span${i}`, ...plant(call, [value]) };
    });
    for (const [store, bytes] of Object.entries(storedBy(planted, ours)))
      expect([store, bytes.includes(calls[0].actions[0].symbol), bytes.includes(value)]).toEqual([store, true, false]);
    expect(writeLog(asEntries(planted))).toContain(value);
    expect(recordsIn(writeLog(asEntries(planted), ours), ours)).toEqual(planted);
  };
  fc.assert(fc.property(fc.constantFrom(...varied), fc.uuid(), holds), { seed: 1, numRuns: 10 });
});

test('without the key, runs that differ only in their content are stored alike', () => {
  const storedWith = (pin, word) => {
    const { engine, send } = startEngine({
      keyring: ours,
      settings: { rules: [{ name: 'pin', step: 'unlock', when: 'args.pin == "1234"', at_most: 5, per: ['pin'] }] },
    });
    const [args, status] = [
      { pin, account_id: `A-${pin}${pin}`, query: word },
      { code: 2, message: `no ${word}` },
    ];
    send([
      chat({ at: 1, user: `I have ${word}, and my PIN is ${pin}`, calls: [{ name: 'unlock', arguments: args }] }),
      tool('unlock', { at: 3, args, result: `${word} ${pin}` }),
      chat({ at: 5, status }),
      chat({ at: 7, text: `I have unlocked ${word}.` }),
    ]);
    const { log, records } = [...engine.runs.all.values()][0];
    return { records, open: recordsIn(log.text, theirs).map((record) => ({ ...record, locked: undefined })) };
  };
  const [one, other] = [storedWith('1234', 'asthma'), storedWith('9876', 'anaemia')];
  expect(one.records).not.toEqual(other.records);
  expect(one.open).toEqual(other.open);
  expect(one.open.flatMap(({ actions }) => actions.map(({ symbol }) => symbol))).toEqual([
    'tool:unlock',
    'tool:unlock',
    'assistant:error',
    'assistant:text',
  ]);
});

test('sealed facts come back whole after any number of moves between logs under other keys', () => {
  const holds = (records, keyrings) => {
    let log = writeLog(asEntries(records), ours);
    for (const keyring of keyrings) log = writeLog(asEntries(recordsIn(log, keyring).reverse()), keyring);
    const back = recordsIn(log, [...theirs, ...ours]);
    expect(keyrings.length % 2 ? back.reverse() : back).toEqual(records);
  };
  const keyrings = fc.array(fc.constantFrom(ours, theirs, [...theirs, ...ours]), { maxLength: 4 });
  fc.assert(fc.property(fc.constantFrom(...varied), keyrings, holds), { seed: 1, numRuns: 30 });
});

test('a block that has been changed is damage, and no two blocks share a nonce', () => {
  const blocks = [1, 2].map(() => seal(ours, Buffer.from('the same')));
  expect(blocks[0].subarray(4, 16)).not.toEqual(blocks[1].subarray(4, 16));
  expect([String(unseal(ours, blocks[0])), unseal(theirs, blocks[0])]).toEqual(['the same', undefined]);
  blocks[0][17] ^= 1;
  expect(() => unseal(ours, blocks[0])).toThrow('unable to authenticate');
});

test('a key gives what it gave when this block was sealed', () => {
  const block = Buffer.from('uQARwO0g1l0KCCwXAAAAAP/oZm7iDV5UsYD0QnxPuMChs8IWuma7lXyUbiOSNBg=', 'base64');
  expect(String(unseal([deriveKey(' a test key\n')], block))).toBe('sealed for good');
});

test('spill files hold nothing that can be read', () => {
  const { folder } = scratch();
  vi.stubEnv('TMPDIR', folder);
  onTestFinished(() => vi.unstubAllEnvs());
  const [partitions, item] = [new Partitions(), `${'secret '.repeat(400_000)}é\n`];
  for (const key of 'abababa') partitions.add(key, item);
  expect([filesIn(folder).length, contentOf(folder).includes('secret')]).toEqual([2, false]);
  const groups = [...partitions.groups()].map(([key, items]) => [key, items.filter((each) => each === item).length]);
  expect(Object.fromEntries(groups)).toEqual({ a: 4, b: 3 });
});

describe('a run whose key is missing', () => {
  /** Starts on a journal, sends spans, closes what is due and moves every run to a new segment. */
  function session(folder, keyring, spans, { settings, now = 0 } = {}) {
    const journal = new Journal(folder, 1);
    const { engine, send } = startEngine({ keyring, settings, observer: { changed: (each) => journal.record(each) } });
    engine.restore(journal.replay());
    const verdicts = spans.map((span) => send([span], { now })[0]);
    for (let trace = 0; trace < 40; trace++) {
      engine.runs.keep(KEY, asEntries([{ ...varied[0][0], span: `${trace}` }]), now);
      engine.runs.settle();
      engine.runs.release(KEY, engine.runs.all.get(KEY).records);
      engine.runs.settle();
      finish(journal.maintaining(engine.runs.all));
    }
    journal.close();
    return { verdicts, run: engine.runs.withId('talk')[0] };
  }
  const refund = (at, more) => tool('issue_refund', { at, args: { order_id: 'W1234567' }, result: 'done', ...more });

  test('keeps its steps, is not judged, and has its evidence again when the key is back', () => {
    const { folder } = scratch();
    session(folder, ours, [refund(1)]);
    const [first] = readdirSync(join(folder, 'journal'));
    // The step moves to a conversation meanwhile.
    const { run } = session(folder, theirs, [agent({ attributes: named })]);
    expect(readdirSync(join(folder, 'journal'))).not.toContain(first);
    expect(run.summary.steps).toBe(1);
    expect(run.summary.checks.no_content).toEqual(expect.arrayContaining(['repeated_write', 'loop']));
    const { verdicts } = session(folder, ours, [refund(99, { trace: 'next', attributes: named })]);
    expect(verdicts).toMatchObject([{ step: 2, 'found.repeated_write': true }]);
  });

  test('breaks no rule and invents no id for want of what its user said', () => {
    const { folder } = scratch();
    const settings = { rules: [{ name: 'ask', step: 'issue_refund', requires: { user: 'text.contains("yes")' } }] };
    const say = (at, user, more) => chat({ at, user, attributes: named, ...more });
    const look = { calls: [{ name: 'get_order', arguments: {} }] };
    session(folder, ours, [say(1, 'Hello', { text: 'Shall I refund?' })], { settings });
    session(folder, theirs, [say(3, 'yes, W1234567', look), tool('get_order', { at: 5, result: 'ok' })], { settings });
    const calls = [{ name: 'issue_refund', arguments: { order_id: 'W1234567' } }];
    const spans = [
      say(7, undefined, { calls }),
      refund(9),
      say(11, undefined, { text: 'There.' }),
      agent({ attributes: named }),
    ];
    const { verdicts, run } = session(folder, ours, spans, { settings });
    expect(verdicts.at(-1)).toMatchObject({ 'run.steps': 4, 'run.alarm': false });
    expect(run.summary.checks.no_content).toEqual(expect.arrayContaining(['rule ask', 'ungrounded_argument']));
  });
});

test.each(RELEASES)('what release %s stored is sealed where it lies, and keeps its age and every fact', (release) => {
  const { folder } = scratch();
  const written = new Date(Date.now() - 86_400_000);
  for (const [name, text] of Object.entries(recording(release, 'data-dir').files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, 'latin1');
    utimesSync(join(folder, name), written, written);
  }
  const config = storing();
  const open = () => {
    const [journal, archive] = [new MigratingJournal(folder, config), new MigratingArchive(folder, config)];
    const { engine } = startEngine({ keyring: config.keyring });
    const changes = [...journal.replay()];
    engine.restore(changes, () => undefined);
    const archived = [...archive.readRuns()];
    finish(journal.maintaining({ get: (key) => engine.stored(key) }));
    for (const _ of filesIn(join(folder, 'archive'))) finish(archive.sealing());
    journal.close();
    const live = [...engine.runs.all.values()].flatMap((run) => packLiveRun(run) ?? []);
    const runs = [...archived, ...live.sort((a, b) => a.key.localeCompare(b.key))];
    return {
      sealed: new Set(
        [...changes.map(({ log }) => log).filter(Boolean), ...archived.map(({ log }) => fromBase64(log))].map(isSealed),
      ),
      runs: runs.map((run) => ({ ...run, log: unpackRun(run, config.keyring) })),
    };
  };
  const [before, after] = [open(), open()];
  expect([before.sealed, after.sealed]).toEqual([new Set([false]), new Set([true])]);
  expect(after.runs).toEqual(before.runs);
  for (const file of filesIn(join(folder, 'archive')))
    expect(statSync(file).mtimeMs).toBeCloseTo(written.getTime(), -1);
});

describe('the default key', () => {
  const keyIn = (home, settings) => {
    vi.stubEnv('XDG_CONFIG_HOME', home);
    onTestFinished(() => vi.unstubAllEnvs());
    return openKeyring(parseConfig({ data_dir: 'data', ...settings }), () => {})[0].id;
  };

  test('is made once, for its owner alone, and only where something is kept', () => {
    const { folder, file } = scratch();
    keyIn(folder, { data_dir: undefined });
    keyIn(folder, { storage_key: 'given' });
    expect(readdirSync(folder)).toEqual([]);
    const id = keyIn(folder);
    const path = file('agent-fsm/key');
    expect([filesIn(folder), statSync(path).mode & 0o777]).toEqual([[path], 0o600]);
    const key = readFileSync(path, 'utf8');
    writeFileSync(path, `\ufeff${key.trim()}\r\n`, 'utf16le');
    expect([keyIn(folder), keyIn(folder, { storage_key: key })]).toEqual([id, id]);
  });

  test('is never put in the data directory, nor written over', () => {
    const { folder, file } = scratch();
    expect(() => keyIn(file('.config'), { data_dir: folder })).toThrow('would be in the data directory');
    mkdirSync(file('agent-fsm'));
    file('agent-fsm/key', '\n');
    expect(() => keyIn(folder)).toThrow('is empty');
  });

  test('that cannot be made stops the start, and the message says what to set', () => {
    const { file } = scratch();
    const env = { XDG_CONFIG_HOME: '', HOME: file('home', 'no folder') };
    const { status, stderr } = cli(['serve', '--listen', '127.0.0.1:0', '--data-dir', file('data')], { env });
    expect(status).toBe(1);
    expect(stderr).toMatch(
      /^agent-fsm: cannot create the storage key .*home\/.config\/agent-fsm\/key: .*AGENT_FSM_STORAGE_KEY/m,
    );
  });
});

test('with default settings, the data directory holds no hash of a PIN, and another key is reported at start', async () => {
  const [{ file }, { url }] = [scratch(), await sink()];
  const start = (home) =>
    serve(['--data-dir', file('data'), '--export', url], {
      XDG_CONFIG_HOME: file(home),
      AGENT_FSM_RUNS_SETTLE_SECONDS: '0.1',
    });
  const first = await start('first');
  await first.post(request([tool('unlock', { args: { pin: '4821' }, result: 'ok' }), agent()]));
  await until(() => first.metric('runs_closed_total{service="shop"}'));
  await first.stop();
  const hash = Buffer.alloc(4);
  hash.writeInt32LE(new Fingerprinter('agent-fsm').hash('4821'));
  const { engine, send } = startEngine();
  send([tool('unlock', { args: { pin: '4821' } })]);
  expect([...engine.runs.all.values()][0].log.text).toContain(hash.toString('latin1'));
  const stored = contentOf(file('data'));
  expect(stored).toContain('tool:unlock');
  for (const secret of [hash.toString('latin1'), readFileSync(file('first/agent-fsm/key'), 'utf8').trim()])
    expect(stored + first.stderr).not.toContain(secret);

  const second = await start('second');
  await until(() => second.metric('store_locked_total{store="archive"}'));
  expect(await second.metric('store_locked_total{store="journal"}')).toBe(1);
  expect(await second.metric('store_damage_total{store="archive"}')).toBe(0);
  expect(second.stderr).toMatch(/"missingKey":"key-[\da-f]{8}".*earlier_storage_keys/);
  expect(await (await fetch(`${second.url}/v1/problems`)).json()).toMatchObject({ runs: 1 });
});
