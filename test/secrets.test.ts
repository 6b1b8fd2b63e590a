import { chmodSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { connect } from '../src/cli/client.js';
import { loadConfig } from '../src/config/load.js';
import { writeWhole } from '../src/files/write.js';
import { withoutMessage } from '../src/service/telemetry/log.js';
import { cli, freePort, scratch } from './support/processes.js';
import { lines, request, tool } from './support/spans.js';

function thrownBy(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
}

test.each([
  ['alarm: { trace_url: "https://me:SECRET@ui/{trace_id}" }', 'alarm.trace_url: a user name or password'],
  ['notify: { console_url: "https://me:SECRET@ui" }', 'notify.console_url: a user name or password'],
  ['export: { headers: { authorization:Bearer SECRET } }', 'export.headers: Invalid key'],
  ['export: { url: "ftp://me:SECRET@host" }', 'export.url: expected an http'],
  ['api_token: *SECRET', 'not valid YAML: Unresolved alias'],
])('%s is refused without its secret', (yaml, words) => {
  const { message } = thrownBy(() => loadConfig(scratch().file('c.yaml', yaml), {}));
  expect(message).toContain(words);
  expect(message).not.toContain('SECRET');
});

test('a service that cannot be reached is named without its login', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const client = await connect({ url: `http://me:SECRET@${address}` });
  await expect(client('GET /v1/models')).rejects.toThrow(`cannot reach the service at http://${address}: `);
});

test('an unexpected error is logged by its type and place, without what it quotes', () => {
  const works = [() => JSON.parse('SECRET'), () => BigInt('x\n    at SECRET'), () => new URL('SECRET')];
  const logged = works.map((work) => withoutMessage(thrownBy(work)));
  const stack = expect.arrayContaining([expect.stringContaining('secrets.test.ts')]);
  expect(logged).toEqual([
    { type: 'SyntaxError', stack },
    { type: 'SyntaxError', stack },
    { type: 'TypeError', code: 'ERR_INVALID_URL', stack },
  ]);
  expect(JSON.stringify(logged)).not.toContain('SECRET');
});

test("scored spans are their owner's alone, and a private file stays so when it is replaced", async () => {
  const { file } = scratch();
  cli(['score', '-o', file('scored.jsonl')], { input: lines([request([tool('a')])]) });
  chmodSync(file('model.json', 'old'), 0o600);
  await writeWhole(file('model.json'), ['new']);
  expect(['scored.jsonl', 'model.json'].map((name) => statSync(file(name)).mode & 0o777)).toEqual([0o600, 0o600]);
});
