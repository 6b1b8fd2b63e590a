// What cannot be worked out again from runs: what people decided, and which notifications were sent. It is held in memory, so
// spans never wait for it, and each change goes to a log or a topic. The database has a copy, for queries.
import { isDeepStrictEqual } from 'node:util';

/** The name of some records, and their type. */
export interface Kind<Value> {
  name: string;
  /** It is never set, and only carries the type. */
  value?: Value;
}

/** A record's new value, or null to remove it. Kinds that this release does not know are kept as they are. */
export type Update = [kind: string, key: string, value: unknown];

export const setting = <Value>({ name }: Kind<Value>, key: string, value: Value | null): Update => [name, key, value];

export class State {
  /** Each hears of every update, once it holds. */
  readonly listeners = new Set<(updates: readonly Update[]) => void>();
  private readonly kinds = new Map<string, Map<string, unknown>>();

  /** `store` keeps all of some updates or none. */
  constructor(private readonly store: (updates: readonly Update[]) => void = () => {}) {}

  all<Value>({ name }: Kind<Value>): ReadonlyMap<string, Value> {
    return this.recordsOf(name) as Map<string, Value>;
  }

  get<Value>(kind: Kind<Value>, key = ''): Value | undefined {
    return this.all(kind).get(key);
  }

  /** It throws if they cannot be stored, and then nothing has changed. */
  write(updates: readonly Update[]): void {
    if (updates.length > 0) this.store(updates);
    this.apply(updates);
  }

  /** The same, but they hold in memory even then. A full disk must not hold up a notification. */
  note(updates: readonly Update[]): void {
    try {
      if (updates.length > 0) this.store(updates);
    } finally {
      this.apply(updates);
    }
  }

  /** Takes in what is stored already. */
  apply(updates: readonly Update[]): void {
    if (updates.length === 0) return;
    for (const [kind, key, value] of updates) {
      if (value === null) this.recordsOf(kind).delete(key);
      else this.recordsOf(kind).set(key, value);
    }
    for (const listener of this.listeners) listener(updates);
  }

  /** Every record, or those of some kinds. */
  dump(...kinds: Kind<unknown>[]): Update[] {
    const names = kinds.length > 0 ? kinds.map(({ name }) => name) : [...this.kinds.keys()];
    return names.flatMap((name) => Array.from(this.recordsOf(name), ([key, value]): Update => [name, key, value]));
  }

  /** The updates that would leave a kind with just these records. */
  replacing<Value>(kind: Kind<Value>, next: ReadonlyMap<string, Value>): Update[] {
    return [...new Set([...this.all(kind).keys(), ...next.keys()])]
      .filter((key) => !isDeepStrictEqual(this.get(kind, key), next.get(key)))
      .map((key) => setting(kind, key, next.get(key) ?? null));
  }

  /** The updates that would make it the same as another. */
  differenceTo(other: State): Update[] {
    const gone = this.dump().filter(([kind, key]) => !other.recordsOf(kind).has(key));
    const changed = other
      .dump()
      .filter(([kind, key, value]) => !isDeepStrictEqual(this.recordsOf(kind).get(key), value));
    return [...gone.map(([kind, key]): Update => [kind, key, null]), ...changed];
  }

  private recordsOf(kind: string): Map<string, unknown> {
    return this.kinds.get(kind) ?? this.kinds.set(kind, new Map()).get(kind)!;
  }
}

/** A state that is only in memory. */
export function stateOf(updates: readonly Update[]): State {
  const state = new State();
  state.apply(updates);
  return state;
}
