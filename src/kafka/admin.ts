import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs, { type Admin } from 'kafkajs';
import { InputError } from '../config/input-error.js';
import type { KafkaSettings } from '../config/kafka.js';
import { createClient, isFinal, rootOf } from './client.js';

export interface TopicFacts {
  partitions: number;
  configs: Record<string, string>;
}

/** Gives what a topic is like, after creating it as wished if there is none. */
export type EnsureTopic = (topic: string, wish: TopicFacts) => Promise<TopicFacts>;

async function ensure(admin: Admin, replicationFactor: number, topic: string, wish: TopicFacts): Promise<TopicFacts> {
  if (!(await admin.listTopics()).includes(topic)) {
    const configEntries = Object.entries(wish.configs).map(([name, value]) => ({ name, value }));
    await admin
      .createTopics({
        waitForLeaders: false,
        topics: [{ topic, numPartitions: wish.partitions, replicationFactor, configEntries }],
      })
      .catch((error: unknown) => {
        if (!isFinal(error)) throw error;
        throw new InputError(
          `cannot create the topic ${topic}: ${rootOf(error).message}; see docs/kafka.md to create it yourself`,
        );
      });
  }
  const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
  const { resources } = await admin.describeConfigs({
    includeSynonyms: false,
    resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: topic }],
  });
  const configs = Object.fromEntries(resources[0]!.configEntries.map((entry) => [entry.configName, entry.configValue]));
  return { partitions: topics[0]!.partitions.length, configs };
}

/** Sets up topics, trying for `kafka.connect_seconds` while the brokers cannot be reached. */
export async function administer<Result>(
  settings: KafkaSettings,
  work: (ensure: EnsureTopic) => Promise<Result>,
): Promise<Result> {
  const deadline = Date.now() + 1000 * settings.connect_seconds;
  for (;;) {
    const admin = createClient(settings).admin();
    try {
      await admin.connect();
      const replicas = settings.replication_factor ?? Math.min(3, (await admin.describeCluster()).brokers.length);
      return await work((topic, wish) => ensure(admin, replicas, topic, wish));
    } catch (error) {
      if (error instanceof InputError) throw error;
      if (isFinal(error) || Date.now() > deadline) {
        const cause = rootOf(error).message;
        throw new InputError(
          `cannot use Kafka at ${settings.brokers.join(', ')}: ${cause}; check --brokers, kafka.tls and kafka.sasl`,
        );
      }
      await sleep(200);
    } finally {
      await admin.disconnect();
    }
  }
}
