import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { SpanRecord } from '../activity/record.js';
import type { Outcome } from '../config/outcome.js';
import { parseRunKey } from '../engine/run-key.js';
import { type Labels, labelId } from '../files/labels.js';

/** A whole run, as the archive stores it and training holds it. Packed, its records take a tenth of the room. */
export interface PackedRun {
  key: string;
  /** In milliseconds: when its first span began, and when its last one arrived. */
  start: number;
  at: number;
  spans: number;
  /** What labels may call it: its own id, then those of its traces. */
  ids: string[];
  alarmed?: boolean | undefined;
  /** The value of the attribute that names its task. */
  group?: string | undefined;
  /** Deflated JSON, in base64. */
  records: string;
  /** Joined on from the labels; not stored. */
  outcome?: Outcome | undefined;
}

/** Records go in order of their end, which is how an SDK would have sent them. A run from a file arrived as it ended. */
export function packRun(
  key: string,
  unordered: readonly SpanRecord[],
  facts: Partial<Pick<PackedRun, 'at' | 'alarmed' | 'group'>>,
): PackedRun {
  const records = unordered.toSorted((a, b) => a.end - b.end);
  const names = [
    ...records.flatMap(({ alias }) => alias ?? []),
    parseRunKey(key).id,
    ...records.map(({ trace }) => trace),
  ];
  return {
    key,
    start: records.reduce((first, { start }) => Math.min(first, start), Number.POSITIVE_INFINITY) / 1000,
    at: records.at(-1)!.end / 1000,
    spans: records.length,
    ids: [...new Set(names)].map(labelId),
    ...facts,
    records: deflateRawSync(JSON.stringify(records), { level: 1 }).toString('base64'),
  };
}

export const unpackRun = ({ records }: PackedRun): SpanRecord[] =>
  JSON.parse(inflateRawSync(Buffer.from(records, 'base64')).toString()) as SpanRecord[];

/** A run's own label, else that of its traces: a conversation fails if any of its turns does. */
export function outcomeFor({ ids }: PackedRun, labels: Labels): Outcome | undefined {
  const outcomes = ids.map((id) => labels.get(id));
  return outcomes[0] ?? (outcomes.includes('failure') ? 'failure' : outcomes.find(Boolean));
}
