import { Registry } from '../archive/registry.js';
import type { Connection } from '../kafka/connection.js';
import { doJob } from '../service/thread.js';
import { topicArchive } from './archive.js';
import { TopicShelf } from './shelf.js';
import { connectTo, type Topics } from './topics.js';

let connection: Connection | undefined;
await doJob(async (config, topics: Topics) => {
  connection = connectTo(config, topics);
  const shelf = new TopicShelf(connection, topics.names.models);
  await shelf.catchUp();
  return { registry: new Registry(shelf), archive: topicArchive(connection, topics) };
});
await connection?.close();
