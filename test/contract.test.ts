// What must hold for every fact and every signal. A new one is checked as soon as it is listed.
import { describe, expect, test } from 'vitest';
import { temporaryKeyring } from '../src/config/keyring.js';
import { parseConfig } from '../src/config/parse.js';
import { Cursor } from '../src/engine/score/cursor.js';
import { seeded, shuffled } from '../src/ml/random.js';
import { readLog, writeLog } from '../src/runlog/lines.js';
import { ATTRIBUTES } from '../src/signals/attributes.js';
import { findingsOf } from '../src/signals/detect.js';
import { ALL_SIGNALS, foldStep } from '../src/signals/fold.js';
import { SignalState } from '../src/signals/state.js';
import { keyCheck, WORD_COLUMNS, wordScore } from '../src/signals/words.js';
import { FACT_LIST, withoutContent } from '../src/steps/fact-table.js';
import { makesSteps } from '../src/steps/record.js';
import { learnFrom, startEngine } from './support/engine.js';
import { request } from './support/spans.js';
import { captureOff, faultyRun, VARIED_RESOURCE, VARIED_SETTINGS, variedRun } from './support/varied.js';

const [settings, resource] = [VARIED_SETTINGS, VARIED_RESOURCE];
const config = parseConfig(settings);
const keyring = temporaryKeyring();
const runs = [faultyRun(), ...[1, 2, 3, 4, 5, 6].map(variedRun)];
const models = await learnFrom(
  Array.from({ length: 30 }, (_, n) => request(variedRun(100 + n), resource)),
  settings,
);
// Without labels a model has no words, so it is lent some weights.
const weights = Array.from({ length: WORD_COLUMNS }, seeded(1));
models.all[0].baselineFor(true).words = { seen: weights, recent: weights, llms: [], key: keyCheck(config.hash_key) };

/** The entries of a run whose spans come in these requests, by start time. */
function entriesAfter(requests, limits) {
  const { engine, send } = startEngine({ settings: { ...settings, limits }, models, keyring });
  for (const spans of requests) send(spans, { resource });
  const [run] = engine.runs.all.values();
  return [...run.entries.values()].sort((a, b) => a.record.start - b.record.start);
}

const recordsAfter = (...given) => entriesAfter(...given).map(({ record }) => record);
const singly = (spans) => spans.map((span) => [span]);
const entries = runs.flatMap((spans) => entriesAfter([spans]));
const records = entries.map(({ record }) => record);
const unpacked = readLog(writeLog(entries)).lines;
const uncaptured = runs.flatMap((spans) => recordsAfter([captureOff(spans)]));
const lateAndTwice = runs.flatMap((spans) => recordsAfter(singly(shuffled([...spans, ...spans], seeded(1)))));

const doubled = (spans) => spans.flatMap((span) => [[span], [span]]);
const repacked = runs.slice(0, 2).flatMap((spans) => entriesAfter(doubled(spans), { awake_spans: 1 }));
const undisturbed = runs.slice(0, 2).flatMap((spans) => entriesAfter(singly(spans)));

// No span has the first two without logs, so logs.test.ts checks them. The next takes 257 calls, which check.test.ts
// makes, and the last a missing key, as in sealing.test.ts.
describe.each(FACT_LIST.filter(({ name }) => !['logged', 'written', 'moreCalls', 'locked'].includes(name)))(
  'the fact $name',
  ({ name }) => {
    const valuesIn = (some) => some.map((record) => record[name]);

    test('shows in the varied runs, and holds none of their text', () => {
      expect(valuesIn(records).filter((value) => value !== undefined)).not.toEqual([]);
      expect(JSON.stringify(valuesIn(records))).not.toMatch(/order|hunter|pytest|policy|parcel|77120/);
    });

    test('comes back from a log as it was', () => {
      expect(valuesIn(unpacked.map(({ record }) => record))).toEqual(valuesIn(records));
    });

    test('is masked to what content capture off would give', () => {
      const comparable = (value) =>
        name === 'actions'
          ? value.map(({ symbol, kind, tool, callId, content, target }) => [
              symbol,
              kind,
              tool,
              callId,
              content,
              target,
            ])
          : value;
      expect(valuesIn(records.map(withoutContent)).map(comparable)).toEqual(valuesIn(uncaptured).map(comparable));
    });

    test('is the same when spans come late and twice', () => {
      expect(valuesIn(lateAndTwice)).toEqual(valuesIn(records));
    });
  },
);

function cursorOver(some, reading = false) {
  const cursor = new Cursor(models.all[0], config);
  for (const record of some.filter(makesSteps)) {
    cursor.insert(record);
    if (reading) cursor.read(record);
  }
  return cursor;
}

const whole = runs.map((spans) => recordsAfter([spans]));

describe.each(ALL_SIGNALS)('the signal $name', (signal) => {
  const states = models.all[0].main.states;
  const names = Object.keys(signal.attributes ?? {});
  const own = ({ annotations }) => names.map((name) => annotations[name]);

  /** All that the signal says of a state. */
  function readingOf(state) {
    const out = {};
    const found = findingsOf(state, { of: 'run' }).find(({ detector }) => detector.name === signal.name);
    const finding = found && [found.step.index, found.count, found.detector.explain(state, found.step, found.count)];
    if (found) out[`found.${signal.name}`] = true;
    signal.annotate?.(state, out);
    signal.report?.([state], out);
    const symptoms = Object.values(signal.symptoms?.(states) ?? {}).map(({ now, peak }) => [now(state), peak?.(state)]);
    const features = Object.values(signal.features ?? {}).map(([, read]) => read(state));
    const byState = Object.values(signal.stateFeatures ?? {}).map(([, read]) => read(state, 0));
    return { out, finding, symptoms, features, byState, words: signal.name === 'words' && wordScore(state) };
  }
  const readings = whole.map((some) => readingOf(cursorOver(some).total()));

  test('says something of the varied runs, in finite features and the attributes that it declares', () => {
    const said = whole.flatMap((some) => {
      const cursor = cursorOver(some);
      return cursor.seekEnd().map((_, i) => readingOf(cursor.stateAt(i + 1)));
    });
    expect(new Set(said.map((each) => JSON.stringify(each))).size).toBeGreaterThan(1);
    expect(said.flatMap(({ features }) => features).filter((value) => !Number.isFinite(value))).toEqual([]);
    expect(new Set(said.flatMap(({ out }) => Object.keys(out)))).toEqual(new Set(names));
    for (const name of names) expect(ATTRIBUTES[name]).toBe(signal.attributes[name]);
  });

  test('goes on from a copy of the array as from the state itself', () => {
    for (const [i, some] of whole.entries()) {
      const cursor = cursorOver(some);
      const half = cursor.stateAt(cursor.seekEnd().length >> 1);
      const copy = Object.assign(new SignalState(half.context).copyFrom(half), { timeline: half.timeline });
      // Whatever the signal kept outside the array would now be another run's.
      cursorOver(whole.at(i - 1)).total();
      while (copy.count < cursor.steps.length) foldStep(copy);
      expect(readingOf(copy)).toEqual(readings[i]);
    }
  });

  test('ends the same when spans come late', () => {
    const late = whole.map((some) => readingOf(cursorOver(shuffled(some, seeded(2)), true).total()));
    expect(late).toEqual(readings);
  });

  test('ends the same after packing, and its attributes come back from a log', () => {
    const packed = (some) => readLog(writeLog(some.map((record) => ({ record, annotations: {} })))).lines;
    expect(whole.map((some) => readingOf(cursorOver(packed(some).map(({ record }) => record)).total()))).toEqual(
      readings,
    );
    expect(unpacked.map(own)).toEqual(entries.map(own));
  });

  test('reads masked records as it reads spans without content', () => {
    for (const i of [0, 1]) {
      const masked = readingOf(cursorOver(whole[i].map(withoutContent)).total());
      expect(masked).toEqual(readingOf(cursorOver(recordsAfter([captureOff(runs[i])])).total()));
    }
  });

  test('is not moved by duplicates, or by its run being packed away between spans', () => {
    expect(repacked.map(own)).toEqual(undisturbed.map(own));
  });
});

test('no two signals share a name, and no two features do', () => {
  const features = ALL_SIGNALS.flatMap(({ features = {} }) => Object.keys(features));
  for (const names of [ALL_SIGNALS.map(({ name }) => name), features]) expect([...new Set(names)]).toEqual(names);
});
