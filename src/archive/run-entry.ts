import type { Checks } from '../engine/runs/checks.js';
import type { FoundInRun } from '../engine/runs/found.js';
import type { Run } from '../engine/runs/run.js';
import type { RunSummary } from '../engine/runs/summary.js';
import { labelId } from '../files/labels.js';
import { isObject } from '../otlp/json-document.js';
import type { Path } from '../runlog/path.js';

/** What the archive keeps of a run's summary. The rest is in the entry around it, or is of use only while it is open. */
type StoredSummary = Pick<
  RunSummary,
  'agents' | 'release' | 'end' | 'steps' | 'inputTokens' | 'outputTokens' | 'cost' | 'findings' | 'risk' | 'alarm'
> & {
  llms?: readonly string[] | undefined;
  /** Summaries from before findings could say that they cannot tell have none. */
  checks?: Checks | undefined;
  unusual?: FoundInRun | undefined;
  cutAt?: number | undefined;
  path?: Path | undefined;
  alarmStep?: number | undefined;
  /** It is over, and probably failed. */
  suspect?: true | undefined;
  /** It is a trace whose top span has not come, so it may yet turn out to be part of a conversation. */
  fragment?: true | undefined;
  /** Its turn is still going on. */
  working?: true | undefined;
};

/** A run in the archive, without its log. */
export interface RunEntry {
  key: string;
  /** In milliseconds: when its first span began, and when its last one arrived. */
  start: number;
  at: number;
  spans: number;
  /** What labels may call it: its own id, then those of its traces. */
  ids: string[];
  /** Releases before version 3 of the archive stored none. */
  summary?: StoredSummary | undefined;
}

export const idsOf = (ids: (string | undefined)[]): string[] =>
  [...new Set(ids)].filter((id) => id !== undefined).map(labelId);

/** Nothing, for a run that has no step. */
export function entryOfRun({
  key,
  lastSeen: at,
  ended,
  reported,
  closed,
  suspect,
  summary: whole,
}: Run): RunEntry | undefined {
  const { id, unit, aliases, traces, start, spans, checks, cutAt, unusual } = whole;
  const { agents, release, end, steps, inputTokens, outputTokens, cost, findings, risk, alarm, alarmStep, path } =
    whole;
  if (steps === 0) return undefined;
  const fragment = (unit === 'trace' && !ended) || undefined;
  const working = (!reported && !closed) || undefined;
  // They only serve to tell releases apart.
  const llms = release === undefined ? undefined : whole.llms;
  // biome-ignore format: plain fields
  const summary = { agents, release, llms, end, steps, inputTokens, outputTokens, cost, findings, unusual, checks, cutAt, risk, alarm, alarmStep, path, fragment, working, suspect: suspect || undefined };
  return { key, start: start / 1000, at, spans, ids: idsOf([...aliases, id, ...traces]), summary };
}

const isFinding = (value: unknown): boolean =>
  isObject(value) && typeof value.name === 'string' && [value.at, value.tokensAfter].every(Number.isFinite);

const isPath = (value: unknown): boolean =>
  isObject(value) && typeof value.steps === 'string' && [value.symbols, value.turns].every(Array.isArray);

const isChecks = (value: unknown): boolean =>
  isObject(value) &&
  Object.values(value).every((keys) => Array.isArray(keys) && keys.every((key) => typeof key === 'string'));

/** Leaves out the log, and a summary that is not sound. */
export function entryIn({ key, start, at, spans, ids, summary }: RunEntry): RunEntry {
  const sound =
    isObject(summary) &&
    Array.isArray(summary.findings) &&
    summary.findings.every(isFinding) &&
    (summary.unusual === undefined || isFinding(summary.unusual)) &&
    Array.isArray(summary.agents) &&
    (summary.path === undefined || isPath(summary.path)) &&
    (summary.checks === undefined || isChecks(summary.checks));
  return { key, start, at, spans, ids, summary: sound ? summary : undefined };
}
