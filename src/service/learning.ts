import type { Registry } from '../archive/registry.js';
import type { AgentMemory } from '../archive/registry-state.js';
import type { Observer } from '../engine/observer.js';
import { firstTime, type Run } from '../engine/run.js';
import type { Models } from '../model/models.js';
import { type Context, tryStore } from './context.js';
import { DriftMonitor, noteDrift } from './drift.js';
import { Rebuilder } from './rebuilder.js';
import type { ThreadEntry } from './thread.js';
import { type Alarm, watchEngine } from './watch.js';

/** What bears on when to rebuild. */
export type News =
  { service: string; runs: number } | { labels: number } | { agent: string; drift: AgentMemory['drift'] };

/** What learning needs of a backend. Of several workers, one leads: it alone rebuilds and changes the registry. */
export interface Library {
  registry: Registry;
  thread: ThreadEntry;
  leads(): boolean;
  /** Gets news to the leader's `hear`. */
  tell(news: News): void;
  /** Archives the open runs whose last turn is over. A conversation closes after half an hour, too long to wait. */
  saveFinishedTurns(): Promise<void>;
  /** Resolves once the registry's changes are safe. */
  flush?(): Promise<void>;
}

/** The chance that a run like this alarms, going by held-out runs. Each of its agents adds its own. */
function heldOutRate(run: Run): number {
  const predictors = run.awake
    ? [...run.cursors.values()].map(({ model, hasContent }) => model?.predictorFor(hasContent)?.data)
    : [run.models?.find(run.name)?.main];
  return 1 - predictors.reduce((quiet, predictor) => quiet * (1 - (predictor?.alarm?.rate ?? 0)), 1);
}

/** The models in use, and all that replaces them. */
export class Learning {
  /** What new runs begin with. */
  models: Models | undefined;
  readonly drift: DriftMonitor;
  readonly rebuilder: Rebuilder;

  /** `given` is the model file from `--model`. */
  constructor(
    private readonly context: Context,
    readonly library: Library,
    private readonly given: Models | undefined,
  ) {
    this.drift = new DriftMonitor(context, library);
    if (library.leads()) this.takeGiven();
    if (!this.models) this.refresh();
    this.rebuilder = new Rebuilder(context, this);
  }

  /** The given model takes over when it is not the one given last time. */
  takeGiven(): void {
    const {
      given,
      library: { registry },
    } = this;
    if (!given || given.version === registry.state.imported) return;
    tryStore(this.context, () => registry.promote(given, 'file', { imported: given.version, agents: {} }));
    this.models = given;
  }

  /** Follows a change in the registry. */
  refresh(): void {
    this.models = this.library.registry.current ?? this.given;
  }

  /** The models that a stored run began with. */
  readonly versionOf = (version: string): Models | undefined => {
    const { registry } = this.library;
    return registry.has(version) ? registry.load(version) : this.models;
  };

  hear(news: News): void {
    const { schedule } = this.rebuilder;
    if ('labels' in news) schedule.countLabels(news.labels);
    else if ('runs' in news) schedule.countRun(news.service, Boolean(this.models?.find(news)), news.runs);
    else {
      const { registry } = this.library;
      noteDrift(registry, news.agent, news.drift);
      tryStore(this.context, () => registry.update({}));
      if (news.drift) schedule.expectDrift();
    }
  }

  /** Turns what an engine does into metrics, alarms, and news. */
  observer(onAlarm: (alarm: Alarm) => void, onClosed: (run: Run) => void): Observer {
    const watch = watchEngine(this.context, onAlarm);
    return {
      ...watch,
      drifting: (model) => this.drift.mutes(model),
      scored: (entry, run) => {
        watch.scored(entry, run);
        this.drift.observe(entry, run, run.models?.version === this.models?.version);
        if (entry.verdict['run.steps']) this.countRun(run);
      },
      closed: (run) => {
        watch.closed(run);
        onClosed(run);
        this.countRun(run);
      },
    };
  }

  measure(): void {
    const { metrics } = this.context;
    const { versions, pinned } = this.library.registry.state;
    metrics.model_pinned.set(Number(pinned));
    metrics.model_created_seconds.reset();
    metrics.drift.reset();
    for (const { version, at } of versions.filter((each) => each.version === this.models?.version))
      metrics.model_created_seconds.set({ version }, Date.parse(at) / 1000);
    for (const model of this.models?.all ?? [])
      metrics.drift.inc(metrics.serviceLabel(model.data.service), Number(this.drift.isDrifting(model)));
  }

  private countRun(run: Run): void {
    if (!firstTime(run, 'counted')) return;
    const { metrics } = this.context;
    const label = metrics.serviceLabel(run.name.service);
    metrics.runs_total.inc(label);
    metrics.alarms_expected_total.inc(label, heldOutRate(run));
    this.library.tell({ service: run.name.service, runs: 1 });
  }
}
