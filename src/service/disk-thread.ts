import { Archive } from '../archive/archive.js';
import { Registry } from '../archive/registry.js';
import { doJob } from './thread.js';

await doJob((config, dataDir: string) => ({
  registry: new Registry(dataDir),
  archive: new Archive(dataDir, config.archive),
}));
