import { causeOf } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { damageKey, lockedBy, type OnDamage, summed } from '../store/damage.js';
import type { Log } from './telemetry/log.js';
import type { Metrics } from './telemetry/metrics.js';

/** What the parts of the service share. */
export interface Context {
  config: Config;
  metrics: Metrics;
  log: Log;
  onDamage: OnDamage;
}

export function reportStoreError({ config, metrics, log }: Context, error: unknown): void {
  metrics.store_errors_total.inc();
  const store = config.kafka.brokers.length ? 'a topic' : 'the data directory';
  log.recurring({ cause: causeOf(error) }, `cannot use ${store}; spans go on meanwhile`);
}

/** Says whether the work was done. Spans matter more than anything stored, so a store that fails never stops them. */
export function tryStore(context: Context, work: () => void): boolean {
  try {
    work();
    return true;
  } catch (error) {
    reportStoreError(context, error);
    return false;
  }
}

const LOCKED =
  'stored runs are sealed under a missing storage key, so their evidence counts as not captured; give that key as storage_key or among earlier_storage_keys';

/** Counts and logs damage that is new. Every rebuild finds the same damage again, so it remembers how much it has reported. */
export function damageReporter({ config, metrics, log }: Omit<Context, 'onDamage'>): OnDamage {
  const known = new Map<string, number>();
  return (damage) => {
    const fresh = damage.count - (known.get(damageKey(damage)) ?? 0);
    if (fresh <= 0) return;
    known.set(damageKey(damage), damage.count);
    const { store, key: missingKey, count: runs } = damage;
    metrics[missingKey ? 'store_locked_total' : 'store_damage_total'].inc({ store }, fresh);
    if (missingKey) log.warn({ store, runs, missingKey, keys: config.keyring.map(({ id }) => id) }, LOCKED);
    else log.warn(damage, 'stored data is damaged; spans go on without it');
  };
}

/** Counts and logs open runs that are sealed under keys that we lack, given those keys for each run. */
export function reportLocked(context: Context, missing: readonly Set<string>[], file: string): void {
  summed(missing.flatMap((keys) => lockedBy(keys, 'journal', file))).forEach(context.onDamage);
}
