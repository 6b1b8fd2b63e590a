import type { Config } from '../../config/schema.js';
import type { Labels } from '../../files/labels.js';
import { compare } from '../../insights/compare/comparison.js';
import { groupBy } from '../../ml/collections.js';
import type { Models } from '../../model/models.js';
import { finish } from '../../otlp/work.js';
import { behavioursOf, readRuns } from '../compare-sides.js';
import type { ComparedRelease } from './source.js';

/** Compares each release of each service with the one whose first run came before its own, as `compare` would. */
export async function releasesIn(
  paths: string[],
  labels: Labels | undefined,
  config: Config,
  models: Models | undefined,
): Promise<ComparedRelease[]> {
  const runs = (await readRuns(paths, labels, config, models)).filter(({ releases }) => releases.length === 1);
  runs.sort((a, b) => a.end - b.end);
  const options = { failOnCost: config.releases.fail_on.includes('cost') };
  const compared = [...groupBy(runs, ({ service }) => service)].flatMap(([service, all]) => {
    const sides = [...groupBy(all, ({ releases }) => releases[0]!)].map(([name, runs]) => ({ name, runs }));
    return sides.slice(1).map((candidate, i) => {
      const behaviours = behavioursOf({ baseline: sides[i]!, candidate });
      const { verdict, changes, runs, detectable } = finish(
        compare(behaviours.baseline, behaviours.candidate, options),
      );
      const release = { service, version: candidate.name, baseline: sides[i]!.name, verdict, runs, detectable };
      return { ...release, changes: changes.map((change) => ({ ...change })), since: candidate.runs[0]!.end };
    });
  });
  return compared.sort((a, b) => b.since - a.since).map(({ since, ...release }) => release);
}
