import { InputError } from '../config/input-error.js';
import { modelsFromText } from '../model/file.js';
import type { Models } from '../model/models.js';
import { REGISTRY_FORMAT, type RegistryState, registryStateSchema } from './registry-state.js';
import { DiskShelf, type Shelf } from './shelf.js';

const KEPT_VERSIONS = 50;
const CACHED_VERSIONS = 8;
const STATE = 'registry.json';

const fileOf = (version: string): string => `${version}.json`;

/** Model versions, which never change, and which of them is in use. A change takes effect only once it is shelved. */
export class Registry {
  state!: RegistryState;
  private readonly shelf: Shelf;
  private readonly cache = new Map<string, Models>();

  /** Takes a data directory, or another shelf. */
  constructor(place: string | Shelf) {
    this.shelf = typeof place === 'string' ? new DiskShelf(place) : place;
    this.reload();
  }

  reload(): void {
    const text = this.shelf.read(STATE);
    try {
      this.state = registryStateSchema.parse(text === undefined ? REGISTRY_FORMAT : JSON.parse(text));
    } catch {
      throw new InputError(
        `${this.shelf.placeOf(STATE)} is corrupt or from a later release; restore it, or delete it to start without a model`,
      );
    }
  }

  get current(): Models | undefined {
    return this.state.current === undefined ? undefined : this.load(this.state.current);
  }

  has(version: string): boolean {
    return this.state.versions.some((each) => each.version === version);
  }

  /** The version that begins with this text. It may be given as spans show it, `name@version`. */
  resolve(given: string): string {
    const start = given.slice(given.lastIndexOf('@') + 1);
    const matches = this.state.versions.filter(({ version }) => start && version.startsWith(start));
    if (matches.length !== 1)
      throw new InputError(
        `${matches.length ? 'several versions match' : 'there is no version'} "${start.slice(0, 40)}"`,
      );
    return matches[0]!.version;
  }

  load(version: string): Models {
    const models = this.cache.get(version) ?? this.read(fileOf(version));
    if (!this.cache.has(version) && this.cache.size >= CACHED_VERSIONS) this.cache.clear();
    this.cache.set(version, models);
    return models;
  }

  update(change: Partial<RegistryState>): void {
    const next = { ...this.state, ...change };
    this.shelf.write(STATE, JSON.stringify(next));
    this.state = next;
  }

  /** Stores a version and makes it the current one. */
  promote(models: Models, source: 'file' | 'rebuild', change: Partial<RegistryState>): void {
    const { version } = models;
    this.shelf.write(fileOf(version), JSON.stringify(models.file));
    const all = [
      ...this.state.versions.filter((each) => each.version !== version),
      { version, at: new Date().toISOString(), source },
    ];
    const anchors = new Set(Object.values(change.agents ?? this.state.agents).map(({ lineage }) => lineage[0]));
    const stale = all.slice(0, -KEPT_VERSIONS).filter((each) => !anchors.has(each.version));
    this.update({ ...change, current: version, versions: all.filter((each) => !stale.includes(each)) });
    this.cache.set(version, models);
    for (const each of stale) this.shelf.remove(fileOf(each.version));
  }

  /** Makes a version current until it is unpinned. */
  pin(version: string): void {
    this.load(version);
    this.update({ current: version, pinned: true });
  }

  /** Pins the version before the current one; otherwise the next rebuild would undo the rollback. */
  rollBack(): void {
    const { versions, current } = this.state;
    const previous = versions[versions.findIndex(({ version }) => version === current) - 1];
    if (!previous) throw new InputError('there is no earlier version to roll back to');
    this.pin(previous.version);
  }

  record(decision: object): void {
    this.shelf.record(decision);
  }

  /** Newest first. */
  recentDecisions(count: number): unknown[] {
    return this.shelf.decisions(count);
  }

  close(): void {
    this.shelf.close();
  }

  private read(name: string): Models {
    const text = this.shelf.read(name);
    if (text === undefined) throw new InputError(`the model ${this.shelf.placeOf(name)} is missing`);
    return modelsFromText(text, this.shelf.placeOf(name));
  }
}
