import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { causeOf, InputError } from './input-error.js';
import { deriveKey, type Keyring, temporaryKeyring } from './keyring.js';
import type { Config } from './schema.js';
import { readText } from './text-file.js';

const REMEDY =
  'set storage_key (AGENT_FSM_STORAGE_KEY) to a secret, or XDG_CONFIG_HOME to a writable folder that outlasts a restart';

function createKeyFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600, flush: true });
    // Unlike a rename, this never replaces the key of a process that started at the same moment.
    linkSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/** The user's own key, which is made at first use. */
function defaultKey(dataDir: string | undefined, onCreated: (path: string) => void): string {
  const { XDG_CONFIG_HOME: folder = '' } = process.env;
  const path = join(isAbsolute(folder) ? folder : join(homedir(), '.config'), 'agent-fsm', 'key');
  if (dataDir && path.startsWith(join(resolve(dataDir), sep)))
    throw new InputError(
      `the storage key ${path} would be in the data directory, and so in every copy of it; choose another --data-dir, or ${REMEDY}`,
    );
  if (!existsSync(path)) {
    try {
      createKeyFile(path);
    } catch (error) {
      throw new InputError(`cannot create the storage key ${path}: ${causeOf(error)}; ${REMEDY}`);
    }
    onCreated(path);
  }
  const key = readText(path, 'storage key').trim();
  if (!key)
    throw new InputError(`the storage key ${path} is empty; put the key back, or delete the file for a new one`);
  return key;
}

/** The keys of a service. One with neither a data directory nor Kafka keeps nothing past its end, and needs none of the user's. */
export function openKeyring(config: Config, onCreated: (path: string) => void): Keyring {
  if (!config.data_dir && config.kafka.brokers.length === 0) return temporaryKeyring();
  return [config.storage_key ?? defaultKey(config.data_dir, onCreated), ...config.earlier_storage_keys].map(deriveKey);
}
