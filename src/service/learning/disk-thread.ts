import { Archive } from '../../archive/archive.js';
import { Registry } from '../../archive/registry.js';
import { runJob } from './thread.js';

await runJob((config, dataDir: string, state, onDamage) => ({
  registry: new Registry(dataDir, onDamage, state),
  archive: new Archive(dataDir, config, onDamage),
  onDamage,
}));
