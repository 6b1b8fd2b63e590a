import type { Broker } from 'kafkajs';
import { byTopic, type Connection, type Patience, type Place } from './connection.js';
import type { Position } from './read.js';

export interface Outgoing extends Place {
  key: string | Buffer | null;
  /** Null is a tombstone. */
  value: Buffer | null;
  headers?: Record<string, string>;
}

/** The largest batch that each topic takes. */
export type Limits = ReadonlyMap<string, number>;

interface Batch extends Place {
  messages: Outgoing[];
  bytes: number;
  firstSequence: number;
}

/** Room to leave under a topic's limit for a record's key and headers, and the batch around it. */
export const RECORD_OVERHEAD = 2048;
/** Brokers take 100 MiB in a request unless told otherwise. */
const REQUEST_BYTES = 32 * 1024 * 1024;
const TRANSACTION_MS = 60_000;
const TRANSACTION_COORDINATOR = 1;

const nameOf = ({ topic, partition }: Place): string => `${topic}/${partition}`;
const sizeOf = ({ key, value, headers }: Outgoing): number =>
  (value?.length ?? 0) + Buffer.byteLength(key ?? '') + (headers ? 512 : 32);

/** A request holds one batch for each partition, and a batch must be within its topic's limit. */
function requestsFor(records: readonly Outgoing[], limits: Limits): Batch[][] {
  const queues = new Map<string, Batch[]>();
  for (const record of records) {
    const { topic, partition } = record;
    const queue = queues.get(nameOf(record)) ?? [];
    const size = sizeOf(record);
    queues.set(nameOf(record), queue);
    if (queue.length === 0 || queue.at(-1)!.bytes + size > limits.get(topic)! - 128)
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

async function send(connection: Connection, batches: Batch[], identity: object, patience?: Patience): Promise<void> {
  const work = async (broker: Broker, own: Batch[]): Promise<[]> => {
    await broker.produce({ ...identity, acks: -1, topicData: byTopic(own, (batch) => batch) });
    return [];
  };
  await connection.withLeaders(batches, work, patience);
}

/** Resolves once every in-sync replica has the records. One whose first try was cut off may be written twice. */
export async function produce(
  connection: Connection,
  records: readonly Outgoing[],
  limits: Limits,
  patience: Patience,
): Promise<void> {
  for (const batches of requestsFor(records, limits)) await send(connection, batches, {}, patience);
}

/** The requests that kafkajs has, but does not declare. */
type Coordinator = Record<
  'initProducerId' | 'addPartitionsToTxn' | 'addOffsetsToTxn' | 'txnOffsetCommit' | 'endTxn',
  (request: object) => Promise<{ producerId: string; producerEpoch: number }>
>;

/** Writes under one transactional id. After an error it is of no more use: its successor aborts what it began. */
export class Transactor {
  private identity: object = {};
  private readonly sequences = new Map<string, number>();

  constructor(
    private readonly connection: Connection,
    private readonly transactionalId: string,
    private readonly limits: Limits,
  ) {}

  /** Fences whoever had the id before, and ends that one's transaction either way. */
  async claim(): Promise<void> {
    const { transactionalId } = this;
    const { producerId, producerEpoch } = await this.ask('initProducerId', {
      transactionalId,
      transactionTimeout: TRANSACTION_MS,
    });
    this.identity = { transactionalId, producerId, producerEpoch };
  }

  /** Writes the records and the group's position, all or none. `note` goes with the position. */
  async commit(records: readonly Outgoing[], position: (Position & { note: string }) | undefined): Promise<void> {
    const { connection, identity, sequences } = this;
    const requests = requestsFor(records, this.limits);
    const places = [...new Map(requests.flat().map((batch) => [nameOf(batch), batch])).values()];
    await this.ask('addPartitionsToTxn', { topics: byTopic(places, ({ partition }) => partition) });
    for (const batches of requests) {
      // Numbers are given once, so that the broker knows a batch that is sent again.
      for (const batch of batches) {
        batch.firstSequence = sequences.get(nameOf(batch)) ?? 0;
        sequences.set(nameOf(batch), (batch.firstSequence + batch.messages.length) % 2 ** 31);
      }
      await send(connection, batches, identity);
    }
    if (position) {
      const groupId = connection.settings.group;
      const topics = byTopic([position], ({ partition, offset, note }) => ({
        partition,
        offset: String(offset),
        metadata: note,
      }));
      await this.ask('addOffsetsToTxn', { groupId });
      await this.ask('txnOffsetCommit', { groupId, topics }, { groupId });
    }
    await this.ask('endTxn', { transactionResult: true });
  }

  private ask(
    name: keyof Coordinator,
    request: object,
    of: { groupId: string; coordinatorType?: number } = {
      groupId: this.transactionalId,
      coordinatorType: TRANSACTION_COORDINATOR,
    },
  ): ReturnType<Coordinator['endTxn']> {
    return this.connection.attempt(async (cluster) => {
      const coordinator = (await this.connection.coordinator(cluster, of)) as unknown as Coordinator;
      return coordinator[name]({ ...this.identity, ...request });
    });
  }
}

/** Lets the broker drop the records of a partition that lie before an offset. */
export async function purge(connection: Connection, position: Position): Promise<void> {
  const topics = byTopic([position], ({ partition, offset }) => ({ partition, offset: String(offset) }));
  const work = async (broker: Broker): Promise<[]> => {
    await (broker as Broker & { deleteRecords(request: object): Promise<unknown> }).deleteRecords({ topics });
    return [];
  };
  await connection.withLeaders([position], work, { ms: 0 });
}
