import { type Deployment, deploymentKey } from '../../archive/registry-releases.js';
import type { RunEntry } from '../../archive/run-entry.js';
import { groupBy } from '../../ml/collections.js';
import { parseRunKey } from '../../runlog/run-key.js';
import type { Stores } from '../rebuild/job.js';

/** A run that has a version, without its log. Times are in milliseconds. */
export interface Sighting extends Deployment {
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
const MOST_SIGHTINGS = 1_000_000;

export function sightingOf({
  key,
  start,
  at,
  summary,
}: Pick<RunEntry, 'key' | 'start' | 'at' | 'summary'>): Sighting | undefined {
  if (typeof summary?.release !== 'string') return undefined;
  const { service, environment, unit } = parseRunKey(key);
  const { release: version, llms = [], end, fragment } = summary;
  const [duration, ended] = [end / 1000 - start, unit === 'trace' && !fragment];
  return { service, environment, key, version, llms, start, duration, at, ended };
}

/** The runs of each deployment, oldest first. It unpacks no log. */
export async function takeCensus(archive: Stores['archive']): Promise<Map<string, Sighting[]>> {
  const all: Sighting[] = [];
  for await (const run of archive.readRuns()) {
    const sighting = sightingOf(run);
    if (sighting && all.push(sighting) === MOST_SIGHTINGS) break;
  }
  return groupBy(
    all.reverse().sort((a, b) => a.at - b.at),
    deploymentKey,
  );
}
