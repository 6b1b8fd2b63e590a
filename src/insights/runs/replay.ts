import { type PackedRun, unpackRun } from '../../archive/packed-run.js';
import type { Config } from '../../config/schema.js';
import { Run } from '../../engine/runs/run.js';
import type { Models } from '../../model/models.js';

/** Follows a stored run as the service would have, had its spans come at the time `now`. */
export function replayRun(packed: PackedRun, models: Models | undefined, config: Config, now = 0): Run {
  const run = new Run(packed.key, models, config);
  run.firstSeen = run.lastSeen = now;
  for (const record of unpackRun(packed, config.keyring)) if (!run.find(record)) run.add(record);
  run.close(packed.cutShort);
  return run;
}
