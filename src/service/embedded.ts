import { writeFileSync } from 'node:fs';
import type { Runs } from '../engine/advance.js';
import { Engine } from '../engine/engine.js';
import { statusIn } from '../engine/status.js';
import type { Models } from '../model/models.js';
import type { Additions, Span } from '../otlp/span.js';
import { Archiver, countLabels } from './archiver.js';
import type { Backend } from './backend.js';
import { type Context, tryStore } from './context.js';
import { addressFile, type DataDir, openDataDir } from './data-dir.js';
import { createDestination, type Destination } from './destination.js';
import { Learning, type Library } from './learning.js';
import { type Call, type Operations, serviceOperations, type Title } from './operations.js';
import { createRelay, type Relay } from './relay.js';
import { Webhook } from './webhook.js';

/** One engine with a clock and a data directory, learning as it goes. */
class Embedded implements Backend {
  readonly learning: Learning;
  readonly accept: Relay;
  readonly output: string;
  private readonly engine: Engine;
  private readonly archiver: Archiver;
  private readonly webhook: Webhook;
  private readonly operations: Operations;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly context: Context,
    private readonly data: DataDir,
    private readonly destination: Destination,
    given: Models | undefined,
  ) {
    const { config, metrics, log } = context;
    const { journal, registry, archive } = data;
    const library: Library = {
      registry,
      thread: { script: new URL('./disk-thread.js', import.meta.url), place: data.path },
      leads: () => true,
      tell: (news) => this.learning.hear(news),
      saveFinishedTurns: () => this.archiver.saveFinishedTurns(this.engine.runs),
    };
    this.learning = new Learning(context, library, given);
    this.archiver = new Archiver(context, library, archive);
    this.webhook = new Webhook(context);
    this.engine = new Engine(config, undefined, {
      ...this.learning.observer(
        (alarm) => this.webhook.send(alarm),
        (run) => this.archiver.save(run),
      ),
      changed: journal && ((change) => journal.record(change)),
    });
    this.output = destination.name;
    this.accept = createRelay((spans) => this.score(spans), destination, metrics, log);
    this.operations = serviceOperations(
      this.learning,
      (labels) => {
        archive.addLabels(labels);
        countLabels(context, library, labels, 'api');
      },
      (id) => statusIn(this.engine.runs, id),
    );

    if (journal) {
      this.engine.restore(journal.replay(), this.learning.versionOf);
      metrics.store_errors_total.inc(journal.damaged);
      log.info({ runs: this.engine.runs.all.size, damagedLines: journal.damaged }, 'state restored');
    } else log.warn('no --data-dir: a restart will forget every run, and all that was learned');

    this.timer = setInterval(() => {
      this.engine.runs.expire(Date.now());
      tryStore(context, () => archive.maintain(Date.now()));
      tryStore(context, () => journal?.maintain(this.engine.runs.all));
    }, 1000).unref();
  }

  call(title: Title, call: Call): unknown {
    return this.operations[title]!(call);
  }

  unready(): undefined {
    return undefined;
  }

  measure(): Runs[] {
    this.context.metrics.archive_bytes.set(this.data.archive.bytes);
    return [this.engine.runs];
  }

  started(url: string): void {
    tryStore(this.context, () => writeFileSync(addressFile(this.data.path), url));
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    this.destination.close();
    await this.webhook.close();
    tryStore(this.context, () => this.data.close());
  }

  private score(spans: readonly Span[]): Additions {
    this.engine.runs.models = this.learning.models;
    const additions = this.engine.process(spans, Date.now());
    tryStore(this.context, () => this.data.journal?.flush());
    this.archiver.takeOutcomes(spans, this.engine.recorder);
    return additions;
  }
}

export async function openEmbedded(context: Context, given: Models | undefined): Promise<Backend> {
  const destination = await createDestination(context.config);
  return new Embedded(context, await openDataDir(context.config), destination, given);
}
