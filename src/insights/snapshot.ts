import type { PackedRun } from '../archive/packed-run.js';
import { entryIn, type RunEntry } from '../archive/run-entry.js';
import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import { missingKeys } from '../runlog/lines.js';
import { lockedBy, type OnDamage } from '../store/damage.js';
import { LABELS_A_RUN, weightOf } from './run-index.js';

const A_PART = 500;

/** What a `RunIndex` starts from, as JSON lists that are each a moment's work to parse. Runs are oldest first. */
export interface Snapshot {
  runs: string[];
  labels: string[];
}

const inParts = (items: readonly unknown[]): string[] =>
  Array.from({ length: Math.ceil(items.length / A_PART) }, (_, i) =>
    JSON.stringify(items.slice(i * A_PART, (i + 1) * A_PART)),
  );

interface Source {
  archive: { readRuns(): Iterable<PackedRun> | AsyncIterable<PackedRun>; readLabels(): Labels | Promise<Labels> };
  onDamage?: OnDamage;
}

/** Reads the archive, newest first, until an index would be full. It unpacks no log, and reports those whose key is missing. */
export async function takeSnapshot(
  { archive, onDamage }: Source,
  { keyring, limits: { summaries: limit } }: Config,
): Promise<Snapshot> {
  const entries: RunEntry[] = [];
  let weight = 0;
  for await (const run of archive.readRuns()) {
    const entry = entryIn(run);
    weight += weightOf(entry);
    if (weight > limit) break;
    entries.push(entry);
    for (const locked of lockedBy(missingKeys(Buffer.from(run.log ?? '', 'base64'), keyring), 'archive'))
      onDamage?.(locked);
  }
  const labels = [...(await archive.readLabels())].slice(-limit * LABELS_A_RUN);
  return { runs: inParts(entries.reverse()), labels: inParts(labels) };
}
