import type { Broker } from 'kafkajs';
import { rootOf } from './client.js';
import { byTopic, type Connection, type Patience, type Place } from './connection.js';

export interface Received {
  offset: number;
  /** In milliseconds. */
  time: number;
  key: Buffer | null;
  value: Buffer | null;
  headers: Record<string, Buffer | undefined>;
}

export interface Position extends Place {
  offset: number;
}

export interface Fetched {
  /** Only those of committed transactions, or of none. */
  records: Received[];
  /** Where to go on from. Markers and aborted records use up offsets too. */
  next: number;
  /** How far transactions have ended, and how far anything has been written. */
  stable: number;
  end: number;
}

/** A record as kafkajs decodes it. */
export interface RawRecord extends Pick<Received, 'key' | 'value' | 'headers'> {
  offset: string;
  timestamp: string;
  isControlRecord: boolean;
  batchContext: { producerId: string; inTransaction: boolean; firstOffset: string; lastOffsetDelta: number };
}

interface RawPartition {
  partition: number;
  highWatermark: string;
  lastStableOffset: string;
  abortedTransactions: { producerId: string; firstOffset: string }[] | null;
  messages: RawRecord[];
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
      .map(({ offset, timestamp, key, value, headers }) => ({
        offset: Number(offset),
        time: Number(timestamp),
        key,
        value,
        headers,
      }))
      .filter(({ offset }) => offset >= from),
    next: Math.max(from, last ? Number(last.firstOffset) + last.lastOffsetDelta + 1 : 0),
    stable: Number(bounds.lastStableOffset),
    end: Number(bounds.highWatermark),
  };
}

/** A position that the topic no longer has: retention has passed it, or the topic was made again. */
export const isOutOfRange = (error: unknown): boolean => rootOf(error).name === 'KafkaJSOffsetOutOfRange';

/** The next records of each position, after waiting up to `waitMs` for any. Topics must differ. */
export async function fetchFrom(
  connection: Connection,
  positions: readonly Position[],
  waitMs: number,
  patience?: Patience,
): Promise<Fetched[]> {
  const work = async (
    broker: Broker,
    own: Position[],
  ): Promise<{ topicName: string; partitions: RawPartition[] }[]> => {
    const topics = byTopic(own, ({ partition, offset }) => ({
      partition,
      fetchOffset: String(offset),
      maxBytes: FETCH_BYTES,
    }));
    return (await broker.fetch({ isolationLevel: READ_COMMITTED, maxWaitTime: waitMs, topics })).responses;
  };
  const answers = await connection.withLeaders(positions, work, patience);
  return positions.map(({ topic, offset }) => {
    const found = answers.find(({ topicName }) => topicName === topic)?.partitions[0];
    // A client that is over its quota gets an empty answer, which says nothing of the end.
    return found
      ? interpret(found, offset)
      : { records: [], next: offset, stable: offset, end: Number.POSITIVE_INFINITY };
  });
}

interface Offsets {
  responses: { topic: string; partitions: { partition: number; offset: string; metadata?: string | null }[] }[];
}

/** The first offset of each partition of one topic, or the one after its last record, committed or not. */
export async function offsetsAt(
  connection: Connection,
  places: readonly Place[],
  side: 'start' | 'end',
  patience?: Patience,
): Promise<number[]> {
  const work = async (broker: Broker, own: Place[]) => {
    const topics = byTopic(own, ({ partition }) => ({ partition, timestamp: side === 'start' ? -2 : -1 }));
    const lister = broker as Broker & { listOffsets(request: object): Promise<Offsets> };
    return (await lister.listOffsets({ isolationLevel: 0, topics })).responses.flatMap(({ partitions }) => partitions);
  };
  const found = new Map(
    (await connection.withLeaders(places, work, patience)).map((each) => [each.partition, each.offset]),
  );
  return places.map(({ partition }) => Number(found.get(partition)));
}

/** What the group has committed for each partition of one topic. The offset is -1 where it has not. */
export function committedOffsets(
  connection: Connection,
  places: readonly Place[],
): Promise<{ offset: number; note: string }[]> {
  const groupId = connection.settings.group;
  return connection.attempt(async (cluster) => {
    const coordinator = await connection.coordinator(cluster, { groupId });
    const topics = byTopic(places, ({ partition }) => ({ partition }));
    const { responses } = (await coordinator.offsetFetch({ groupId, topics } as never)) as Offsets;
    const found = new Map(responses[0]?.partitions.map((each) => [each.partition, each]));
    return places.map(({ partition }) => ({
      offset: Number(found.get(partition)?.offset ?? -1),
      note: found.get(partition)?.metadata ?? '',
    }));
  });
}

/**
 * Reads a partition from one offset to another, and returns where it stopped. It waits for open transactions in between.
 * Without bounds it reads all that has been written.
 */
export async function readRange(
  connection: Connection,
  place: Place,
  take: (records: Received[]) => void,
  { from = 0, to, ...patience }: { from?: number; to?: number } & Patience = {},
): Promise<number> {
  const end = to ?? (await offsetsAt(connection, [place], 'end', patience))[0]!;
  let offset = from;
  while (offset < end) {
    try {
      const [{ records, next, stable }] = (await fetchFrom(connection, [{ ...place, offset }], 100, patience)) as [
        Fetched,
      ];
      take(to === undefined ? records : records.filter((record) => record.offset < to));
      // Compaction can leave a batch without records, which kafkajs does not report.
      offset = next === offset && offset < stable ? offset + 1 : next;
    } catch (error) {
      const [start] = isOutOfRange(error) ? await offsetsAt(connection, [place], 'start', patience) : [];
      if (start === undefined || start <= offset) throw error;
      offset = start;
    }
  }
  return offset;
}
