import { isDeepStrictEqual } from 'node:util';
import { causeOf, InputError } from '../config/input-error.js';
import { groupBy } from '../ml/collections.js';
import { modelsFromText } from '../model/file.js';
import type { Models } from '../model/models.js';
import { object } from '../otlp/json-document.js';
import { parseLine } from '../store/checksum.js';
import type { OnDamage } from '../store/damage.js';
import { DELETED, isMarked, withoutDeletedExamples } from './deletions.js';
import { deploymentKey, RELEASES, type Release } from './registry-releases.js';
import { REGISTRY_FORMAT, type RegistryState, registryStateSchema } from './registry-state.js';
import { DiskRegistryStore, type RegistryStore } from './registry-store.js';
import { State } from './state.js';

const KEPT_VERSIONS = 50;
const CACHED_VERSIONS = 8;
const STATE = 'registry.json';
const MODEL_FILE = /^[0-9a-f]+\.json$/;

class LaterRelease extends InputError {}

const fileOf = (version: string): string => `${version}.json`;

/** Model versions, which never change, and which of them is in use. A change takes effect only once it is stored. */
export class Registry {
  state: RegistryState = registryStateSchema.parse(REGISTRY_FORMAT);
  private listed: readonly Release[] | undefined;
  private readonly store: RegistryStore;
  private readonly cache = new Map<string, Models>();
  /** Files that could not be read. They are reported once, and never written over. */
  private readonly damaged = new Set<string>();

  /** Takes a data directory, or another store. */
  constructor(
    place: string | RegistryStore,
    private readonly onDamage: OnDamage = () => {},
    private readonly records = new State(),
  ) {
    records.listeners.add((updates) => {
      if (updates.some(([kind]) => kind === RELEASES.name)) this.listed = undefined;
    });
    this.store = typeof place === 'string' ? new DiskRegistryStore(place, onDamage) : place;
    this.reload();
  }

  /** If the stored state is damaged, the one in memory stands. */
  reload(): void {
    this.damaged.clear();
    this.state = this.readState() ?? this.state;
  }

  /** The releases of the agents' own services, with their verdicts. It is the same list until they change. */
  get releases(): readonly Release[] {
    this.listed ??= [...this.records.all(RELEASES).values()].flat();
    return this.listed;
  }

  /** The current version or, while that cannot be read, the latest before it that can. */
  get current(): Models | undefined {
    const { current, versions } = this.state;
    const place = versions.findIndex(({ version }) => version === current);
    const earlier = versions.slice(0, Math.max(0, place));
    let models = this.find(current);
    while (!models && earlier.length > 0) models = this.find(earlier.pop()!.version);
    return models;
  }

  /** Like `load`, but a version that cannot be read is reported, and gives nothing. */
  find(version: string | undefined): Models | undefined {
    if (version === undefined || this.damaged.has(fileOf(version))) return undefined;
    return this.attempt(fileOf(version), () => this.load(version));
  }

  /** Stores the state and these models again, if their files have been damaged. */
  repair(models: Models): void {
    if (!this.has(models.version)) return;
    if (!this.readState()) this.update({});
    if (!this.attempt(fileOf(models.version), () => this.read(models.version)))
      this.write(fileOf(models.version), models.file);
  }

  has(version: string): boolean {
    return this.state.versions.some((each) => each.version === version);
  }

  /** The version that was stored before this one. */
  before(version: string | undefined): string | undefined {
    const { versions } = this.state;
    return versions[versions.findIndex((each) => each.version === version) - 1]?.version;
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
    const models = this.cache.get(version) ?? this.read(version);
    if (!this.cache.has(version) && this.cache.size >= CACHED_VERSIONS) this.cache.clear();
    this.cache.set(version, models);
    this.damaged.delete(fileOf(version));
    return models;
  }

  update(change: Partial<RegistryState>): void {
    const next = { ...this.state, ...change };
    this.write(STATE, next);
    this.state = next;
  }

  saveReleases(releases: readonly Release[]): void {
    const { records } = this;
    const next = groupBy(withoutDeletedExamples(releases, records.all(DELETED)), deploymentKey);
    records.write(records.replacing(RELEASES, next));
  }

  /** Takes deleted runs out of the releases' examples, and out of the runs that the gate protects. */
  purge(): void {
    this.saveReleases(this.releases);
    const deletions = this.records.all(DELETED);
    const agents = structuredClone(this.state.agents);
    for (const memory of Object.values(agents))
      for (const key in memory.protected) if (isMarked(deletions, key)) delete memory.protected[key];
    if (!isDeepStrictEqual(agents, this.state.agents)) this.update({ agents });
  }

  /** Stores a version and makes it the current one. */
  promote(models: Models, source: 'file' | 'rebuild', change: Partial<RegistryState>): void {
    const { version } = models;
    this.write(fileOf(version), models.file);
    const all = [
      ...this.state.versions.filter((each) => each.version !== version),
      { version, at: new Date().toISOString(), source },
    ];
    const anchors = new Set(Object.values(change.agents ?? this.state.agents).map(({ lineage }) => lineage[0]));
    const stale = all.slice(0, -KEPT_VERSIONS).filter((each) => !anchors.has(each.version));
    this.update({ ...change, current: version, versions: all.filter((each) => !stale.includes(each)) });
    this.cache.set(version, models);
    for (const each of stale) this.store.remove(fileOf(each.version));
  }

  /** Makes a version current until it is unpinned. */
  pin(version: string): void {
    this.load(version);
    this.update({ current: version, pinned: true });
  }

  /** Pins the version before the current one; otherwise the next rebuild would undo the rollback. */
  rollBack(): void {
    const previous = this.before(this.current?.version);
    if (!previous) throw new InputError('there is no earlier version to roll back to');
    this.pin(previous);
  }

  record(decision: object): void {
    this.store.record(decision);
  }

  /** Newest first. */
  recentDecisions(count: number): unknown[] {
    return this.store.decisions(count);
  }

  close(): void {
    this.store.close();
  }

  private attempt<Result>(name: string, read: () => Result): Result | undefined {
    try {
      const result = read();
      this.damaged.delete(name);
      return result;
    } catch (error) {
      if (error instanceof LaterRelease) throw error;
      const cause = causeOf(error);
      if (!this.damaged.has(name)) this.onDamage({ store: 'models', file: this.store.placeOf(name), cause, count: 1 });
      this.damaged.add(name);
      return undefined;
    }
  }

  private write(name: string, content: object): void {
    if (this.damaged.has(name) && this.store.names().includes(name))
      this.store.rename(name, `${name}.damaged-${Date.now()}`);
    this.store.write(name, JSON.stringify(content));
    this.damaged.delete(name);
  }

  private readState(): RegistryState | undefined {
    return this.attempt(STATE, () => {
      const text = this.store.read(STATE);
      if (text === undefined && !this.store.names().some((name) => MODEL_FILE.test(name))) return undefined;
      const content = object(parseLine(text ?? ''));
      if (content.format === REGISTRY_FORMAT.format && Number(content.version) > REGISTRY_FORMAT.version)
        throw new LaterRelease(`${this.store.placeOf(STATE)} is from a later release; upgrade agent-fsm to read it`);
      const { data } = registryStateSchema.safeParse(content);
      if (!data)
        throw new Error(
          `the list of versions is ${text === undefined ? 'missing' : 'corrupt'}; the model files are kept`,
        );
      return data;
    });
  }

  private read(version: string): Models {
    const name = fileOf(version);
    const text = this.store.read(name);
    if (text === undefined) throw new InputError(`the model ${this.store.placeOf(name)} is missing`);
    const models = modelsFromText(text, this.store.placeOf(name));
    // A version is a digest of the content, and so its checksum.
    if (models.version !== version) throw new InputError(`the model ${this.store.placeOf(name)} has been altered`);
    return models;
  }
}
