import { setTimeout as sleep } from 'node:timers/promises';
import type { Kafka } from 'kafkajs';
import type { KafkaSettings } from '../config/kafka.js';
import { groupBy } from '../ml/collections.js';
import { createClient, isPermanent } from './client.js';
import { type Broker, type ByTopic, type Cluster, type CoordinatorType, openCluster, rootCause } from './internals.js';

/** One partition of one topic. */
export interface TopicPartition {
  topic: string;
  partition: number;
}

export interface RetryLimit {
  /** How long to go on trying. Without it, until the connection is closed. */
  ms?: number | undefined;
}

/** For work that nobody is waiting on. */
export const RETRY_LIMIT: RetryLimit = { ms: 60_000 };

const LONGEST_PAUSE_MS = 1000;

export const nameOf = ({ topic, partition }: TopicPartition): string => `${topic}/${partition}`;

export const partitionsOf = (topic: string, count: number): TopicPartition[] =>
  Array.from({ length: count }, (_, partition) => ({ topic, partition }));

/** In the shape that requests take. */
export function byTopic<Item extends TopicPartition, Part>(
  items: readonly Item[],
  convert: (item: Item) => Part,
): ByTopic<Part> {
  return [...groupBy(items, ({ topic }) => topic)].map(([topic, own]) => ({ topic, partitions: own.map(convert) }));
}

/**
 * Requests to brokers, tried again until they work. kafkajs's own consumer lets aborted records through where several
 * producers share a partition, and its producer can send a batch twice, so we make the requests ourselves.
 */
export class Connection {
  /** Why the last try failed, until one works. */
  problem: string | undefined;
  private readonly client: Kafka;
  private cluster: Promise<Cluster> | undefined;
  private readonly closing = new AbortController();

  constructor(
    readonly settings: KafkaSettings,
    private readonly topics: readonly string[],
  ) {
    this.client = createClient(settings);
  }

  /** Throws if the connection closes meanwhile. */
  pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.closing.signal });
  }

  /** Does `round` again and again until the connection closes, with a second's rest after an error. */
  async poll(round: () => Promise<void>, onError: (error: unknown) => unknown = () => {}): Promise<void> {
    while (!this.closing.signal.aborted) {
      try {
        await round();
      } catch (error) {
        if (!this.closing.signal.aborted) await onError(error);
        await this.pause(1000).catch(() => {});
      }
    }
  }

  /** `work` must be safe to do twice. */
  private async attempt<Result>(work: (cluster: Cluster) => Promise<Result>, { ms }: RetryLimit = {}): Promise<Result> {
    const deadline = Date.now() + (ms ?? Number.POSITIVE_INFINITY);
    for (let pause = 4; ; pause = Math.min(LONGEST_PAUSE_MS, 1.5 * pause)) {
      this.closing.signal.throwIfAborted();
      this.cluster ??= openCluster(this.client, this.settings.group, this.topics);
      const { cluster } = this;
      try {
        const result = await work(await cluster);
        this.problem = undefined;
        return result;
      } catch (error) {
        const root = rootCause(error);
        // That only says that our last transaction is still being finished.
        if (root.type !== 'CONCURRENT_TRANSACTIONS') {
          this.problem = root.message;
          if (this.cluster === cluster) void this.drop();
        }
        if (isPermanent(error) || Date.now() > deadline) throw root;
        await this.pause(pause);
      }
    }
  }

  /** Makes one request to each leader of these partitions, for all of that leader's items at once. */
  withLeaders<Item extends TopicPartition, Result>(
    items: readonly Item[],
    request: (leader: Broker, own: Item[]) => Promise<Result>,
    retryLimit?: RetryLimit,
  ): Promise<Result[]> {
    return this.attempt(async (cluster) => {
      const byLeader = groupBy(items, ({ topic, partition }) => cluster.leaderOf(topic, partition));
      const requests = [...byLeader].map(async ([leader, own]) => request(await cluster.broker(leader), own));
      // None may still be on its way when we try again.
      await Promise.allSettled(requests);
      return Promise.all(requests);
    }, retryLimit);
  }

  /** Makes a request to the broker that coordinates a group or a transactional id. */
  withCoordinator<Result>(
    type: CoordinatorType,
    id: string,
    request: (broker: Broker) => Promise<Result>,
  ): Promise<Result> {
    return this.attempt(async (cluster) => request(await cluster.coordinator(type, id)));
  }

  countPartitions(topic: string): Promise<number> {
    return this.attempt((cluster) => cluster.countPartitions(topic));
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.drop();
  }

  /** The next attempt connects again, and so learns who leads what. */
  private async drop(): Promise<void> {
    const { cluster } = this;
    this.cluster = undefined;
    await cluster?.then((old) => old.disconnect()).catch(() => {});
  }
}
