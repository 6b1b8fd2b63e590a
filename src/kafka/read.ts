import { byTopic, type Connection, type RetryLimit, type TopicPartition } from './connection.js';
import { type Broker, type RawPartition, type RawRecord, rootCause } from './internals.js';

export interface ConsumerRecord extends Pick<RawRecord, 'key' | 'value' | 'headers'> {
  offset: number;
  /** In milliseconds. */
  time: number;
}

export interface Position extends TopicPartition {
  offset: number;
}

/** A group's offset, and the note that was committed with it. */
export type Committed = { offset: number; note: string };

export interface Fetched {
  /** Only those of committed transactions, or of none. */
  records: ConsumerRecord[];
  /** Where to go on from. Markers and aborted records use up offsets too. */
  next: number;
  /** How far transactions have ended, and how far anything has been written. */
  stable: number;
  end: number;
}

const READ_COMMITTED = 1;
const FETCH_BYTES = 2 * 1024 * 1024;
const ABORT = 0;

/** Leaves out markers and aborted records. The broker lists aborted transactions by their end, not by their start. */
export function committedOnly(
  records: readonly RawRecord[],
  aborted: RawPartition['abortedTransactions'],
): RawRecord[] {
  const coming = (aborted ?? []).toSorted((a, b) => Number(b.firstOffset) - Number(a.firstOffset));
  const aborting = new Set<string>();
  return records.filter(({ offset, key, isControlRecord, batchContext: { producerId, inTransaction } }) => {
    while (coming.length > 0 && Number(coming.at(-1)!.firstOffset) <= Number(offset))
      aborting.add(coming.pop()!.producerId);
    if (isControlRecord && key?.readInt16BE(2) === ABORT) aborting.delete(producerId);
    return !isControlRecord && !(inTransaction && aborting.has(producerId));
  });
}

function interpret({ messages, abortedTransactions, ...bounds }: RawPartition, from: number): Fetched {
  const last = messages.at(-1)?.batchContext;
  return {
    records: committedOnly(messages, abortedTransactions)
      .filter(({ offset }) => Number(offset) >= from)
      .map(({ offset, timestamp, key, value, headers }) => ({
        offset: Number(offset),
        time: Number(timestamp),
        key,
        value,
        headers,
      })),
    next: Math.max(from, last ? Number(last.firstOffset) + last.lastOffsetDelta + 1 : 0),
    stable: Number(bounds.lastStableOffset),
    end: Number(bounds.highWatermark),
  };
}

/** A position that the topic no longer has: retention has passed it, or the topic was made again. */
export const isOutOfRange = (error: unknown): boolean => rootCause(error).name === 'KafkaJSOffsetOutOfRange';

/** The next records of each position, after waiting up to `waitMs` for any. Topics must differ. */
export async function fetchFrom(
  connection: Connection,
  positions: readonly Position[],
  waitMs: number,
  retryLimit?: RetryLimit,
): Promise<Fetched[]> {
  const request = async (leader: Broker, own: Position[]) => {
    const topics = byTopic(own, ({ partition, offset }) => ({
      partition,
      fetchOffset: String(offset),
      maxBytes: FETCH_BYTES,
    }));
    return (await leader.fetch({ isolationLevel: READ_COMMITTED, maxWaitTime: waitMs, topics })).responses;
  };
  const answers = (await connection.withLeaders(positions, request, retryLimit)).flat();
  return positions.map(({ topic, offset }) => {
    const found = answers.find(({ topicName }) => topicName === topic)?.partitions[0];
    // A client that is over its quota gets an empty answer, which says nothing of the end.
    return found
      ? interpret(found, offset)
      : { records: [], next: offset, stable: offset, end: Number.POSITIVE_INFINITY };
  });
}

/**
 * The first offset of each partition of one topic, or the one after its last record, committed or not. Given a time, it
 * is that of the first record that is no older, or -1.
 */
export async function offsetsAt(
  connection: Connection,
  places: readonly TopicPartition[],
  side: 'start' | 'end' | number,
  retryLimit?: RetryLimit,
): Promise<number[]> {
  const request = async (leader: Broker, own: TopicPartition[]) => {
    const topics = byTopic(own, ({ partition }) => ({
      partition,
      timestamp: side === 'start' ? -2 : side === 'end' ? -1 : side,
    }));
    return (await leader.listOffsets({ isolationLevel: 0, topics })).responses.flatMap(({ partitions }) => partitions);
  };
  const answers = (await connection.withLeaders(places, request, retryLimit)).flat();
  return places.map(({ partition }) => Number(answers.find((each) => each.partition === partition)?.offset));
}

/** The same, of one partition. */
export const offsetAt = async (
  connection: Connection,
  place: TopicPartition,
  side: 'start' | 'end',
  retryLimit?: RetryLimit,
): Promise<number> => (await offsetsAt(connection, [place], side, retryLimit))[0]!;

/** What the group has committed for each partition of one topic. The offset is -1 where it has not. */
export async function committedOffsets(connection: Connection, places: TopicPartition[]): Promise<Committed[]> {
  const groupId = connection.settings.group;
  const request = { groupId, topics: byTopic(places, ({ partition }) => ({ partition })) };
  const { responses } = await connection.withCoordinator('group', groupId, (broker) => broker.offsetFetch(request));
  return places.map(({ partition }) => {
    const found = responses[0]?.partitions.find((each) => each.partition === partition);
    return { offset: Number(found?.offset ?? -1), note: found?.metadata ?? '' };
  });
}

type Range = { from?: number; to?: number } & RetryLimit;

/**
 * Reads a partition from one offset to another, and returns where it stopped. It waits for open transactions in between.
 * Without bounds it reads all that has been written.
 */
export async function readRange(
  connection: Connection,
  place: TopicPartition,
  take: (record: ConsumerRecord) => void,
  { from = 0, to, ...retryLimit }: Range = {},
): Promise<number> {
  const end = to ?? (await offsetAt(connection, place, 'end', retryLimit));
  let offset = from;
  while (offset < end) {
    try {
      const { records, next, stable } = (await fetchFrom(connection, [{ ...place, offset }], 100, retryLimit))[0]!;
      for (const record of records) if (to === undefined || record.offset < to) take(record);
      // Compaction can leave a batch without records, which kafkajs does not report.
      offset = next === offset && offset < stable ? offset + 1 : next;
    } catch (error) {
      const [start] = isOutOfRange(error) ? await offsetsAt(connection, [place], 'start', retryLimit) : [];
      if (start === undefined || start <= offset) throw error;
      offset = start;
    }
  }
  return offset;
}

/** The same, for a range that fits in memory. */
export async function collectRange(
  connection: Connection,
  place: TopicPartition,
  range: Range,
): Promise<{ records: ConsumerRecord[]; next: number }> {
  const records: ConsumerRecord[] = [];
  return { records, next: await readRange(connection, place, (record) => records.push(record), range) };
}
