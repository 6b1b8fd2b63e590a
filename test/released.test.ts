// What past releases wrote, from synthetic runs, must open whole. See test/fixtures/released/README.md.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli, scratch } from './support/processes.js';
import { CLI, expectRecorded, RELEASES, recording } from './support/recordings.js';
import { ask, attributesById, spansOf, withService } from './support/released.mjs';

const scoredIn = (jsonLines) =>
  attributesById(
    jsonLines
      .trim()
      .split('\n')
      .flatMap((line) => spansOf(JSON.parse(line))),
  );

describe.each(RELEASES)('release %s', (release) => {
  const { heldOut, models, scores } = recording(release, 'files');

  test.each(Object.keys(scores))('score gives the recorded attributes %s', (name) => {
    const { file } = scratch();
    const { model, settings, output } = scores[name];
    // Some of these runs end on a tool's result, which past releases passed.
    const config = {
      ...settings,
      findings: { unfinished: 'off' },
      model: model && file('model.json', models[model].text),
    };
    const scored = cli(['score', '--config', file('config.yaml', JSON.stringify(config))], { input: heldOut });
    expect(scored.status, scored.stderr).toBe(0);
    expect(scored.stderr, 'the default "symbols" settings keep their digest').not.toMatch(/symbols/);
    if (model) expect(scored.stdout, 'the model keeps its version').toContain(`@${models[model].version}"`);
    expectRecorded({ spans: scoredIn(scored.stdout) }, { spans: scoredIn(output) });
  });

  test('its data directory opens with its runs, archive, labels, versions and decisions, and the runs go on', async () => {
    const { files, settings, clock, questions, answers } = recording(release, 'data-dir');
    const { folder } = scratch();
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text, 'latin1');
    }
    const service = { cli: CLI, clock, settings: { ...settings, data_dir: folder } };
    expectRecorded(await withService(service, (opened) => ask(opened, questions)), answers);
  });
});
