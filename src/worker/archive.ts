import { isLabelList, isPackedRun, type PackedRun, sealedLogOf } from '../archive/packed-run.js';
import type { Keyring } from '../config/keyring.js';
import type { Outcome } from '../config/outcome.js';
import type { Labels } from '../files/labels.js';
import type { Connection } from '../kafka/connection.js';
import { partitionOf } from '../kafka/partitioner.js';
import { type ConsumerRecord, offsetsAt, readRange } from '../kafka/read.js';
import type { ProducerRecord } from '../kafka/write.js';
import { parseRunKey } from '../runlog/run-key.js';
import type { OnDamage } from '../store/damage.js';
import type { Stores } from '../training/rebuild/job.js';
import { envelope, logEnvelope, openEnvelope } from './envelope.js';
import { roomIn, type Topics } from './topics.js';

const LABELS_A_RECORD = 1000;
/** Kafka reads only forwards, so the newest runs are reached by going back this many offsets at a time. */
const STRIDE = 1000;
export const RETRY_LIMIT = { ms: 60_000 };
const SKIPPED = { cause: 'damaged records are skipped', count: 1 };

export function runRecord(topics: Topics, run: PackedRun, keyring: Keyring): ProducerRecord {
  const topic = topics.names.archive;
  const value = logEnvelope({ ...run, log: undefined }, Buffer.from(sealedLogOf(run, keyring), 'base64'));
  if (value.length > roomIn(topics, topic)) throw new Error(`a run is larger than the max.message.bytes of ${topic}`);
  return { topic, partition: partitionOf(parseRunKey(run.key).id, topics.partitions), key: null, value };
}

export function labelRecords({ names }: Topics, labels: Labels): ProducerRecord[] {
  const pairs = [...labels];
  return Array.from({ length: Math.ceil(pairs.length / LABELS_A_RECORD) }, (_, i) => ({
    topic: names.labels,
    partition: 0,
    key: null,
    value: envelope(pairs.slice(i * LABELS_A_RECORD, (i + 1) * LABELS_A_RECORD)),
  }));
}

/** Nothing, for a damaged record. */
export function runInRecord(value: Buffer | null, topic: string): PackedRun | undefined {
  const { head, rest } = openEnvelope<object>(value, topic) ?? {};
  const run = { ...head, log: rest?.toString('base64') };
  return isPackedRun(run) ? run : undefined;
}

export function labelsInRecord(value: Buffer | null, topic: string): [id: string, outcome: Outcome][] | undefined {
  const pairs = openEnvelope(value, topic)?.head;
  return isLabelList(pairs) ? pairs : undefined;
}

/** Past runs and their labels, as every worker has written them. */
export const topicArchive = (
  connection: Connection,
  { names, partitions }: Topics,
  onDamage: OnDamage,
): Stores['archive'] => ({
  async *readRuns(): AsyncGenerator<PackedRun> {
    const places = Array.from({ length: partitions }, (_, partition) => ({ topic: names.archive, partition }));
    const starts = await offsetsAt(connection, places, 'start', RETRY_LIMIT);
    const ends = await offsetsAt(connection, places, 'end', RETRY_LIMIT);
    const seen = new Set<string>();
    while (ends.some((end, partition) => end > starts[partition]!)) {
      const round: PackedRun[] = [];
      for (const place of places) {
        const file = `partition ${place.partition} of the topic ${names.archive}`;
        const take = ({ value }: ConsumerRecord): void => {
          const run = runInRecord(value, names.archive);
          if (run) round.push({ ...run, place: file });
          else onDamage({ store: 'archive', file, ...SKIPPED });
        };
        const to = ends[place.partition]!;
        const from = Math.max(starts[place.partition]!, to - STRIDE);
        ends[place.partition] = from;
        await readRange(connection, place, take, { from, to, ...RETRY_LIMIT });
      }
      for (const run of round.reverse().sort((a, b) => b.at - a.at)) {
        if (!seen.has(run.key)) yield run;
        seen.add(run.key);
      }
    }
  },

  async readLabels(): Promise<Labels> {
    const labels: Labels = new Map();
    const take = ({ value }: ConsumerRecord): void => {
      const pairs = labelsInRecord(value, names.labels);
      if (pairs) for (const [id, outcome] of pairs) labels.set(id, outcome);
      else onDamage({ store: 'labels', file: `the topic ${names.labels}`, ...SKIPPED });
    };
    await readRange(connection, { topic: names.labels, partition: 0 }, take, RETRY_LIMIT);
    return labels;
  },
});
