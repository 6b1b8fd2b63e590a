import { Registry } from '../../archive/registry.js';
import { MigratingArchive } from '../../migrations/archive.js';
import { runJob } from './thread.js';

await runJob((config, dataDir: string, state, onDamage) => ({
  registry: new Registry(dataDir, onDamage, state),
  archive: new MigratingArchive(dataDir, config, onDamage),
  onDamage,
}));
