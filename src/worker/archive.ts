import { isPackedRun, type PackedRun } from '../archive/packed-run.js';
import { type Outcome, outcomeOf } from '../config/outcome.js';
import { parseRunKey } from '../engine/run-key.js';
import type { Labels } from '../files/labels.js';
import type { Connection } from '../kafka/connection.js';
import { partitionOf } from '../kafka/partitioner.js';
import { offsetsAt, readRange } from '../kafka/read.js';
import type { Outgoing } from '../kafka/write.js';
import type { Stores } from '../rebuild/job.js';
import { stamp, unstamp } from './stamp.js';
import { roomIn, type Topics } from './topics.js';

const LABELS_A_RECORD = 1000;
/** Kafka reads only forwards, so the newest runs are reached by going back this many offsets at a time. */
const STRIDE = 1000;
const PATIENCE = { ms: 60_000 };

export function runRecord(topics: Topics, { log, ...run }: PackedRun): Outgoing {
  const topic = topics.names.archive;
  const value = stamp(run, Buffer.from(log!, 'base64'));
  if (value.length > roomIn(topics, topic)) throw new Error(`a run is larger than the max.message.bytes of ${topic}`);
  return { topic, partition: partitionOf(parseRunKey(run.key).id, topics.partitions), key: null, value };
}

export function labelRecords({ names }: Topics, labels: Labels): Outgoing[] {
  const pairs = [...labels];
  return Array.from({ length: Math.ceil(pairs.length / LABELS_A_RECORD) }, (_, i) => ({
    topic: names.labels,
    partition: 0,
    key: null,
    value: stamp(pairs.slice(i * LABELS_A_RECORD, (i + 1) * LABELS_A_RECORD)),
  }));
}

/** Past runs and their labels, as every worker has written them. */
export const topicArchive = (connection: Connection, { names, partitions }: Topics): Stores['archive'] => ({
  async *readRuns(): AsyncGenerator<PackedRun> {
    const places = Array.from({ length: partitions }, (_, partition) => ({ topic: names.archive, partition }));
    const starts = await offsetsAt(connection, places, 'start', PATIENCE);
    const ends = await offsetsAt(connection, places, 'end', PATIENCE);
    const seen = new Set<string>();
    while (ends.some((end, partition) => end > starts[partition]!)) {
      const round: PackedRun[] = [];
      for (const place of places) {
        const to = ends[place.partition]!;
        const from = Math.max(starts[place.partition]!, to - STRIDE);
        ends[place.partition] = from;
        await readRange(
          connection,
          place,
          (records) => {
            for (const { value } of records) {
              const { head, rest } = unstamp<object>(value, place.topic) ?? {};
              const run = { ...head, log: rest?.toString('base64') };
              if (isPackedRun(run)) round.push(run);
            }
          },
          { from, to, ...PATIENCE },
        );
      }
      for (const run of round.reverse().sort((a, b) => b.at - a.at)) {
        if (!seen.has(run.key)) yield run;
        seen.add(run.key);
      }
    }
  },

  async readLabels(): Promise<Labels> {
    const labels: Labels = new Map();
    await readRange(
      connection,
      { topic: names.labels, partition: 0 },
      (records) => {
        for (const { value } of records) {
          const pairs = unstamp<[string, Outcome][]>(value, names.labels)?.head;
          for (const [id, outcome] of Array.isArray(pairs) ? pairs : [])
            if (outcomeOf(outcome)) labels.set(id, outcome);
        }
      },
      PATIENCE,
    );
    return labels;
  },
});
