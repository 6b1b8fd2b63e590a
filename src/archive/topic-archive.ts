import type { Keyring } from '../config/keyring.js';
import type { Outcome } from '../config/outcome.js';
import type { RunSummary } from '../engine/runs/summary.js';
import type { LabelChanges, Labels } from '../files/labels.js';
import { type Connection, partitionsOf, RETRY_LIMIT } from '../kafka/connection.js';
import { envelope, logEnvelope, openEnvelope } from '../kafka/envelope.js';
import { partitionOf } from '../kafka/partitioner.js';
import { type ConsumerRecord, collectRange, offsetsAt, readRange } from '../kafka/read.js';
import { roomIn, type Topics } from '../kafka/topics.js';
import type { ProducerRecord } from '../kafka/write.js';
import { parseRunKey } from '../runlog/run-key.js';
import type { OnDamage } from '../store/damage.js';
import { digestOf, labelDigest } from './deletions.js';
import { isLabelList, isPackedRun, type PackedRun, type StoredLabel, sealedLogOf } from './packed-run.js';

/** Kafka reads only forwards, so the newest runs are reached by going back this many offsets at a time. */
const STRIDE = 1000;
const SKIPPED = { cause: 'damaged records are skipped', count: 1 };

type Part = Pick<RunSummary, 'key'> & { since: number | undefined };

/** Each part of a run has a record key of its own, which holds no id. What an earlier release archived has no `since`. */
const recordKey = ({ key, since }: Part): string => (since === undefined ? digestOf(key) : `${digestOf(key)} ${since}`);

function checked(topics: Topics, record: ProducerRecord): ProducerRecord {
  if ((record.value?.length ?? 0) <= roomIn(topics, record.topic)) return record;
  throw new Error(`a run is larger than the max.message.bytes of ${record.topic}`);
}

const runPlace = ({ names, partitions }: Topics, part: Part): Omit<ProducerRecord, 'value'> => ({
  topic: names.runs,
  partition: partitionOf(parseRunKey(part.key).id, partitions),
  key: recordKey(part),
});

export function runRecord(topics: Topics, run: PackedRun, keyring: Keyring): ProducerRecord {
  const value = logEnvelope({ ...run, log: undefined }, Buffer.from(sealedLogOf(run, keyring), 'base64'));
  return checked(topics, { ...runPlace(topics, { key: run.key, since: run.summary?.since }), value });
}

/** Without a summary, it is the part's tombstone. */
export const summaryRecord = (topics: Topics, part: Part, summary?: RunSummary): ProducerRecord =>
  checked(topics, {
    topic: topics.names.summaries,
    partition: 0,
    key: recordKey(part),
    value: summary ? envelope(summary) : null,
  });

/** For a part of a run, and for what an earlier release archived under its key. */
export const tombstonesOf = (topics: Topics, { key, since }: Part): ProducerRecord[] =>
  [since, undefined].flatMap((each) => [
    { ...runPlace(topics, { key, since: each }), value: null },
    summaryRecord(topics, { key, since: each }),
  ]);

/** Without an outcome, it is the label's tombstone. A removal is none, since a database needs the id to count its runs again. */
export const labelRecord = ({ names }: Topics, id: string, outcome?: Outcome | null): ProducerRecord => ({
  topic: names.outcomes,
  partition: 0,
  key: labelDigest(id),
  value: outcome === undefined ? null : envelope([[id, outcome]]),
});

export const labelRecords = (topics: Topics, labels: LabelChanges): ProducerRecord[] =>
  Array.from(labels, ([id, outcome]) => labelRecord(topics, id, outcome));

/** Nothing, for a damaged record. */
export function runInRecord(value: Buffer | null, topic: string): PackedRun | undefined {
  const { head, rest } = openEnvelope<object>(value, topic) ?? {};
  const run = { ...head, log: rest?.toString('base64') };
  return isPackedRun(run) ? run : undefined;
}

export function labelsInRecord(value: Buffer | null, topic: string): StoredLabel[] | undefined {
  const pairs = openEnvelope(value, topic)?.head;
  return isLabelList(pairs) ? pairs : undefined;
}

/** Past runs and their labels, as every worker has written them. */
export const topicArchive = (
  connection: Connection,
  { names, partitions }: Topics,
  onDamage: OnDamage,
): { readRuns(): AsyncGenerator<PackedRun>; readLabels(): Promise<Labels> } => ({
  async *readRuns(): AsyncGenerator<PackedRun> {
    const places = partitionsOf(names.runs, partitions);
    const starts = await offsetsAt(connection, places, 'start', RETRY_LIMIT);
    const ends = await offsetsAt(connection, places, 'end', RETRY_LIMIT);
    const [seen, deleted] = [new Set<string>(), new Set<string>()];
    while (ends.some((end, partition) => end > starts[partition]!)) {
      const round: PackedRun[] = [];
      for (const place of places) {
        const file = `partition ${place.partition} of the topic ${names.runs}`;
        const to = ends[place.partition]!;
        const from = Math.max(starts[place.partition]!, to - STRIDE);
        ends[place.partition] = from;
        const { records } = await collectRange(connection, place, { from, to, ...RETRY_LIMIT });
        for (const { key, value } of records.reverse()) {
          const run = value && !deleted.has(String(key)) ? runInRecord(value, names.runs) : null;
          if (!value) deleted.add(String(key));
          if (run) round.push({ ...run, place: file });
          else if (run === undefined) onDamage({ store: 'archive', file, ...SKIPPED });
        }
      }
      for (const run of round.sort((a, b) => b.at - a.at)) {
        if (!seen.has(run.key)) yield run;
        seen.add(run.key);
      }
    }
  },

  async readLabels(): Promise<Labels> {
    const labels = new Map<string, [id: string, outcome: Outcome]>();
    const take = ({ key, value }: ConsumerRecord): void => {
      const [pair] = labelsInRecord(value, names.outcomes) ?? [];
      if (pair?.[1]) labels.set(String(key), [pair[0], pair[1]]);
      else if (pair || !value) labels.delete(String(key));
      else onDamage({ store: 'labels', file: `the topic ${names.outcomes}`, ...SKIPPED });
    };
    await readRange(connection, { topic: names.outcomes, partition: 0 }, take, RETRY_LIMIT);
    return new Map(labels.values());
  },
});
