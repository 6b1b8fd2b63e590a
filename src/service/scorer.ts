import { Engine } from '../engine/engine.js';
import type { Observer } from '../engine/observer.js';
import type { Models } from '../model/models.js';
import type { Additions, Span } from '../otlp/span.js';
import { Archiver } from './archiver.js';
import { type Context, tryDisk } from './context.js';
import { DriftMonitor } from './drift.js';
import { Rebuilder } from './rebuilder.js';
import { watchEngine } from './watch.js';
import { Webhook } from './webhook.js';

/** The engine with a clock and a memory, learning as it goes. */
export class Scorer {
  readonly engine: Engine;
  readonly archiver: Archiver;
  readonly rebuilder: Rebuilder;
  readonly drift: DriftMonitor;
  private readonly webhook: Webhook;
  private readonly timer: NodeJS.Timeout;

  /** `given` is the model file from `--model`. It takes over when it is not the one given last time. */
  constructor(
    private readonly context: Context,
    given: Models | undefined,
  ) {
    const { config, data, metrics, log } = context;
    const { journal, registry, archive } = data;
    const fresh = given?.version === registry.state.imported ? undefined : given;
    if (fresh) tryDisk(context, () => registry.promote(fresh, 'file', { imported: fresh.version, agents: {} }));

    this.webhook = new Webhook(context);
    this.drift = new DriftMonitor(context, () => this.rebuilder.schedule.expectDrift());
    this.engine = new Engine(config, fresh ?? registry.current, this.observer());
    this.archiver = new Archiver(context, this.engine, (count) => this.rebuilder.schedule.countLabels(count));
    this.rebuilder = new Rebuilder(context, this.engine.runs, this.archiver);

    if (journal) {
      const versionOf = (version: string): Models | undefined =>
        registry.has(version) ? registry.load(version) : this.engine.runs.models;
      this.engine.restore(journal.replay(), versionOf);
      metrics.store_errors_total.inc(journal.damaged);
      log.info({ runs: this.engine.runs.all.size, damagedLines: journal.damaged }, 'state restored');
    } else log.warn('no --data-dir: a restart will forget every run, and all that was learned');

    this.timer = setInterval(() => {
      this.engine.runs.expire(Date.now());
      tryDisk(context, () => archive.maintain(Date.now()));
      tryDisk(context, () => journal?.maintain(this.engine.runs.all));
    }, 1000).unref();
  }

  score(spans: readonly Span[]): Additions {
    const additions = this.engine.process(spans, Date.now());
    tryDisk(this.context, () => this.context.data.journal?.flush());
    this.archiver.takeOutcomes(spans);
    return additions;
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.webhook.close();
    tryDisk(this.context, () => this.context.data.close());
  }

  private observer(): Observer {
    const watch = watchEngine(this.context, (alarm) => this.webhook.send(alarm));
    return {
      ...watch,
      changed: (change) => this.context.data.journal?.record(change),
      drifting: (model) => this.drift.mutes(model),
      scored: (entry, run) => {
        watch.scored(entry, run);
        this.drift.observe(entry, run, run.models === this.engine.runs.models);
        if (entry.verdict['run.steps']) this.rebuilder.countRun(run);
      },
      closed: (run) => {
        watch.closed(run);
        this.archiver.save(run);
        this.rebuilder.countRun(run);
      },
    };
  }
}
