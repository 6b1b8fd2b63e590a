import { mkdirSync } from 'node:fs';
import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { Engine } from '../engine/engine.js';
import type { Models } from '../model/models.js';
import type { Additions, Span } from '../otlp/span.js';
import { Journal } from '../store/journal.js';
import { lockFolder } from '../store/lock.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';
import { watchEngine } from './watch.js';

/** The engine with a clock and, given a data directory, a memory. */
export interface Scorer {
  engine: Engine;
  score(spans: readonly Span[]): Additions;
  close(): void;
}

async function openStore(folder: string): Promise<{ journal: Journal; unlock(): void }> {
  try {
    mkdirSync(folder, { recursive: true });
    return { unlock: await lockFolder(folder), journal: new Journal(folder) };
  } catch (error) {
    throw error instanceof InputError
      ? error
      : new InputError(`cannot use the data directory ${folder}: ${causeOf(error)}`);
  }
}

export async function startScorer(
  config: Config,
  models: Models | undefined,
  metrics: Metrics,
  log: Log,
): Promise<Scorer> {
  const { journal, unlock } = config.data_dir ? await openStore(config.data_dir) : {};
  const engine = new Engine(config, models, {
    ...watchEngine(metrics, log),
    changed: (change) => journal?.record(change),
  });
  if (journal) {
    engine.restore(journal.replay());
    metrics.store_errors_total.inc(journal.damaged);
    log.info({ runs: engine.runs.all.size, damagedLines: journal.damaged }, 'state restored');
  } else log.warn('no --data-dir: a restart will forget every run');

  // Spans matter more than cursors, so a disk that fails never stops them.
  const tryDisk = (work: () => void): void => {
    try {
      work();
    } catch (error) {
      metrics.store_errors_total.inc();
      log.recurring({ cause: causeOf(error) }, 'cannot write to the data directory; state is kept in memory meanwhile');
    }
  };
  const timer = setInterval(() => {
    engine.runs.expire(Date.now());
    tryDisk(() => journal?.maintain(engine.runs.all));
  }, 1000).unref();

  return {
    engine,
    score(spans) {
      const additions = engine.process(spans, Date.now());
      tryDisk(() => journal?.flush());
      return additions;
    },
    close() {
      clearInterval(timer);
      tryDisk(() => journal?.close());
      unlock?.();
    },
  };
}
