import { Archive } from '../../archive/archive.js';
import { Registry } from '../../archive/registry.js';
import { runJob } from './thread.js';

await runJob((config, dataDir: string, onDamage) => ({
  registry: new Registry(dataDir, onDamage),
  archive: new Archive(dataDir, config, onDamage),
  onDamage,
}));
