import { causeOf } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';

/** What the parts of the service share. */
export interface Context {
  config: Config;
  metrics: Metrics;
  log: Log;
}

/** Says whether the work was done. Spans matter more than anything stored, so a store that fails never stops them. */
export function tryStore({ config, metrics, log }: Context, work: () => void): boolean {
  try {
    work();
    return true;
  } catch (error) {
    metrics.store_errors_total.inc();
    log.recurring(
      { cause: causeOf(error) },
      `cannot use ${config.kafka.brokers.length ? 'a topic' : 'the data directory'}; spans go on meanwhile`,
    );
    return false;
  }
}
