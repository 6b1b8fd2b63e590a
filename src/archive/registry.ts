import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../config/input-error.js';
import { loadModels } from '../model/file.js';
import type { Models } from '../model/models.js';
import { SegmentLog } from '../store/segments.js';
import { REGISTRY_FORMAT, type RegistryState, registryStateSchema } from './registry-state.js';

const KEPT_VERSIONS = 50;
const CACHED_VERSIONS = 8;
const DECISION_BYTES = 256 * 1024;

function writeAtomically(path: string, content: unknown): void {
  try {
    writeFileSync(`${path}.tmp`, `${JSON.stringify(content)}\n`, { flush: true, mode: 0o600 });
    renameSync(`${path}.tmp`, path);
  } finally {
    rmSync(`${path}.tmp`, { force: true });
  }
}

function readState(path: string): RegistryState {
  try {
    return registryStateSchema.parse(existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : REGISTRY_FORMAT);
  } catch {
    throw new InputError(
      `${path} is corrupt or from a later release; restore it, or delete it to start without a model`,
    );
  }
}

/** Model versions, which never change, and which of them is in use. A change takes effect only once it is on disk. */
export class Registry {
  state: RegistryState;
  private readonly folder: string;
  private readonly decisions: SegmentLog;
  private readonly cache = new Map<string, Models>();

  constructor(dataDir: string) {
    this.folder = join(dataDir, 'models');
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    this.decisions = new SegmentLog(
      join(dataDir, 'decisions'),
      { format: 'agent-fsm-decisions', version: 1 },
      DECISION_BYTES,
    );
    this.state = readState(join(this.folder, 'registry.json'));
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
    const models = this.cache.get(version) ?? loadModels(this.pathOf(version));
    if (!this.cache.has(version) && this.cache.size >= CACHED_VERSIONS) this.cache.clear();
    this.cache.set(version, models);
    return models;
  }

  update(change: Partial<RegistryState>): void {
    const next = { ...this.state, ...change };
    writeAtomically(join(this.folder, 'registry.json'), next);
    this.state = next;
  }

  /** Stores a version and makes it the current one. */
  promote(models: Models, source: 'file' | 'rebuild', change: Partial<RegistryState>): void {
    const { version } = models;
    writeAtomically(this.pathOf(version), models.file);
    const all = [
      ...this.state.versions.filter((each) => each.version !== version),
      { version, at: new Date().toISOString(), source },
    ];
    const anchors = new Set(Object.values(change.agents ?? this.state.agents).map(({ lineage }) => lineage[0]));
    const stale = all.slice(0, -KEPT_VERSIONS).filter((each) => !anchors.has(each.version));
    this.update({ ...change, current: version, versions: all.filter((each) => !stale.includes(each)) });
    this.cache.set(version, models);
    for (const each of stale) rmSync(this.pathOf(each.version), { force: true });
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
    this.decisions.append(decision);
    this.decisions.retain(Date.now(), Number.POSITIVE_INFINITY, 64 * DECISION_BYTES);
  }

  /** Newest first. */
  recentDecisions(count: number): unknown[] {
    const found: unknown[] = [];
    for (const segment of this.decisions.segments.toReversed()) {
      if (found.length < count) found.push(...[...this.decisions.read(segment)].filter(Boolean).reverse());
    }
    return found.slice(0, count);
  }

  close(): void {
    this.decisions.close();
  }

  private pathOf(version: string): string {
    return join(this.folder, `${version}.json`);
  }
}
