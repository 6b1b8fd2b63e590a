import type { Keyring } from '../config/keyring.js';
import type { Outcome } from '../config/outcome.js';
import type { Run } from '../engine/runs/run.js';
import type { RunSummary } from '../engine/runs/summary.js';
import type { Labels } from '../files/labels.js';
import { isObject } from '../otlp/json-document.js';
import { entriesOf, isSealed, type Line, readLog, writeLog } from '../runlog/lines.js';
import { fromBase64, toBase64 } from '../runlog/packing.js';
import { parseRunKey } from '../runlog/run-key.js';
import { byEnd, type SpanRecord } from '../steps/record.js';
import { idsOf, type PackedSummary, packSummary, summaryToStore } from './stored-summary.js';

/** A whole run, as the archive stores it and training holds it. Packed, its records take a tenth of the room. */
export interface PackedRun extends PackedSummary {
  alarmed?: boolean | undefined;
  /** The value of the attribute that names its task. */
  group?: string | undefined;
  /** Its log, in base64. */
  log: string;
  /** Joined on from the labels; not stored. */
  outcome?: Outcome | undefined;
  /** The file or partition that it was read from; not stored. */
  place?: string;
  /** Its file ends before it had been idle for long enough to close, so it may have gone on. */
  cutShort?: boolean;
}

/** Records without annotations, as a log in base64. */
export const packRecords = (records: readonly SpanRecord[], keyring?: Keyring): string =>
  toBase64(
    writeLog(
      records.map((record) => ({ record, annotations: {} })),
      keyring,
    ),
  );

/** The lines of a log in base64. It throws if they are damaged. */
export function unpackLines(log: string, keyring?: Keyring): Line[] {
  const { lines, fault } = readLog(fromBase64(log), keyring);
  if (fault) throw fault;
  return lines;
}

/** A run from a file, which arrived as it ended. */
export function packRun(key: string, unordered: readonly SpanRecord[], facts: Partial<PackedRun>): PackedRun {
  const records = unordered.toSorted(byEnd);
  return {
    key,
    start: records.reduce((first, { start }) => Math.min(first, start), Number.POSITIVE_INFINITY) / 1000,
    at: records.at(-1)!.end / 1000,
    spans: records.length,
    ids: idsOf([...records.map(({ alias }) => alias), parseRunKey(key).id, ...records.map(({ trace }) => trace)]),
    log: packRecords(records),
    ...facts,
  };
}

/** A run that the engine has followed. Nothing, if it has no step. */
export function packLiveRun(run: Run, summary = summaryToStore(run)): PackedRun | undefined {
  return summary && { ...packSummary(summary), alarmed: summary.alarm ? true : undefined, log: toBase64(run.log.text) };
}

function isRunKey(key: unknown): boolean {
  try {
    const { service, id } = parseRunKey(key as string);
    return typeof key === 'string' && typeof service === 'string' && typeof id === 'string';
  } catch {
    return false;
  }
}

export const isPackedRun = (value: unknown): value is PackedRun =>
  isObject(value) &&
  isRunKey(value.key) &&
  [value.start, value.at, value.spans].every(Number.isFinite) &&
  Array.isArray(value.ids) &&
  typeof value.log === 'string';

/** The records in order of their end, as an SDK would have sent them. A stored run needs its key. It throws at damage. */
export function unpackRun({ log }: PackedRun, keyring?: Keyring): SpanRecord[] {
  return entriesOf(unpackLines(log, keyring))
    .map(({ record }) => record)
    .sort(byEnd);
}

/** A run's log as it may be stored. Of one that is damaged and not sealed, only the damage is kept, for a rebuild to report. */
export function sealedLogOf({ log }: PackedRun, keyring: Keyring): string {
  if (log && isSealed(fromBase64(log.slice(0, 4)))) return log;
  if (keyring.length === 0) throw new Error('there is no storage key to seal with');
  try {
    return toBase64(writeLog(unpackLines(log), keyring));
  } catch {
    return packRecords([], keyring).slice(0, 2);
  }
}

/** With null, an id's label has been removed. */
export type StoredLabel = [id: string, outcome: Outcome | null];

export const isLabelList = (value: unknown): value is StoredLabel[] =>
  Array.isArray(value) &&
  value.every(
    (pair) => Array.isArray(pair) && typeof pair[0] === 'string' && ['success', 'failure', null].includes(pair[1]),
  );

/** A run's own label, else that of its traces: a conversation fails if any of its turns does. */
export function outcomeFor({ ids }: Pick<RunSummary, 'ids'>, labels: Labels): Outcome | undefined {
  if (ids.length === 1) return labels.get(ids[0]!);
  const outcomes = ids.map((id) => labels.get(id));
  return outcomes[0] ?? (outcomes.includes('failure') ? 'failure' : outcomes.find(Boolean));
}
