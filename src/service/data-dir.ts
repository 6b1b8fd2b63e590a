import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Archive } from '../archive/archive.js';
import { Registry } from '../archive/registry.js';
import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { OnDamage } from '../store/damage.js';
import { Journal } from '../store/journal.js';
import { lockFolder } from '../store/lock.js';

/** Everything that the service keeps on disk. */
export interface DataDir {
  path: string;
  /** A temporary directory has none, since nothing would read it. */
  journal: Journal | undefined;
  archive: Archive;
  registry: Registry;
  close(): void;
}

/** Where a running service notes its URL, for commands that are given only its data directory. */
export const addressFile = (dataDir: string): string => join(dataDir, 'address');

/** Claims the data directory. Without one in the config, a temporary one lasts as long as the process. */
export async function openDataDir(config: Config, onDamage: OnDamage): Promise<DataDir> {
  try {
    const path = config.data_dir ?? mkdtempSync(join(tmpdir(), 'agent-fsm-'));
    if (!config.data_dir) process.on('exit', () => rmSync(path, { recursive: true, force: true }));
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const unlock = await lockFolder(path);
    const stores = {
      journal: config.data_dir ? new Journal(path, undefined, onDamage) : undefined,
      archive: new Archive(path, config, onDamage),
      registry: new Registry(path, onDamage),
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
