// Synthetic inputs in the shapes of public bug reports and emitters. Their right answers are model-labelled.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { readBatches } from '../src/files/read.js';
import { listSources } from '../src/files/sources.js';
import { replayRun } from '../src/insights/runs/replay.js';
import { collectRuns } from '../src/training/collect.js';
import { startEngine } from './support/engine.js';

const CASES = ['', '/files', '/findings', '/new-findings']
  .map((name) => `test/fixtures/cases${name}`)
  .flatMap((folder) =>
    Object.entries(JSON.parse(readFileSync(`${folder}/expected.json`, 'utf8'))).map(([file, expected]) => [
      `${folder}/${file}`,
      expected,
    ]),
  );

test.each(CASES)('%s gives its right answer', async (file, { why, source: _, cost, findings, ...expected }) => {
  const batches = async () => readBatches(await listSources([file]), { warn() {} });
  const scored = [];
  const { engine } = startEngine({ observer: { scored: ({ annotations }) => scored.push(annotations) } });
  for await (const { spans } of await batches()) engine.process(spans, 0);
  const steps = scored.filter(({ step }) => step).sort((a, b) => a.step - b.step);
  const symbols = [...new Map(steps.map(({ step, activity }) => [`${step} ${activity}`, activity])).values()];
  const runs = [];
  const config = parseConfig({});
  for await (const packed of collectRuns(await batches(), config))
    runs.push(replayRun(packed, undefined, config).summary);
  expect(steps).not.toEqual([]);
  const found = runs.flatMap((run) => run.findings.map(({ name }) => name));
  // A case lists the findings that it must show at least, or none.
  if (findings) expect(found, why).toEqual(findings.length > 0 ? expect.arrayContaining(findings) : []);
  expect(
    {
      symbols: symbols.filter((symbol) => symbol !== 'assistant:text'),
      loop: steps.some(({ loop }) => loop),
      failed_steps: new Set(steps.filter(({ failed }) => failed).map(({ step }) => step)).size,
      runs: runs.length,
      some_finding: found.length > 0,
      input_tokens: runs[0].inputTokens,
      output_tokens: runs[0].outputTokens,
    },
    why,
  ).toMatchObject(expected);
  if (cost) expect(runs[0].cost, why).toBeCloseTo(cost, 6);
});
