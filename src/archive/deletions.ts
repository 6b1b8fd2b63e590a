// A deleted run leaves marks: digests of its names, with the time. They keep it out of every store, and hold no id.
import { createHash } from 'node:crypto';
import { isWaitingKey } from '../engine/log-join.js';
import type { Run } from '../engine/runs/run.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { labelId } from '../files/labels.js';
import type { PackedRun } from './packed-run.js';
import type { Kind, Update } from './state.js';

export const DELETED: Kind<number> = { name: 'deleted' };
/** How many deletions there have been since the data directory was last rid of their runs. */
export const PURGE: Kind<number> = { name: 'purge' };

export type Deletions = ReadonlyMap<string, number>;

/** What a backend is to take out of its own stores. The `updates` say so in the state, and must be written with that. */
export interface Erasure {
  updates: Update[];
  /** Each part of each run, and each trace that may have been archived before it joined one of them. */
  parts: Pick<RunSummary, 'key' | 'since'>[];
  labels: string[];
}

export const digestOf = (name: string): string => createHash('sha256').update(name).digest('hex').slice(0, 32);

/** The names that a mark can have, beside a run's key. An `id` or a `user` stands for every run that has it. */
export const nameFor = (what: 'id' | 'user' | 'label' | 'example', id: string): string => `${what} ${id}`;

/** A label is stored under the digest that its mark would have. */
export const labelDigest = (id: string): string => digestOf(nameFor('label', id));

export const marking = (name: string, now: number): Update => [DELETED.name, digestOf(name), now];

/** Whether something that arrived at this time was deleted afterwards. */
export const isMarked = (deletions: Deletions, name: string, at = 0): boolean =>
  deletions.size > 0 && at <= (deletions.get(digestOf(name)) ?? Number.NEGATIVE_INFINITY);

/** A run that began after its id was deleted is a new one. */
export const isDeleted = (
  deletions: Deletions,
  { key, since, ids, users = [] }: Pick<RunSummary, 'key' | 'since' | 'ids' | 'users'>,
): boolean =>
  deletions.size > 0 &&
  [key, ...ids.map((id) => nameFor('id', id)), ...users.map((user) => nameFor('user', user))].some((name) =>
    isMarked(deletions, name, since),
  );

export const isPackedDeleted = (deletions: Deletions, { key, ids, at, summary }: PackedRun): boolean =>
  isDeleted(deletions, { key, ids, since: summary?.since ?? at, users: summary?.users });

/** Every run in memory is asked about at each deletion, and spans wait meanwhile. */
const heldDigests = new WeakMap<Run, string[]>();

/** The same for a run in an engine, or for what that keeps under a trace's id: its notes, or where its spans went. */
export function isHeldDeleted(deletions: Deletions, run: Run): boolean {
  if (deletions.size === 0) return false;
  if (!heldDigests.has(run)) {
    const { key, name } = run;
    const owner = isWaitingKey(key) ? nameFor('label', name.id) : ((JSON.parse(key) as string[])[4] ?? key);
    heldDigests.set(run, [owner, nameFor('id', labelId(name.id))].map(digestOf));
  }
  return heldDigests.get(run)!.some((digest) => run.firstSeen <= (deletions.get(digest) ?? -1));
}

/** A release's changes name runs, at any depth, under `examples`. What names no deleted run stays the same object. */
export function withoutDeletedExamples<Item>(items: readonly Item[], deletions: Deletions): readonly Item[] {
  if (deletions.size === 0) return items;
  const stands = (id: string): boolean => !isMarked(deletions, nameFor('example', id));
  return items.map((item) => {
    const text = JSON.stringify(item, (key, value) => (key === 'examples' ? value.filter(stands) : value));
    return text === JSON.stringify(item) ? item : JSON.parse(text);
  });
}
