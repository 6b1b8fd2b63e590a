import { type Deployment, deploymentKey } from '../../archive/registry-releases.js';
import { summaryIn } from '../../archive/stored-summary.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { groupBy } from '../../ml/collections.js';
import type { Stores } from '../rebuild/job.js';

/** A run that has a version, without its log. Times are in milliseconds. */
export interface VersionedRun extends Deployment {
  key: string;
  version: string;
  llms: readonly string[];
  start: number;
  duration: number;
  /** When its last span arrived. */
  at: number;
  /** It is one trace, and its top span has come. Any other run ends by falling silent. */
  ended: boolean;
}

/** Bounds the memory. Beyond it, the oldest runs go unseen. */
const MOST_RUNS = 1_000_000;

export function sightingOf(run: RunSummary): VersionedRun | undefined {
  const { service, environment, key, release: version, llms, start, end, at } = run;
  if (typeof version !== 'string') return undefined;
  const [duration, ended] = [(end - start) / 1000, run.unit === 'trace' && !run.fragment];
  return { service, environment, key, version, llms, start: start / 1000, duration, at, ended };
}

/** The runs of each deployment, oldest first. It unpacks no log. */
export async function runsByDeployment(archive: Stores['archive']): Promise<Map<string, VersionedRun[]>> {
  const all: VersionedRun[] = [];
  for await (const run of archive.readRuns()) {
    const versioned = sightingOf(summaryIn(run));
    if (versioned && all.push(versioned) === MOST_RUNS) break;
  }
  return groupBy(
    all.reverse().sort((a, b) => a.at - b.at),
    deploymentKey,
  );
}
