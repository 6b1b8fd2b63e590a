// The leader's hourly help to the brokers, which by themselves could keep a record of a quiet topic for long.

import { type Connection, partitionsOf, RETRY_LIMIT, type TopicPartition } from '../kafka/connection.js';
import { offsetsAt } from '../kafka/read.js';
import type { Topics } from '../kafka/topics.js';
import { produce, purge } from '../kafka/write.js';

const placesOf = ({ names, partitions }: Topics, topic: string): TopicPartition[] =>
  partitionsOf(topic, topic === names.runs || topic === names.changelog ? partitions : 1);

/** Kafka ends a segment only as it appends, and compacts none before that. A tombstone that names nothing will do. */
export async function rollSegments(connection: Connection, topics: Topics): Promise<void> {
  const { runs, changelog, summaries, outcomes, state, models } = topics.names;
  const places = [runs, changelog, summaries, outcomes, state, models].flatMap((topic) => placesOf(topics, topic));
  const tombstones = places.map((place) => ({ ...place, key: '0', value: null }));
  await produce(connection, tombstones, topics.limits, RETRY_LIMIT);
}

/** Compaction joins old segments to newer ones, and a segment expires only with its newest record. */
export async function dropBefore(connection: Connection, topics: Topics, time: number): Promise<void> {
  for (const topic of [topics.names.runs, topics.names.summaries, topics.names.outcomes]) {
    const places = placesOf(topics, topic);
    const ends = await offsetsAt(connection, places, 'end', RETRY_LIMIT);
    const firsts = await offsetsAt(connection, places, Math.max(0, Math.floor(time)), RETRY_LIMIT);
    for (const [i, offset] of firsts.entries())
      if (offset !== 0) await purge(connection, { ...places[i]!, offset: offset < 0 ? ends[i]! : offset });
  }
}
