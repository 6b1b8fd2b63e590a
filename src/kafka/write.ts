import { byTopic, type Connection, nameOf, type RetryLimit, type TopicPartition } from './connection.js';
import type { Broker, Producer } from './internals.js';
import type { Committed, Position } from './read.js';

export interface ProducerRecord extends TopicPartition {
  key: string | Buffer | null;
  /** Null is a tombstone. */
  value: Buffer | null;
  headers?: Record<string, string>;
  /** Without one, it is the present. */
  timestamp?: number;
}

/** The largest batch that each topic takes. */
export type BatchLimits = ReadonlyMap<string, number>;

interface Batch extends TopicPartition {
  messages: ProducerRecord[];
  bytes: number;
  firstSequence: number;
}

/** Room to leave under a topic's limit for a record's key and headers, and the batch around it. */
export const RECORD_OVERHEAD = 2048;
/** A request is encoded in one go, and a batch is fetched whole, so both stay small where their records allow. */
const REQUEST_BYTES = 4 * 1024 * 1024;
const BATCH_BYTES = 1_000_000;
const TRANSACTION_MS = 60_000;

const sizeOf = ({ key, value, headers }: ProducerRecord): number =>
  (value?.length ?? 0) + Buffer.byteLength(key ?? '') + (headers ? 512 : 32);

/** A request holds one batch for each partition, and a batch must be within its topic's limit. */
function requestsFor(records: readonly ProducerRecord[], limits: BatchLimits): Batch[][] {
  const queues = new Map<string, Batch[]>();
  for (const record of records) {
    const { topic, partition } = record;
    const queue = queues.get(nameOf(record)) ?? [];
    const size = sizeOf(record);
    queues.set(nameOf(record), queue);
    if (queue.length === 0 || queue.at(-1)!.bytes + size > Math.min(BATCH_BYTES, limits.get(topic)! - 128))
      queue.push({ topic, partition, messages: [], bytes: 0, firstSequence: 0 });
    queue.at(-1)!.messages.push(record);
    queue.at(-1)!.bytes += size;
  }
  const requests: Batch[][] = [];
  for (let waiting = [...queues.values()]; waiting.length > 0; waiting = waiting.filter(({ length }) => length > 0)) {
    const request: Batch[] = [];
    let bytes = 0;
    for (const queue of waiting) {
      if (bytes > REQUEST_BYTES) break;
      bytes += queue[0]!.bytes;
      request.push(queue.shift()!);
    }
    requests.push(request);
  }
  return requests;
}

/** The request that writes a leader's batches, within a transaction if there is a producer. */
const produceRequest = (producer?: Producer) => (leader: Broker, batches: Batch[]) =>
  leader.produce({ ...producer, acks: -1, topicData: byTopic(batches, (batch) => batch) });

/** Resolves once every in-sync replica has the records. One whose first try was cut off may be written twice. */
export async function produce(
  connection: Connection,
  records: readonly ProducerRecord[],
  limits: BatchLimits,
  retryLimit: RetryLimit,
): Promise<void> {
  for (const batches of requestsFor(records, limits))
    await connection.withLeaders(batches, produceRequest(), retryLimit);
}

/** Writes under one transactional id. After an error it is of no more use: its successor aborts what it began. */
export class TransactionalProducer {
  private producer!: Producer;
  private readonly sequences = new Map<string, number>();

  constructor(
    private readonly connection: Connection,
    private readonly transactionalId: string,
    private readonly limits: BatchLimits,
  ) {}

  /** Fences whoever had the id before, and ends that one's transaction either way. */
  async claim(): Promise<void> {
    const { transactionalId } = this;
    const { producerId, producerEpoch } = await this.ask((broker) =>
      broker.initProducerId({ transactionalId, transactionTimeout: TRANSACTION_MS }),
    );
    this.producer = { transactionalId, producerId, producerEpoch };
  }

  /** Writes the records and the group's position, all or none. `note` goes with the position. */
  async commit(records: readonly ProducerRecord[], position: (Position & Committed) | undefined): Promise<void> {
    const { connection, producer, sequences } = this;
    const requests = requestsFor(records, this.limits);
    const places = [...new Map(requests.flat().map((batch) => [nameOf(batch), batch])).values()];
    const topics = byTopic(places, ({ partition }) => partition);
    await this.ask((broker) => broker.addPartitionsToTxn({ ...producer, topics }));
    for (const batches of requests) {
      // Numbers are given once, so that the broker knows a batch that is sent again.
      for (const batch of batches) {
        batch.firstSequence = sequences.get(nameOf(batch)) ?? 0;
        sequences.set(nameOf(batch), (batch.firstSequence + batch.messages.length) % 2 ** 31);
      }
      await connection.withLeaders(batches, produceRequest(producer));
    }
    if (position) {
      const { topic, partition, offset, note } = position;
      const groupId = connection.settings.group;
      const offsets = [{ topic, partitions: [{ partition, offset: String(offset), metadata: note }] }];
      await this.ask((broker) => broker.addOffsetsToTxn({ ...producer, groupId }));
      await connection.withCoordinator('group', groupId, (broker) =>
        broker.txnOffsetCommit({ ...producer, groupId, topics: offsets }),
      );
    }
    await this.ask((broker) => broker.endTxn({ ...producer, transactionResult: true }));
  }

  private ask<Result>(request: (coordinator: Broker) => Promise<Result>): Promise<Result> {
    return this.connection.withCoordinator('transaction', this.transactionalId, request);
  }
}

/** Lets the broker drop the records of a partition that lie before an offset. */
export async function purge(connection: Connection, position: Position): Promise<void> {
  const topics = byTopic([position], ({ partition, offset }) => ({ partition, offset: String(offset) }));
  await connection.withLeaders([position], (leader) => leader.deleteRecords({ topics }), { ms: 0 });
}
