import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs, { type Broker, type Cluster, type Kafka } from 'kafkajs';
import type { KafkaSettings } from '../config/kafka.js';
import { createClient, isFinal, rootOf } from './client.js';

/** One partition of one topic. */
export interface Place {
  topic: string;
  partition: number;
}

export interface Patience {
  /** How long to go on trying. Without it, until the connection is closed. */
  ms?: number | undefined;
}

const LONGEST_PAUSE_MS = 1000;

/** In the shape that requests take. */
export function byTopic<Item extends Place, Part>(
  items: readonly Item[],
  convert: (item: Item) => Part,
): { topic: string; partitions: Part[] }[] {
  const topics = [...new Set(items.map(({ topic }) => topic))];
  return topics.map((topic) => ({ topic, partitions: items.filter((item) => item.topic === topic).map(convert) }));
}

/**
 * Requests to brokers, tried again until they work. kafkajs's own consumer lets aborted records through where several
 * producers share a partition, and its producer can send a batch twice, so we make the requests ourselves.
 */
export class Connection {
  /** Why the last try failed, until one works. */
  trouble: string | undefined;
  private readonly client: Kafka;
  private cluster: Promise<Cluster> | undefined;
  private readonly coordinators = new WeakMap<Cluster, Map<string, Broker>>();
  private readonly closing = new AbortController();

  constructor(
    readonly settings: KafkaSettings,
    private readonly topics: readonly string[],
  ) {
    this.client = createClient(settings);
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  /** Throws if the connection closes meanwhile. */
  pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.closing.signal });
  }

  /** `work` must be safe to do twice. */
  async attempt<Result>(work: (cluster: Cluster) => Promise<Result>, { ms }: Patience = {}): Promise<Result> {
    const deadline = Date.now() + (ms ?? Number.POSITIVE_INFINITY);
    for (let pause = 4; ; pause = Math.min(LONGEST_PAUSE_MS, 1.5 * pause)) {
      this.closing.signal.throwIfAborted();
      this.cluster ??= this.open();
      const { cluster } = this;
      try {
        const result = await work(await cluster);
        this.trouble = undefined;
        return result;
      } catch (error) {
        const root = rootOf(error);
        // That only says that our last transaction is still being finished.
        if (root.type !== 'CONCURRENT_TRANSACTIONS') {
          this.trouble = root.message;
          if (this.cluster === cluster) void this.drop();
        }
        if (isFinal(error) || Date.now() > deadline) throw root;
        await this.pause(pause);
      }
    }
  }

  /** Does some work with the leader of each partition, for all of that leader's items at once. */
  withLeaders<Item extends Place, Result>(
    items: readonly Item[],
    work: (broker: Broker, own: Item[]) => Promise<Result[]>,
    patience?: Patience,
  ): Promise<Result[]> {
    return this.attempt(async (cluster) => {
      const leaderOf = ({ topic, partition }: Place): number =>
        cluster.findTopicPartitionMetadata(topic).find(({ partitionId }) => partitionId === partition)?.leader ?? -1;
      const leaders = items.map(leaderOf);
      const requests = [...new Set(leaders)].map(async (leader) =>
        work(
          await cluster.findBroker({ nodeId: String(leader) }),
          items.filter((_, i) => leaders[i] === leader),
        ),
      );
      // None may still be on its way when we try again.
      await Promise.allSettled(requests);
      return (await Promise.all(requests)).flat();
    }, patience);
  }

  /** The broker that coordinates a group or, with its type, a transactional id. */
  async coordinator(cluster: Cluster, of: { groupId: string; coordinatorType?: number }): Promise<Broker> {
    const key = `${of.coordinatorType} ${of.groupId}`;
    const known = this.coordinators.get(cluster) ?? new Map<string, Broker>();
    this.coordinators.set(cluster, known);
    if (!known.has(key)) known.set(key, await cluster.findGroupCoordinator(of));
    return known.get(key)!;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.drop();
  }

  private async open(): Promise<Cluster> {
    let cluster!: Cluster;
    // An assigner is the one public way to kafkajs's brokers. The consumer is never started.
    this.client.consumer({
      groupId: this.settings.group,
      allowAutoTopicCreation: false,
      partitionAssigners: [
        (context) => {
          cluster = context.cluster;
          return kafkajs.PartitionAssigners.roundRobin(context);
        },
      ],
    });
    try {
      await cluster.connect();
      await cluster.addMultipleTargetTopics([...this.topics]);
      return cluster;
    } catch (error) {
      await cluster.disconnect();
      throw error;
    }
  }

  /** A new one learns who leads what. */
  private async drop(): Promise<void> {
    const { cluster } = this;
    this.cluster = undefined;
    await cluster?.then((old) => old.disconnect()).catch(() => {});
  }
}
