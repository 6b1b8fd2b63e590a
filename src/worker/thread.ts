import { Registry } from '../archive/registry.js';
import type { Connection } from '../kafka/connection.js';
import { runJob } from '../service/learning/thread.js';
import { topicArchive } from './archive.js';
import { TopicRegistryStore } from './registry-store.js';
import { connectTo, type Topics } from './topics.js';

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
