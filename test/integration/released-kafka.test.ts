// The topics that past releases wrote, from synthetic runs, must open whole. See test/fixtures/released/README.md.
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { openEnvelope } from '../../src/kafka/envelope.js';
import { startBroker } from '../support/broker.mjs';
import { CLI, expectRecorded, RELEASES, recording } from '../support/recordings.js';
import { askWorker, connect, follow, load } from '../support/released-kafka.mjs';

test.each(RELEASES)(
  'a worker takes over the topics of release %s: backlog, runs, archive, labels, versions and decisions',
  { timeout: 300_000 },
  async (release) => {
    const recorded = recording(release, 'kafka');
    // The worker's clock is set back to the recording's, so by the broker's all that it archives has long expired.
    const broker = await startBroker(() => ['log.cleaner.backoff.ms=3600000', 'log.initial.task.delay.ms=3600000']);
    onTestFinished(() => broker.stop());
    await load(connect([broker.address]), recorded);
    expectRecorded(await askWorker(CLI, [broker.address], recorded), recorded.answers);

    const admin = connect([broker.address]).admin();
    onTestFinished(() => admin.disconnect());
    const { group } = recorded.settings.kafka;
    for (const topic of ['archive', 'labels'])
      for (const { low, high } of await admin.fetchTopicOffsets(`${group}.${topic}`))
        expect(low, 'it is emptied').toBe(high);
    const { records, catchUp, close } = await follow(connect([broker.address]), [`${group}.state`]);
    await catchUp().finally(close);
    const moved = (kind) =>
      new Set(records.flatMap(({ key, value }) => (value && key.startsWith(`${kind} `) ? key : []))).size;
    const stored = (name) => {
      const record = recorded.records.findLast(({ key }) => key === `0 ${name}.json`);
      return record ? JSON.parse(gunzipSync(openEnvelope(Buffer.from(record.value, 'latin1'), '').rest)) : {};
    };
    const { problems = [], alarms = [], waiting = [], told = [] } = { ...stored('triage'), ...stored('notifications') };
    expect(['triage', 'feedback', 'message', 'sent'].map(moved)).toEqual(
      [problems, alarms, waiting, told].map(({ length }) => length),
    );
  },
);
