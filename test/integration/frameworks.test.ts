import { spawnSync } from 'node:child_process';
import { beforeAll, expect, test } from 'vitest';
import { JsonBatch } from '../../src/otlp/json-batch.js';
import { serve, sink } from '../support/processes.js';
import { spansIn, verdictOf } from '../support/spans.js';
import { expectTruth } from '../support/truth.js';
import { AGENTS as cwd, installAgents } from './agents/install.js';

beforeAll(installAgents, 600_000);

test.each([
  ...['vercel-6', 'vercel-7', 'openai-agents'].flatMap((framework) =>
    ['healthy', 'stuck', 'healthy --content-off', 'stuck --content-off', 'healthy --sdk 3'].map(
      (rest) => `${framework} ${rest}`,
    ),
  ),
  'vercel-6 stream',
  'vercel-7 stream',
  'openai-agents handoff',
  'vercel-7 stuck --sdk old',
])('%s: the steps are those of the script, and the processor agrees with the service', async (command) => {
  const { stdout, stderr } = spawnSync(process.execPath, ['run.mjs', ...command.split(' ')], { cwd, encoding: 'utf8' });
  const requests = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const { truth } = requests.pop();
  const loop = command.includes('stuck') && !command.includes('--content-off');
  expectTruth(
    requests.flatMap((request) => new JsonBatch(request).spans),
    { ...truth, loop },
  );
  expect(stderr.match(/agent-fsm: .{0,35}/g)).toEqual(
    command.includes('old') ? [expect.stringContaining('too old')] : null,
  );

  const destination = await sink();
  const service = await serve(['--export', destination.url]);
  for (const request of requests) await service.post(request);
  const inProcess = requests.flatMap(spansIn).map(verdictOf);
  expect(inProcess.at(-1)['run.steps']).toBe(truth.tools.length + truth.replies);
  expect(inProcess).toEqual(destination.spans.map(verdictOf));
});
