import { expect, test } from 'vitest';
import { loadConfig } from '../src/config/load.js';
import { scratch } from './support/processes.js';

const load = (yaml, env = {}, flags = []) => loadConfig(scratch().file('c.yaml', yaml), env, flags);

test('the default is loopback, and an empty file or section is fine', () => {
  expect(load('').listen).toBe('127.0.0.1:4318');
  expect(load('runs:\n').runs.idle_seconds).toBe(1800);
});

test('flags win over the environment, which wins over the file', () => {
  const env = {
    AGENT_FSM_LOOPS_REPEATS: '5',
    AGENT_FSM_LOOPS_EXEMPT: '[a, b]',
    AGENT_FSM_HASH_KEY: '123',
    AGENT_FSM_MODEL: 'env',
  };
  const config = load('loops: {repeats: 4}\nlog_level: warn', env, [
    { path: 'model', value: 'flag', source: '--model' },
  ]);
  expect(config).toMatchObject({
    loops: { repeats: 5, exempt: ['a', 'b'] },
    hash_key: '123',
    log_level: 'warn',
    model: 'flag',
  });
});

test.each([
  ['runs:\n  idle_secnds: 5', {}, /c\.yaml:2: unknown setting "runs.idle_secnds"; did you mean "runs.idle_seconds"/],
  ['repeats: 5', {}, /did you mean "loops.repeats"/],
  ['loops: {repeats: many}', {}, /c\.yaml:1: loops.repeats: .*expected number/],
  ['symbols: {rules: [{tool: "(", symbol: x}]}', {}, /symbols.rules.0.tool: not a valid regular expression/],
  ['a: [', {}, /c\.yaml: not valid YAML/],
  ['- a', {}, /expected object/],
  ['', { AGENT_FSM_LISTN: 'x' }, /did you mean AGENT_FSM_LISTEN/],
  ['', { AGENT_FSM_EXPORT_URL: 'localhost:4318' }, /AGENT_FSM_EXPORT_URL: export.url: expected an http/],
])('%j with %j is refused by name', (yaml, env, message) => {
  expect(() => load(yaml, env)).toThrow(message);
});

test('the variables that Kubernetes sets for a service called agent-fsm are not settings', () => {
  expect(load('', { AGENT_FSM_PORT: 'tcp://127.0.0.1:4318', AGENT_FSM_SERVICE_HOST: 'x' })).toEqual(load(''));
});

test('tabs, no-break spaces, quoted numbers and empty values are taken as meant', () => {
  expect(load('loops:\n\trepeats:\u00a0"4"\n\texempt:\n').loops).toEqual({ repeats: 4, exempt: [] });
});

test('tabs may stand for four spaces', () => {
  expect(load('symbols:\n  rules:\n\t- tool: a\n\t  symbol: b').symbols.rules).toEqual([{ tool: 'a', symbol: 'b' }]);
});

test('a file saved on Windows is read', () => {
  expect(load(Buffer.from('\ufeffloops:\r\n  exempt: [café]\r\n', 'utf16le')).loops.exempt).toEqual(['café']);
});
