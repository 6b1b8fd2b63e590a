import { makesSteps, type SpanRecord } from '../activity/record.js';

/** What the archive notes of a run beside its log. A sleeping run keeps it, so that closing need not wake it. */
export interface Outline {
  /** When its first span began, in microseconds. */
  start: number;
  hasSteps: boolean;
  aliases: string[];
  traces: string[];
}

export function outlineOf(records: readonly SpanRecord[]): Outline {
  let start = Number.POSITIVE_INFINITY;
  const aliases: string[] = [];
  const traces = new Set<string>();
  for (const record of records) {
    start = Math.min(start, record.start);
    if (record.alias) aliases.push(record.alias);
    traces.add(record.trace);
  }
  return { start, hasSteps: records.some(makesSteps), aliases, traces: [...traces] };
}
