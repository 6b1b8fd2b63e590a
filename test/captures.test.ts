// Spans captured from real Python frameworks by test/fixtures/python/capture.py.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { expectTruth } from './support/truth.js';

const FOLDER = 'test/fixtures/python/spans';

test.each(Object.entries(JSON.parse(readFileSync(`${FOLDER}/truth.json`, 'utf8'))))(
  '%s gives the steps that its script took',
  (file, truth) => {
    const requests = gunzipSync(readFileSync(`${FOLDER}/${file}`))
      .toString()
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(requests.length).toBeGreaterThan(3);
    expectTruth(
      requests.flatMap((request) => new JsonBatch(request).spans),
      truth,
    );
  },
);
