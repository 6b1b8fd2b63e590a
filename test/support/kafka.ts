import { onTestFinished } from 'vitest';
import { parseConfig } from '../../src/config/parse.js';
import { withAdmin } from '../../src/kafka/admin.js';
import { createClient } from '../../src/kafka/client.js';
import { readRange } from '../../src/kafka/read.js';
import { connectTo, prepareTopics } from '../../src/kafka/topics.js';
import { TransactionalProducer } from '../../src/kafka/write.js';
import { convertRequest } from '../../src/otlp/convert.js';
import { launch, scratch, serve, toolPath } from './processes.js';
import { spansIn } from './spans.js';

let groups = 0;

/** Settings for a group of workers with topics of its own. */
export function groupSettings(broker, kafka) {
  const group = `group${++groups}`;
  return { brokers: broker.address.split(','), group, topic: `${group}-in`, partitions: 3, ...kafka };
}

export const createTopic = (kafka, topic, partitions, configs = {}) =>
  withAdmin(parseConfig({ kafka }).kafka, (ensure) => ensure(topic, { partitions, configs }));

/** kafkajs's admin client, for what an operator would do. */
export async function adminOf(kafka) {
  const admin = createClient(parseConfig({ kafka }).kafka).admin();
  onTestFinished(() => admin.disconnect());
  await admin.connect();
  return admin;
}

export const protobuf = (request) => convertRequest(Buffer.from(JSON.stringify(request)), 'json', 'protobuf');

/** A group's topics, with the means to start workers on them, and to write and read them. */
export async function openGroup(settings) {
  const config = parseConfig(settings);
  const topics = await prepareTopics(config);
  const connection = connectTo(config, topics);
  onTestFinished(() => connection.close());
  const file = scratch().file('config.yaml', JSON.stringify({ rebuild: { enabled: false }, ...settings }));
  // In transactions, so that a restart of the broker cannot make the test itself write a record twice.
  const writer = new TransactionalProducer(connection, `${config.kafka.group}-test`, topics.limits);
  await writer.claim();
  const read = async (topic, partitions = 1) => {
    const records = [];
    for (let partition = 0; partition < partitions; partition++)
      await readRange(connection, { topic, partition }, (record) => records.push(record));
    return records;
  };
  return {
    topics,
    connection,
    read,
    worker: (args = [], env = {}) => serve(['--config', file, ...args], env),
    write: (records) =>
      writer.commit(
        records.map((record) => ({ topic: topics.names.input, key: null, ...record })),
        undefined,
      ),
    output: async () =>
      (await read(topics.names.output, topics.outputPartitions)).flatMap(({ value }) =>
        spansIn(JSON.parse(convertRequest(value, 'protobuf', 'json'))),
      ),
  };
}

/** One of Kafka's own Java tools, which share no code with us. */
export const javaTool = (broker, name, ...args) =>
  launch('java', [
    '-XX:TieredStopAtLevel=1',
    '-cp',
    toolPath('kafka', '--classpath'),
    `org.apache.kafka.tools.${name}`,
    '--bootstrap-server',
    broker.address,
    ...args,
  ]);
