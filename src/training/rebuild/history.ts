import { outcomeFor, type PackedRun, packRecords, unpackRun } from '../../archive/packed-run.js';
import { causeOf } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import type { Labels } from '../../files/labels.js';
import { readBatches } from '../../files/read.js';
import { listSources, type Source } from '../../files/sources.js';
import type { Decision } from '../../insights/answers.js';
import { parseRunKey } from '../../runlog/run-key.js';
import { collectRuns } from '../collect.js';
import { episodesOf } from '../episodes.js';
import { Sample } from '../sample.js';
import type { Stores } from './job.js';
import { excludedTimes } from './quarantine.js';

type Warn = (message: string) => void;

async function newestSources({ sources, source_bytes }: Config['rebuild'], warn: Warn): Promise<Source[]> {
  const all: Source[] = [];
  for (const path of sources) {
    try {
      for (const source of await listSources([path])) all.push(source);
    } catch (error) {
      warn(causeOf(error));
    }
  }
  const chosen = new Set<Source>();
  let bytes = 0;
  for (const source of all.toSorted((a, b) => b.modified - a.modified)) {
    if (bytes < source_bytes) chosen.add(source);
    bytes += source.size;
  }
  // A log may go on from one file to the next, so they keep their order.
  return all.filter((source) => chosen.has(source));
}

/** The runs of one service: those with a label, those that alarmed, and those with both. */
type Count = Record<'runs' | 'labelled' | 'alarmed' | 'both', number>;

/** Labels on alarmed runs alone would teach the model that every other run is like them. */
const isBiased = ({ runs, labelled, alarmed, both }: Count): boolean =>
  labelled >= 5 && both >= 0.8 * labelled && alarmed < 0.5 * runs;

/** The newest runs of the archive and of raw span archives, with their outcomes. Protected runs are always there. */
export async function loadHistory(
  config: Config,
  { archive, isDeleted, onDamage }: Omit<Stores, 'registry'>,
  protectedKeys: ReadonlySet<string> = new Set(),
  warn: Warn = () => {},
  isHeld: (run: PackedRun) => boolean = () => false,
): Promise<{ runs: PackedRun[]; coverage: Decision['coverage'] }> {
  const labels: Labels = await archive.readLabels();
  const windows = excludedTimes(config);
  const sample = new Sample(config.rebuild.max_spans);
  const kept: PackedRun[] = [];
  const counts = new Map<string, Count>();
  const seen = new Set<string>();

  function tally({ key, outcome, alarmed }: PackedRun, by: 1 | -1): void {
    const { service } = parseRunKey(key);
    const count = counts.get(service) ?? { runs: 0, labelled: 0, alarmed: 0, both: 0 };
    counts.set(service, count);
    count.runs += by;
    if (outcome) count.labelled += by;
    if (alarmed) count.alarmed += by;
    if (outcome && alarmed) count.both += by;
    if (count.runs === 0) counts.delete(service);
  }

  function replays(run: PackedRun): boolean {
    try {
      // Training reads each run many times, so it is unsealed once.
      if (run.place) run.log = packRecords(unpackRun(run, config.keyring));
      episodesOf([run], config);
      return true;
    } catch {
      tally(run, -1);
      const cause = 'runs that cannot be replayed are skipped';
      onDamage?.({ store: 'archive', file: run.place ?? 'rebuild.sources', cause, count: 1 });
      return false;
    }
  }

  function take(run: PackedRun): void {
    if (seen.has(run.key)) return;
    seen.add(run.key);
    if (windows.some(([from, to]) => [run.start, run.at].some((time) => time >= from && time <= to))) return;
    if (isHeld(run)) return;
    run.outcome = outcomeFor(run, labels) ?? run.outcome;
    tally(run, 1);
    if (protectedKeys.has(run.key)) kept.push(run);
    else sample.offer(run);
  }

  for await (const run of archive.readRuns()) take(run);
  // The Collector may be in the middle of writing a file, so a damaged one gives what it can.
  const raw = readBatches(await newestSources(config.rebuild, warn), { warn, tolerant: true });
  for await (const run of collectRuns(raw, config)) if (!isDeleted?.(run)) take(run);

  // Only the chosen runs are tried, since the archive may hold many times as many.
  const runs = [...kept, ...sample.runs].filter(replays);
  const coverage = [...counts].map(([service, count]) => ({
    service,
    runs: count.runs,
    labelled: count.labelled,
    biased: isBiased(count),
  }));
  const biased = new Set(coverage.filter((each) => each.biased).map(({ service }) => service));
  for (const run of runs) if (biased.has(parseRunKey(run.key).service)) run.outcome = undefined;
  return { runs, coverage };
}
