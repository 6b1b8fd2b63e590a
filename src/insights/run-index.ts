import { outcomeFor } from '../archive/packed-run.js';
import type { RunEntry } from '../archive/run-entry.js';
import type { Outcome } from '../config/outcome.js';
import { sharedChecks } from '../engine/runs/checks.js';
import type { Labels } from '../files/labels.js';
import { parseRunKey, type RunName } from '../runlog/run-key.js';
import { bounded } from '../steps/fingerprint.js';

/** A run as problems, releases and the console see it. */
export type IndexedRun = RunEntry & RunName;

/** Runs, each once, and their outcomes. */
export interface RunList {
  runs: readonly IndexedRun[];
  outcomeOf(run: IndexedRun): Outcome | undefined;
}

/** Trimming sorts the runs, so it waits until they are this far over the limit. */
const SLACK = 1.05;
export const LABELS_A_RUN = 2;

/** A run with many traces or findings counts as several, so that the limit bounds memory. */
export const weightOf = ({ ids, summary }: RunEntry): number =>
  1 + ((ids.length + (summary ? summary.agents.length + 4 * summary.findings.length : 0)) >> 4);

export function indexed({ key, start, at, spans, ids, summary }: RunEntry): IndexedRun {
  const { service, environment, unit, id } = parseRunKey(key);
  return { key, start, at, spans, ids, summary, service, environment, unit, id };
}

/** Runs that were read from JSON each have their own copy of every name. */
function shareNames(run: IndexedRun): void {
  const { ids, summary } = run;
  run.service = bounded(run.service);
  if (summary?.release) Object.assign(summary, { release: bounded(summary.release) });
  if (summary?.checks) summary.checks = sharedChecks(summary.checks);
  const { symbols = [], turns = [] } = summary?.path ?? {};
  for (const [i, symbol] of symbols.entries()) symbols[i] = bounded(symbol);
  for (const turn of turns) turn[1] = ids[ids.indexOf(turn[1])] ?? turn[1];
}

const isNewer = (a: RunEntry, b: RunEntry): boolean => (a.at - b.at || a.spans - b.spans) >= 0;

/** The traces that were archived before they turned out to be part of a conversation. */
function mergedAmong(runs: readonly IndexedRun[], unended: readonly IndexedRun[]): IndexedRun[] {
  const fragments = new Map(unended.map((run) => [run.ids.at(-1), run]));
  const merged: IndexedRun[] = [];
  for (const { unit, ids, service, start } of fragments.size > 0 ? runs : []) {
    if (unit !== 'conversation') continue;
    for (const id of ids) {
      const fragment = fragments.get(id);
      // One that began before the conversation is its caller, and a run of its own.
      if (fragment?.service === service && fragment.start >= start) merged.push(fragment);
    }
  }
  return merged;
}

/** The summaries of the latest archived runs, and the latest labels. The order in which runs are added does not matter. */
export class RunIndex {
  private readonly runs = new Map<string, IndexedRun>();
  private readonly labels: Labels = new Map();
  private readonly fragments = new Set<IndexedRun>();
  private weight = 0;
  /** No run arrived before this. */
  private oldest = Number.POSITIVE_INFINITY;

  constructor(
    private readonly limit: number,
    private readonly onLimit: () => void = () => {},
  ) {}

  /** A run that is archived again replaces itself. */
  add(entry: RunEntry): void {
    const known = this.runs.get(entry.key);
    if (known && !isNewer(entry, known)) return;
    if (known) this.remove(known);
    const run = indexed(entry);
    this.runs.set(entry.key, run);
    if (entry.summary?.fragment) this.fragments.add(run);
    this.oldest = Math.min(this.oldest, entry.at);
    shareNames(run);
    this.weight += weightOf(entry);
    if (this.weight <= this.limit * SLACK) return;
    for (const run of [...this.runs.values()].sort((a, b) => a.at - b.at)) {
      if (this.weight <= this.limit) break;
      this.remove(run);
    }
    this.onLimit();
  }

  /** The last word on an id stands, so `earlier` labels only fill gaps. */
  addLabels(pairs: Iterable<[id: string, outcome: Outcome]>, earlier = false): void {
    const { labels } = this;
    for (const [id, outcome] of pairs) if (!earlier || !labels.has(id)) labels.set(id, outcome);
    const most = this.limit * LABELS_A_RUN;
    if (labels.size <= most * SLACK) return;
    for (const id of labels.keys()) {
      if (labels.size <= most) break;
      labels.delete(id);
    }
  }

  /** The runs that have seen a span since a time. One that is still `open` stands in for what was archived of it. */
  list(open: readonly RunEntry[], since: number): RunList {
    if (this.oldest < since) this.expire(since);
    // Spans wait meanwhile, so it looks into as few of the archived runs as it can.
    const live = open.filter((entry) => isNewer(entry, this.runs.get(entry.key) ?? entry)).map(indexed);
    const replaced = new Set(live.flatMap(({ key }) => this.runs.get(key) ?? []));
    const without = (runs: IndexedRun[], left: Set<IndexedRun>): IndexedRun[] =>
      left.size > 0 ? runs.filter((run) => !left.has(run)) : runs;
    const runs = without([...this.runs.values()], replaced).concat(live);
    const fragments = [...without([...this.fragments], replaced), ...live.filter(({ summary }) => summary?.fragment)];
    return {
      runs: without(runs, new Set(mergedAmong(runs, fragments))),
      outcomeOf: (run) => outcomeFor(run, this.labels),
    };
  }

  private expire(since: number): void {
    this.oldest = Number.POSITIVE_INFINITY;
    for (const run of this.runs.values()) {
      if (run.at < since) this.remove(run);
      else this.oldest = Math.min(this.oldest, run.at);
    }
  }

  private remove(run: IndexedRun): void {
    this.runs.delete(run.key);
    this.fragments.delete(run);
    this.weight -= weightOf(run);
  }
}
