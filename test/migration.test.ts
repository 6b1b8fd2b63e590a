// The three documents that release bdae8f7 kept beside its models. test/released.test.ts asks for their answers too.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { RELEASES } from '../src/archive/registry-releases.js';
import { FEEDBACK, TRIAGE } from '../src/archive/triage.js';
import { parseConfig } from '../src/config/parse.js';
import { openDataDir } from '../src/service/data-dir.js';
import { MESSAGES, messageKey, SENT, targetName } from '../src/service/notify/messages.js';
import { hooks } from './support/hooks.js';
import { scratch, serve, until } from './support/processes.js';
import { recording } from './support/recordings.js';

const { files } = recording('bdae8f7', 'data-dir');
const [releases, triage, notifications] = ['releases', 'triage', 'notifications'].map((name) =>
  JSON.parse(files[`models/${name}.json`]),
);

function write(folder, documents) {
  mkdirSync(join(folder, 'models'), { recursive: true });
  for (const [name, content] of Object.entries(documents))
    writeFileSync(join(folder, 'models', `${name}.json`), JSON.stringify(content));
}

async function opened(folder, onDamage = expect.fail) {
  const { stateLog, close } = await openDataDir(parseConfig({ data_dir: folder }), onDamage);
  close();
  return stateLog.state;
}

test('every record moves into the state, also after a crash that left the files behind', async () => {
  const { folder } = scratch();
  for (const left of [{ releases, triage, notifications }, { triage, notifications }, {}]) {
    write(folder, left);
    const state = await opened(folder);
    expect([TRIAGE, FEEDBACK, SENT].map((kind) => state.all(kind).size)).toEqual(
      [triage.problems, triage.alarms, notifications.told].map(({ length }) => length),
    );
    expect([...state.all(MESSAGES)]).toEqual(notifications.waiting.map((message) => [messageKey(message), message]));
    expect([...state.all(RELEASES).values()].flat()).toEqual(releases.releases);
    expect(readdirSync(join(folder, 'models'))).toEqual([]);
  }
});

test('an early verdict claims nothing, and a file that is damaged is reported and set aside', async () => {
  const [{ folder }, damage] = [scratch(), []];
  write(folder, { releases: { ...releases, releases: [{ ...releases.releases[1], status: 'undecided' }] }, triage: 7 });
  const state = await opened(folder, ({ file }) => damage.push(file));
  expect([...state.all(RELEASES).values()].flat()).toMatchObject([{ verdict: 'too_few_runs' }]);
  expect([damage, readdirSync(join(folder, 'models'))]).toEqual([
    [join(folder, 'models', 'triage.json')],
    [expect.stringMatching(/^triage\.json\.damaged-/)],
  ]);
});

test('the messages that were waiting are delivered', async () => {
  const [{ folder }, hook] = [scratch(), await hooks()];
  const waiting = notifications.waiting.map((each) => ({ ...each, to: targetName({ url: hook.url, format: 'json' }) }));
  write(folder, { notifications: { ...notifications, waiting } });
  await serve(['--data-dir', folder], { AGENT_FSM_ALARM_WEBHOOK_URL: hook.url });
  await until(() => hook.posts.length >= waiting.length);
  expect(hook.posts.map(({ body }) => body)).toEqual(expect.arrayContaining(waiting.map(({ notice }) => notice.json)));
});
