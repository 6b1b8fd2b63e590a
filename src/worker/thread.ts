import { Registry } from '../archive/registry.js';
import { topicArchive } from '../archive/topic-archive.js';
import type { Connection } from '../kafka/connection.js';
import { connectTo, type Topics } from '../kafka/topics.js';
import { runJob } from '../service/learning/thread.js';
import { TopicRegistryStore } from './registry-store.js';

let connection: Connection | undefined;
await runJob(async (config, topics: Topics, state, onDamage) => {
  connection = connectTo(config, topics);
  const registryStore = new TopicRegistryStore(connection, topics.names.models);
  await registryStore.catchUp();
  return {
    registry: new Registry(registryStore, onDamage, state),
    archive: topicArchive(connection, topics, onDamage),
    onDamage,
  };
});
await connection?.close();
