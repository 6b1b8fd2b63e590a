import type { Keyring } from '../config/keyring.js';
import { missingKeys } from '../runlog/lines.js';
import { lockedBy, type OnDamage } from '../store/damage.js';
import type { PackedRun } from './packed-run.js';
import type { Kind } from './state.js';

/** The ids of the storage keys that archived runs may be sealed under. */
export const STORAGE_KEYS: Kind<readonly string[]> = { name: 'keys' };

/** Reports the runs whose key is missing, and gives the ids of those keys. It unpacks no log. */
export async function missingKeysIn(
  runs: Iterable<PackedRun> | AsyncIterable<PackedRun>,
  keyring: Keyring,
  onDamage: OnDamage,
): Promise<string[]> {
  const ids = new Set<string>();
  for await (const run of runs) {
    for (const locked of lockedBy(missingKeys(Buffer.from(run.log, 'base64'), keyring), 'archive')) {
      ids.add(locked.key!);
      onDamage(locked);
    }
  }
  return [...ids];
}
