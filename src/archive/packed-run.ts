import { inflateRawSync } from 'node:zlib';
import type { SpanRecord } from '../activity/record.js';
import type { Outcome } from '../config/outcome.js';
import { entriesOf } from '../engine/ledger.js';
import { readLog, writeLog } from '../engine/log.js';
import { type Outline, outlineOf } from '../engine/outline.js';
import { fromBase64, toBase64 } from '../engine/packing.js';
import type { Run } from '../engine/run.js';
import { parseRunKey } from '../engine/run-key.js';
import { type Labels, labelId } from '../files/labels.js';
import { isObject } from '../otlp/json-document.js';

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
  /** Its log, in base64. Version 1 of the archive has `records` instead: deflated JSON, in base64. */
  log?: string;
  records?: string;
  /** Joined on from the labels; not stored. */
  outcome?: Outcome | undefined;
}

type Facts = Partial<Pick<PackedRun, 'at' | 'alarmed' | 'group'>>;

function packed(key: string, log: string, outline: Outline, rest: Facts & Pick<PackedRun, 'at' | 'spans'>): PackedRun {
  const ids = [...new Set([...outline.aliases, parseRunKey(key).id, ...outline.traces])].map(labelId);
  return { key, start: outline.start / 1000, ids, ...rest, log: toBase64(log) };
}

const byEnd = (a: SpanRecord, b: SpanRecord): number => a.end - b.end;

/** A run from a file, which arrived as it ended. */
export function packRun(key: string, unordered: readonly SpanRecord[], facts: Facts): PackedRun {
  const records = unordered.toSorted(byEnd);
  const log = writeLog(records.map((record) => ({ record, verdict: {} })));
  return packed(key, log, outlineOf(records), { at: records.at(-1)!.end / 1000, spans: records.length, ...facts });
}

/** A run that the engine has followed. Nothing, if it has no step. */
export function packLiveRun(run: Run): PackedRun | undefined {
  const { outline } = run;
  const facts = { at: run.lastSeen, spans: run.size, alarmed: run.alarm ? true : undefined };
  return outline.hasSteps ? packed(run.key, run.ledger.log, outline, facts) : undefined;
}

export const isPackedRun = (value: unknown): value is PackedRun =>
  isObject(value) && typeof value.key === 'string' && typeof (value.log ?? value.records) === 'string';

/** The records in order of their end, which is how an SDK would have sent them. */
export function unpackRun({ log, records }: PackedRun): SpanRecord[] {
  if (log === undefined) return JSON.parse(inflateRawSync(Buffer.from(records!, 'base64')).toString()) as SpanRecord[];
  return [...entriesOf(readLog(fromBase64(log)).lines).values()].map(({ record }) => record).sort(byEnd);
}

/** A run's own label, else that of its traces: a conversation fails if any of its turns does. */
export function outcomeFor({ ids }: PackedRun, labels: Labels): Outcome | undefined {
  const outcomes = ids.map((id) => labels.get(id));
  return outcomes[0] ?? (outcomes.includes('failure') ? 'failure' : outcomes.find(Boolean));
}
