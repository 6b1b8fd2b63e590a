import { causeOf } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { DataDir } from './data-dir.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';

/** What the parts of the service share. */
export interface Context {
  config: Config;
  data: DataDir;
  metrics: Metrics;
  log: Log;
}

/** Says whether the work was done. Spans matter more than anything on disk, so a disk that fails never stops them. */
export function tryDisk({ metrics, log }: Context, work: () => void): boolean {
  try {
    work();
    return true;
  } catch (error) {
    metrics.store_errors_total.inc();
    log.recurring({ cause: causeOf(error) }, 'cannot use the data directory; spans go on meanwhile');
    return false;
  }
}
