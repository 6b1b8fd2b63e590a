import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { accessContract } from './support/access-contract.js';
import { cli, scratch, serve, until } from './support/processes.js';

accessContract((file) => ({ data_dir: file('data') }));

test.each([
  [{ tokens: [{ token: 'SECRET' }, { token: 'SECRET', role: 'write' }] }, 'two entries have the same token'],
  [{ api_token: 'SECRET', tokens: [{ token: 'SECRET' }] }, 'one of them is the api_token'],
  [{ tokens: [{ token: 'SECRET', services: [] }] }, 'tokens.0.services'],
  [{ tokens: [{ token: 'SECRET', role: 'admin' }] }, 'tokens.0.role'],
  [{ traces: { url: 'http://jaeger' } }, 'give both "api" and "url"'],
  [{ traces: { api: 'tempo', url: 'http://me:SECRET@tempo' } }, 'a user name or password'],
])('settings that would give more than was meant are refused (%#)', (settings, cause) => {
  expect(() => parseConfig(settings)).toThrow(cause);
  expect(() => parseConfig(settings)).not.toThrow('SECRET');
});

test('a reload revokes a token, and a command says which token it sends', async () => {
  const config = scratch().file('config.yaml', 'tokens: [{ token: old }]');
  const service = await serve(['--config', config]);
  const releases = (token) => cli(['releases', '--url', service.url], { env: { AGENT_FSM_API_TOKEN: token } });
  expect(releases('old').status).toBe(0);
  writeFileSync(config, 'tokens: [{ token: new }]');
  service.child.kill('SIGHUP');
  await until(() => service.stderr.includes('settings reloaded'));
  expect(releases('old').stderr).toMatch(/that token is wrong.*AGENT_FSM_API_TOKEN/);
  expect(releases('new').status).toBe(0);
});
