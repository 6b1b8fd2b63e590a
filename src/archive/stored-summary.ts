// A run's summary on its way to the stores, and back from the archive.
import type { Run } from '../engine/runs/run.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { labelId } from '../files/labels.js';
import { isObject } from '../otlp/json-document.js';
import { keyOf } from '../risk/alarm-policy.js';
import { pathOf } from '../runlog/path.js';
import { parseRunKey } from '../runlog/run-key.js';

/** A summary as the archive stores it. */
export interface PackedSummary extends Pick<RunSummary, 'key' | 'ids' | 'at' | 'spans'> {
  /** When its first span began, in milliseconds. */
  start: number;
  /** The rest of it, which `summaryIn` makes whole. Releases before version 3 of the archive stored none. */
  summary?: Partial<RunSummary> | undefined;
}

export const idsOf = (ids: readonly (string | undefined)[]): string[] => [
  ...new Set(ids.filter((id) => id !== undefined).map(labelId)),
];

/** A run as it stands now. Nothing, if it has no step. */
export function summaryToStore(run: Run): RunSummary | undefined {
  const { summary, closed } = run;
  if (summary.steps === 0) return undefined;
  const fragment = (summary.unit === 'trace' && !run.ended) || undefined;
  return {
    ...summary,
    ids: idsOf(summary.ids),
    since: run.firstSeen,
    at: run.lastSeen,
    llms: summary.release === undefined ? [] : summary.llms,
    suspect: run.suspect || undefined,
    fragment,
    awaited: (fragment && !closed) || undefined,
    working: (!run.reported && !closed) || undefined,
    unreported: undefined,
    latest: undefined,
  };
}

/** The archive keeps a few of the fields outside, where its first versions had them. */
export function packSummary(whole: RunSummary): PackedSummary {
  const { key, service, environment, unit, id, start, at, spans, ids, awaited, ...summary } = whole;
  return { key, start: start / 1000, at, spans, ids, summary };
}

const isFinding = (value: unknown): boolean =>
  isObject(value) && typeof value.name === 'string' && [value.at, value.tokensAfter].every(Number.isFinite);

const isPath = (value: unknown): boolean =>
  isObject(value) && typeof value.steps === 'string' && [value.symbols, value.turns].every(Array.isArray);

const isChecks = (value: unknown): boolean =>
  isObject(value) &&
  Object.values(value).every((keys) => Array.isArray(keys) && keys.every((key) => typeof key === 'string'));

const isSound = (summary: PackedSummary['summary']): boolean =>
  isObject(summary) &&
  Array.isArray(summary.findings) &&
  summary.findings.every(isFinding) &&
  (summary.unusual === undefined || isFinding(summary.unusual)) &&
  Array.isArray(summary.agents) &&
  (summary.path === undefined || isPath(summary.path)) &&
  (summary.checks === undefined || isChecks(summary.checks));

/** The summary of an archived run. One that was stored with none, or with one that is not sound, is `bare`. */
export function summaryIn({ key, start, at, spans, ids, summary }: PackedSummary): RunSummary {
  const stored = isSound(summary) ? summary! : { bare: true as const };
  const { findings = [] }: Partial<RunSummary> = stored;
  // Of a run without checks, it is only known that what was found in it had judged it.
  const { checks = findings.length > 0 ? { judged: findings.map(keyOf) } : {} }: Partial<RunSummary> = stored;
  const micros = Math.round(1000 * start);
  const blank = { since: 0, end: micros, steps: 0, agents: [], llms: [], path: pathOf([]), findings };
  return { ...blank, ...stored, ...parseRunKey(key), checks, key, ids, start: micros, at, spans };
}
