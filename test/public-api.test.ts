import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { convertRequest } from '../src/otlp/convert.js';
import { AgentFsmEngine } from '../src/sdk/engine.js';
import { configFrom } from '../src/sdk/options.js';
import { scoreTogether } from './support/engine.js';
import { scratch } from './support/processes.js';
import { hex, request, stuckRun, verdictsIn } from './support/spans.js';

const json = Buffer.from(JSON.stringify(request(stuckRun('t'))));

test.each(['json', 'protobuf'])('the engine scores a request in %s, and remembers its run', (encoding) => {
  const engine = new AgentFsmEngine();
  const scored = engine.score(new Uint8Array(convertRequest(json, 'json', encoding)), encoding);
  expect(verdictsIn(String(convertRequest(scored, encoding, 'json')))).toEqual(scoreTogether(stuckRun('t')));
  expect(engine.getRun(hex('t', 32))).toMatchObject({ steps: 6, alarm: true });
});

test('the engine names the cause of a bad config or request', () => {
  expect(() => new AgentFsmEngine({ config: { loop: {} } })).toThrow(/did you mean "loops"/);
  expect(() => new AgentFsmEngine().score('{"resourceSpans": [', 'json')).toThrow(/JSON/);
});

test("a limit that is set stands in the application's process, also where it equals the service's default", () => {
  const limits = { runs: 100_000, spans: 500_000 };
  expect(configFrom({ limits }).limits).toMatchObject(limits);
  expect(configFrom(scratch().file('config.yaml', 'limits: {runs: 100000}')).limits).toMatchObject({
    runs: 100_000,
    spans: 50_000,
  });
});

test('a program imports each entry point by name, and its options are type-checked', () => {
  const { folder, file } = scratch();
  mkdirSync(file('node_modules'));
  symlinkSync(process.cwd(), file('node_modules/otel-agent-fsm'));
  symlinkSync(`${process.cwd()}/node_modules/@types`, file('node_modules/@types'));
  file(
    'main.mts',
    `import { AgentFsmSpanProcessor } from 'otel-agent-fsm';
    import { ATTRIBUTES } from 'otel-agent-fsm/attributes';
    import { AgentFsmEngine } from 'otel-agent-fsm/engine';
    import { guardTools } from 'otel-agent-fsm/guards';
    const tools = guardTools({ add: { execute: (input: { a: number }) => input.a } }, { service: 'shop' });
    // @ts-expect-error
    const misused = () => tools.add.execute({ a: 'one' });
    new AgentFsmEngine({ config: { loops: { exempt: ['poll'] }, agents: [{ service: 'shop' }] } });
    // @ts-expect-error
    new AgentFsmSpanProcessor({ config: { loops: { repeats: 'three' } }, onError() {} });
    const key: 'agent_fsm.run.steps' = ATTRIBUTES['run.steps'];
    console.log(key);`,
  );
  const flags = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  const tsc = spawnSync(`${process.cwd()}/node_modules/.bin/tsc`, [...flags, 'main.mts'], { cwd: folder });
  expect(String(tsc.stdout)).toBe('');
  expect(String(execFileSync(process.execPath, [file('main.mjs')]))).toBe('agent_fsm.run.steps\n');
});

test('the guards load without the rest of the package or its dependencies', () => {
  const { folder, file } = scratch();
  cpSync('dist/sdk/guards', folder, { recursive: true });
  file('package.json', '{"type": "module"}');
  const main = file('main.js', "console.log(Object.keys(await import('./index.js')).join());");
  expect(String(execFileSync(process.execPath, [main]))).toBe('agentsGuard,guardTools\n');
});
