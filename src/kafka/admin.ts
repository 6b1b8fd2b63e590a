import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs, { type Admin } from 'kafkajs';
import { InputError } from '../config/input-error.js';
import type { KafkaSettings } from '../config/kafka.js';
import { createClient, isPermanent } from './client.js';
import { rootCause } from './internals.js';

export interface TopicSpec {
  partitions: number;
  configs: Record<string, string | number>;
}

/** Gives what a topic is like, after creating it as wanted if there is none. */
type EnsureTopic = (topic: string, wanted: TopicSpec) => Promise<TopicSpec>;

/**
 * The settings to try next, if the broker's refusal names one that we can do without. Kafka and Confluent Cloud end their
 * refusals with the bound that was passed, which is then taken. Otherwise the broker's default is.
 */
export function withinLimits(configs: TopicSpec['configs'], refusal: string): TopicSpec['configs'] | undefined {
  const name = Object.keys(configs).find((each) => each !== 'cleanup.policy' && refusal.includes(each));
  if (!name) return undefined;
  const { [name]: refused, ...others } = configs;
  const bound = /\s'?(\d+)'?\.?$/.exec(refusal)?.[1];
  // A bound is kept as text and our own wishes are numbers, so each setting is moved only once.
  return bound && typeof refused === 'number' ? { ...others, [name]: bound } : others;
}

async function create(admin: Admin, replicationFactor: number, topic: string, wanted: TopicSpec): Promise<void> {
  const configEntries = Object.entries(wanted.configs).map(([name, value]) => ({ name, value: String(value) }));
  const topics = [{ topic, numPartitions: wanted.partitions, replicationFactor, configEntries }];
  try {
    await admin.createTopics({ waitForLeaders: false, topics });
  } catch (error) {
    if (!isPermanent(error)) throw error;
    const cause = rootCause(error).message;
    const configs = withinLimits(wanted.configs, cause);
    if (configs) return create(admin, replicationFactor, topic, { ...wanted, configs });
    throw new InputError(
      `cannot create the topic ${topic}: ${cause}; see docs/guides/deploy.md#topics to create it yourself`,
    );
  }
}

async function ensure(admin: Admin, replicationFactor: number, topic: string, wanted: TopicSpec): Promise<TopicSpec> {
  if (!(await admin.listTopics()).includes(topic)) await create(admin, replicationFactor, topic, wanted);
  const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
  const { resources } = await admin.describeConfigs({
    includeSynonyms: false,
    resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: topic }],
  });
  const configs = Object.fromEntries(resources[0]!.configEntries.map((entry) => [entry.configName, entry.configValue]));
  return { partitions: topics[0]!.partitions.length, configs };
}

/** Sets up topics, trying for `kafka.connect_seconds` while the brokers cannot be reached. */
export async function withAdmin<Result>(
  settings: KafkaSettings,
  work: (ensure: EnsureTopic, existing: string[]) => Promise<Result>,
): Promise<Result> {
  const deadline = Date.now() + 1000 * settings.connect_seconds;
  for (;;) {
    const admin = createClient(settings).admin();
    try {
      await admin.connect();
      const replicas = settings.replication_factor ?? Math.min(3, (await admin.describeCluster()).brokers.length);
      return await work((topic, wanted) => ensure(admin, replicas, topic, wanted), await admin.listTopics());
    } catch (error) {
      if (error instanceof InputError) throw error;
      if (isPermanent(error) || Date.now() > deadline) {
        const cause = rootCause(error).message;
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
