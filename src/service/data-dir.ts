import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Registry } from '../archive/registry.js';
import { DiskRegistryStore } from '../archive/registry-store.js';
import { StateLog } from '../archive/state-log.js';
import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { MigratingArchive } from '../migrations/archive.js';
import { migrateDocuments } from '../migrations/documents.js';
import { MigratingJournal } from '../migrations/journal.js';
import type { OnDamage } from '../store/damage.js';
import type { Journal } from '../store/journal.js';
import { lockFolder } from '../store/lock.js';
import { temporaryFolder } from '../store/temporary.js';

/** Everything that the service keeps on disk. */
export interface DataDir {
  path: string;
  /** A temporary directory has none, since nothing would read it. */
  journal: Journal | undefined;
  archive: MigratingArchive;
  registry: Registry;
  stateLog: StateLog;
  close(): void;
}

/** Where a running service notes its URL, for commands that are given only its data directory. */
export const addressFile = (dataDir: string): string => join(dataDir, 'address');

/** Claims the data directory. Without one in the config, it takes a temporary one. */
export async function openDataDir(config: Config, onDamage: OnDamage): Promise<DataDir> {
  try {
    const path = config.data_dir ?? (await temporaryFolder());
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const unlock = config.data_dir ? await lockFolder(path) : () => {};
    const stateLog = new StateLog(path, onDamage);
    migrateDocuments(new DiskRegistryStore(path, onDamage), stateLog.state, onDamage, () => stateLog.compact());
    const stores = {
      stateLog,
      journal: config.data_dir ? new MigratingJournal(path, config, onDamage) : undefined,
      archive: new MigratingArchive(path, config, onDamage),
      registry: new Registry(path, onDamage, stateLog.state),
    };
    const close = (): void => {
      for (const store of Object.values(stores)) store?.close();
      unlock();
    };
    return { path, ...stores, close };
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot use the data directory ${config.data_dir ?? tmpdir()}: ${causeOf(error)}`);
  }
}
