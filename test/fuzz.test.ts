// Seeded, and quick by default. FUZZ_ROUNDS makes it longer.
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../src/config/input-error.js';
import { readBatches } from '../src/files/read.js';
import { listSources } from '../src/files/sources.js';
import { seeded } from '../src/ml/random.js';
import { decodeBatch } from '../src/otlp/batch.js';
import { convertRequest } from '../src/otlp/convert.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { parseJson } from '../src/otlp/json-document.js';
import { scanningJson } from '../src/otlp/json-scan.js';
import { DecodeError } from '../src/otlp/limits.js';
import { splitRequest } from '../src/otlp/proto-select.js';
import { finish } from '../src/otlp/work.js';
import { readLog, writeLog } from '../src/runlog/lines.js';
import { WIRE_KEYS } from '../src/signals/attributes.js';
import { inputMessages, latestMessages } from '../src/steps/content/messages.js';
import { openRecord } from '../src/worker/requests.js';
import { startEngine } from './support/engine.js';
import { protobuf } from './support/kafka.js';
import { scratch } from './support/processes.js';
import { chat, request, span, spansIn, stuckRun } from './support/spans.js';

const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 3000);
const options = { timeout: 120_000 + 20 * ROUNDS };

const FOLDER = 'test/fixtures/python/spans';
const captured = readdirSync(FOLDER)
  .filter((name) => name.includes('.healthy.'))
  .flatMap((name) =>
    String(gunzipSync(readFileSync(`${FOLDER}/${name}`)))
      .trim()
      .split('\n'),
  )
  .flatMap((line) => spansIn(JSON.parse(line)))
  .filter((each) => JSON.stringify(each).length < 4000);
const small = [
  stuckRun('t', 2),
  [
    span({ attributes: { map: { list: [1, 2.5, true] }, é: '"\\' } }),
    { spanId: 'ab', attributes: [] },
    { spanId: 'cd' },
  ],
];
const REQUESTS = [...Array(20).fill(small).flat(), ...captured.map((each) => [each])].map((spans) => request(spans));
const SEEDS = { json: REQUESTS.map((each) => Buffer.from(JSON.stringify(each))), protobuf: REQUESTS.map(protobuf) };
const TOKENS = [...'"\\{}[],: 0-e\n', '\\u', 'null', '\xff\xff\xff\xff\x0f', '\x00', '\x0a\x7f', '\x80'].map((text) =>
  Buffer.from(text, 'latin1'),
);

/** Copies of the seeds, each with up to three pieces replaced, cut out or repeated. */
function* mutants(seeds, rounds = ROUNDS) {
  const random = seeded(1);
  const upTo = (count) => Math.floor(count * random());
  for (let round = 0; round < rounds; round++) {
    let bytes = seeds[upTo(seeds.length)];
    for (let edits = upTo(4); edits > 0; edits--) {
      const [at, from] = [upTo(bytes.length), upTo(bytes.length)];
      const piece = [TOKENS[upTo(TOKENS.length)], Buffer.of(upTo(256)), bytes.subarray(from, from + upTo(40))][upTo(3)];
      bytes = Buffer.concat([
        bytes.subarray(0, at),
        piece,
        bytes.subarray(at + (random() < 0.7 ? piece.length : upTo(40))),
      ]);
    }
    yield bytes;
  }
}

/** The result, or nothing if the input was refused as it should be. Any other error fails the test. */
function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
  }
}

test.each(['protobuf', 'json'])(
  'damaged %s is refused, or is scored and comes out with all its spans',
  options,
  (encoding) => {
    const { engine } = startEngine();
    let accepted = 0;
    for (const bytes of mutants(SEEDS[encoding])) {
      const record = unlessRefused(() => openRecord(bytes));
      if (record)
        expect(splitRequest(record.bytes, 1).flatMap((part) => decodeBatch(part, 'protobuf').spans)).toHaveLength(
          record.spans.length,
        );
      const batch = unlessRefused(() => decodeBatch(bytes, encoding));
      if (!batch) continue;
      const scored = batch.encode(engine.process(batch.spans, 1e7 * accepted++));
      expect(decodeBatch(scored, encoding).spans.map(({ spanId }) => spanId)).toEqual(
        batch.spans.map(({ spanId }) => spanId),
      );
    }
    expect(accepted / ROUNDS).toBeGreaterThan(0.3);
    expect(accepted / ROUNDS).toBeLessThan(0.9);
  },
);

test('whatever JSON the scanner takes, it reads and writes as the parser does', options, () => {
  const plain = (attributes) => attributes.keys.map((key, i) => [key, attributes.at(i)]);
  const viewOf = ({ resource, attributes, events, listEnd: _, ...rest }) => [
    rest,
    plain(resource),
    plain(attributes),
    events.map((each) => [each.name, plain(each.attributes)]),
  ];
  let taken = 0;
  for (const bytes of mutants(SEEDS.json)) {
    const scanned = finish(scanningJson(bytes));
    if (!scanned) continue;
    taken++;
    const parsed = new JsonBatch(parseJson(bytes));
    expect(scanned.spans.map(viewOf)).toEqual(parsed.spans.map(viewOf));
    const [ours, theirs] = [scanned, parsed].map(
      (batch) =>
        new JsonBatch(
          parseJson(batch.encode({ keys: WIRE_KEYS, spans: batch.spans.map(() => ({ risk: 1 / 3, reason: 'é"' })) })),
        ),
    );
    expect(ours.spans.map(viewOf)).toEqual(theirs.spans.map(viewOf));
  }
  expect(taken / ROUNDS).toBeGreaterThan(0.3);
});

test('reading a history from its end gives what parsing all of it does', options, () => {
  const text = fc
    .array(fc.constantFrom('"', '\\', '}', '{', '],', 'é', '😀', '\n', ' role', 'x'.repeat(700)), { maxLength: 8 })
    .map((parts) => parts.join(''));
  const message = fc.record({
    role: fc.constantFrom('user', 'tool', 'assistant', 'ai'),
    content: text,
    extra: fc.jsonValue({ maxDepth: 1 }),
  });
  const same = (messages, indent, encoding) => {
    const whole = inputMessages(JSON.parse(JSON.stringify(messages)));
    for (const wrapped of [false, true]) {
      const history = JSON.stringify(wrapped ? { model: 'm', contents: messages } : messages, null, indent);
      const bytes = convertRequest(Buffer.from(JSON.stringify(request([chat({ input: history })]))), 'json', encoding);
      const { attributes } = decodeBatch(bytes, encoding).spans[0];
      expect(inputMessages(history)).toEqual(whole);
      expect(latestMessages(attributes, 'gen_ai.input.messages', wrapped) ?? whole).toEqual(whole);
    }
  };
  fc.assert(
    fc.property(
      fc.array(message, { maxLength: 30, size: 'max' }),
      fc.nat(2),
      fc.constantFrom('json', 'protobuf'),
      same,
    ),
    { seed: 1, numRuns: ROUNDS / 10 },
  );
  // What lies before the last reply is not read, so damage there costs nothing.
  expect(inputMessages('[{not json, {"role":"assistant"}, {"role":"user","content":"hi"}]')).toMatchObject([
    { text: 'hi' },
  ]);
});

test('a damaged file is read, or refused by its name', options, async () => {
  const { file } = scratch();
  const transcript = Buffer.from(
    JSON.stringify({ id: 1, messages: [{ role: 'assistant', tool_calls: [{ function: { name: 'a' } }] }] }),
  );
  const framed = SEEDS.protobuf
    .slice(0, 2)
    .map((bytes) => Buffer.concat([Buffer.from(bytes.length.toString(16).padStart(8, '0'), 'hex'), bytes]));
  let refused = 0;
  for (const bytes of mutants([...SEEDS.json.slice(0, 2), SEEDS.protobuf[0], ...framed, transcript], ROUNDS / 5)) {
    try {
      for await (const batch of readBatches(await listSources([file('spans', bytes)]), { warn() {} }))
        batch.encode({ spans: [] });
    } catch (error) {
      expect([error instanceof InputError, error.message], error.stack).toEqual([
        true,
        expect.stringContaining(file('spans')),
      ]);
      refused++;
    }
  }
  expect(refused).toBeGreaterThan(0);
});

test('a damaged log ends early rather than throwing or running on', options, () => {
  const { engine, send } = startEngine();
  send(stuckRun('t'));
  const lines = [...[...engine.runs.all.values()][0].entries.values()];
  for (const bytes of mutants([Buffer.from(writeLog(lines), 'latin1')]))
    expect(readLog(bytes.toString('latin1')).lines.length).toBeLessThan(bytes.length / 2);
});
