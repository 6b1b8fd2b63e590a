import { writeFileSync } from 'node:fs';
import { Engine } from '../engine/engine.js';
import { statusIn } from '../engine/runs/status.js';
import { isWithin } from '../insights/runs/filter.js';
import type { Models } from '../model/models.js';
import type { Additions, LogEvent, Span } from '../otlp/span.js';
import type { Work } from '../otlp/work.js';
import { evaluationSpans } from '../steps/notes/events.js';
import type { Call, OperationHost } from './api/operation.js';
import { OPERATIONS, type OperationName } from './api/operations.js';
import type { Backend } from './backend.js';
import { type Context, reportLocked, reportStoreError, tryStore } from './context.js';
import { addressFile, type DataDir, openDataDir } from './data-dir.js';
import { DiskFeed } from './database/disk-feed.js';
import { DiskPurge } from './database/disk-purge.js';
import { maintainDatabase } from './database/maintenance.js';
import { recoverState } from './database/recover-state.js';
import { View } from './database/view.js';
import { createDestination } from './export/create.js';
import type { Destination } from './export/destination.js';
import { passThrough } from './ingest/pass-through.js';
import { createRelay } from './ingest/relay.js';
import { createSieve } from './ingest/sieve.js';
import { Archiver } from './learning/archiver.js';
import type { LearningHost } from './learning/host.js';
import { Learning } from './learning/learning.js';
import { alarmUpdates, Notifier } from './notify/notifier.js';
import { paced, repeat } from './scheduling.js';

const MAINTAIN_MS = 1000;

/** One engine with a clock and a data directory, learning as it goes. */
class Embedded implements Backend {
  readonly learning: Learning;
  readonly relays: Backend['relays'];
  readonly output: string;
  private readonly engine: Engine;
  private readonly archiver: Archiver;
  private readonly notifier: Notifier;
  private readonly purge: DiskPurge;
  private readonly api: OperationHost;
  private readonly stopping = new AbortController();
  private readonly maintaining: Promise<void>;

  constructor(
    private readonly context: Context,
    private readonly data: DataDir,
    private readonly destination: Destination,
    given: Models | undefined,
  ) {
    const { config, metrics, log } = context;
    const { journal, registry, archive } = data;
    const { state } = data.stateLog;
    const feed = new DiskFeed(context, data.path, archive, () => ({ archiver: this.archiver, runs: this.engine.runs }));
    const view = new View(context, state, data.path, feed);
    const host: LearningHost = {
      registry,
      state,
      view,
      thread: { script: new URL('./learning/disk-thread.js', import.meta.url), location: data.path, state },
      leads: () => true,
      publish: (event) => this.learning.handle(event),
      saveFinishedTurns: () => this.archiver.saveFinishedTurns(this.engine.runs),
    };
    this.learning = new Learning(context, host, given);
    this.archiver = new Archiver(context, host, feed);
    this.notifier = new Notifier(context, host);
    void maintainDatabase(context, host, this.stopping.signal);
    this.engine = new Engine(config, undefined, {
      // It is stored before the journal has its span, after which a retry would be a duplicate and raise none.
      ...this.learning.observer(
        (alarm) => tryStore(context, () => state.note(alarmUpdates(alarm, config))),
        this.archiver,
      ),
      changed: journal && ((change) => journal.record(change)),
      settled: () => tryStore(context, () => journal?.flush()),
    });
    this.output = destination.name;
    this.relays = {
      traces: createRelay(context, createSieve(this.engine, config), (spans) => this.score(spans), destination),
      ...passThrough(context, destination, (events) => paced(this.readLogs(events))),
    };
    this.purge = new DiskPurge(context, data, { engine: this.engine, archiver: this.archiver, view });
    this.api = this.learning.operationHost({
      addLabels: (labels) => feed.addLabels(labels),
      coverage: () => this.learning.coverage.report(),
      findRun: (id, within) => statusIn(this.engine.runs, id, (name) => isWithin(within, name)),
      erase: (erasure) => this.purge.erase(erasure),
    });

    if (journal) {
      this.engine.restore(journal.replay(), this.learning.versionOf);
      metrics.store_errors_total.inc(journal.damaged);
      reportLocked(context, this.engine.runs.missingKeys(), data.path);
      log.info({ runs: this.engine.runs.all.size, damagedLines: journal.damaged }, 'state restored');
    } else log.warn('no --data-dir: a restart will forget every run, and all that was learned');
    this.purge.resume();
    void this.learning.checkKeys(archive.runs.bytes > 0);
    this.maintaining = repeat(MAINTAIN_MS, this.stopping.signal, () => this.maintain());
  }

  call(operation: OperationName, call: Call): unknown {
    return OPERATIONS[operation].run(this.api, call);
  }

  measure(): Engine[] {
    this.context.metrics.archive_bytes.set(this.data.archive.bytes);
    return [this.engine];
  }

  started(url: string): void {
    tryStore(this.context, () => writeFileSync(addressFile(this.data.path), url));
  }

  async close(): Promise<void> {
    this.stopping.abort();
    const purged = this.purge.close();
    await this.maintaining;
    this.destination.close();
    await this.notifier.close();
    await this.learning.host.view.close();
    await purged;
    tryStore(this.context, () => this.data.close());
  }

  private async maintain(): Promise<void> {
    const { context, engine, data } = this;
    await paced(engine.expiring(Date.now()));
    tryStore(context, () => data.archive.maintain(Date.now()));
    tryStore(context, () => data.stateLog.maintain());
    // Both would replace the same files of the archive.
    const sealing = this.purge.running ? undefined : data.archive.sealing();
    for (const work of [data.journal?.maintaining({ get: (key) => engine.stored(key) }), sealing])
      if (work) await paced(work).catch((error: unknown) => reportStoreError(context, error));
  }

  private *readLogs(events: readonly LogEvent[]): Work<void> {
    this.archiver.takeOutcomes(evaluationSpans(events), this.engine.recorder);
    yield* this.engine.readingLogs(events, Date.now());
  }

  private *score(spans: readonly Span[]): Work<Additions> {
    this.engine.runs.models = this.learning.models;
    const additions = yield* this.engine.processing(spans, Date.now());
    yield;
    this.archiver.takeOutcomes(spans, this.engine.recorder);
    return additions;
  }
}

export async function openEmbedded(context: Context, given: Models | undefined): Promise<Backend> {
  const destination = await createDestination(context.config);
  const data = await openDataDir(context.config, context.onDamage);
  await recoverState(context, data);
  return new Embedded(context, data, destination, given);
}
