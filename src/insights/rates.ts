// For each problem that only marks: which runs have it, among those that its finding could judge.
import { problemKey } from '../archive/registry-triage.js';
import { quantile } from '../ml/statistics.js';
import type { Work } from '../otlp/work.js';
import { keyOf } from '../risk/alarm-policy.js';
import { visiting } from './filter.js';
import { type Hits, MIN_HITS } from './rate-change.js';
import type { IndexedRun } from './run-index.js';
import { fingerprintOf, type Showing, showingsIn } from './run-problems.js';

/** Where a run stands among others, in a form that outlasts it: its start, its arrival and its key. */
export type Position = [start: number, at: number, key: string];

export interface Rate extends Hits {
  judged: readonly IndexedRun[];
  /** How many of the runs are old enough to have shown it. A conversation may do so only after some turns. */
  mature: number;
}

/** A sender's clock may be far ahead. */
const startOf = ({ start, at }: IndexedRun): number => Math.min(start, at);
export const positionOf = (run: IndexedRun): Position => [startOf(run), run.at, run.key];

const compare = (run: IndexedRun, start: number, at: number, key: string): number =>
  startOf(run) - start || run.at - at || (run.key < key ? -1 : Number(run.key > key));

/** How many of some ordered runs come before a position. */
export function placeOf(runs: readonly IndexedRun[], position: Position): number {
  let low = 0;
  for (let high = runs.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (compare(runs[middle]!, ...position) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

function rateOf(showings: readonly Showing[], judged: readonly IndexedRun[], latest: number): Rate {
  const places = showings.map(({ run }) => placeOf(judged, positionOf(run)));
  const waits = Float64Array.from(showings, ({ run, found }) => found.at / 1000 - run.start).sort();
  const mature = placeOf(judged, [latest - quantile(waits, 0.9), Number.POSITIVE_INFINITY, '']);
  return { places, runs: judged.length, judged, mature };
}

/** By each problem's key. A run that an earlier release judged without this finding is no part of its past. */
export function* ratesIn(all: readonly IndexedRun[]): Work<Map<string, Rate>> {
  const rates = new Map<string, Rate>();
  const runs: IndexedRun[] = [];
  let [marked, latest] = [0, 0];
  yield* visiting(all, (run) => {
    // Until its turn ends, what it shows may yet count under an outage.
    if (!run.summary?.checks || run.summary.working) return;
    runs.push(run);
    latest = Math.max(latest, Math.min(run.summary.end / 1000, run.at));
    if (run.summary.findings.some(({ marks }) => marks)) marked++;
  });
  if (marked < MIN_HITS) return rates;
  runs.sort((a, b) => compare(a, startOf(b), b.at, b.key));
  const problems = new Map<string, Showing[]>();
  const judges = ({ summary }: IndexedRun, check: string): boolean => summary!.checks!.judged?.includes(check) ?? false;
  yield* visiting(runs, (run) => {
    for (const showing of showingsIn(run)) {
      if (showing.folded || !judges(run, keyOf(showing.found))) continue;
      const key = problemKey(fingerprintOf(showing));
      if (!problems.get(key)?.push(showing)) problems.set(key, [showing]);
    }
  });
  const judgedBy = new Map<string, IndexedRun[]>();
  for (const [key, showings] of problems) {
    if (showings.length < MIN_HITS || !showings.slice(-MIN_HITS).some(({ found }) => found.marks)) continue;
    const [{ service, environment }, check] = [showings[0]!.run, keyOf(showings[0]!.found)];
    const scope = JSON.stringify([service, environment, check]);
    const judged = judgedBy.get(scope) ?? [];
    if (judged.length === 0)
      yield* visiting(runs, (run) => {
        if (run.service === service && run.environment === environment && judges(run, check)) judged.push(run);
      });
    judgedBy.set(scope, judged);
    rates.set(key, rateOf(showings, judged, latest));
    yield;
  }
  return rates;
}
