export const STORES = ['journal', 'archive', 'labels', 'decisions', 'models', 'state', 'database'] as const;

/** Stored data that could not be read, and was left out. */
export interface Damage {
  store: (typeof STORES)[number];
  /** The file, or the place in a topic. */
  file: string;
  /** What is wrong, and what it costs. */
  cause: string;
  /** How many lines, runs or files it concerns. */
  count: number;
  /** The id of the storage key that those runs need. They are then whole, and have only their evidence left out. */
  key?: string;
}

export type OnDamage = (damage: Damage) => void;

export const damageKey = ({ file, cause, key }: Damage): string => `${file} ${cause} ${key}`;

/** The reports on one run, some of whose evidence is sealed under these missing keys. */
export const lockedBy = (keys: Iterable<string>, store: 'journal' | 'archive', file: string = store): Damage[] =>
  [...keys].map((key) => ({ store, file, cause: 'its key is missing', count: 1, key }));

/** Adds up the reports that have the same file, cause and key. */
export function summed(reports: readonly Damage[]): Damage[] {
  const sums = new Map<string, Damage>();
  for (const damage of reports) {
    const key = damageKey(damage);
    sums.set(key, { ...damage, count: damage.count + (sums.get(key)?.count ?? 0) });
  }
  return [...sums.values()];
}
