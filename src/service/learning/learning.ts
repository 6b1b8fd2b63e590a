import { STORAGE_KEYS } from '../../archive/missing-keys.js';
import { setting } from '../../archive/state.js';
import { isMutedIn, TRIAGE } from '../../archive/triage.js';
import { causeOf } from '../../config/input-error.js';
import type { Observer } from '../../engine/observer.js';
import { firstTime, type Run } from '../../engine/runs/run.js';
import { unknownToModel } from '../../insights/rules/unknown-names.js';
import type { Models } from '../../model/models.js';
import type { OperationHost } from '../api/operation.js';
import { type Context, tryStore } from '../context.js';
import { CoverageWatch } from '../telemetry/coverage.js';
import { type Alarm, watchEngine } from '../telemetry/observer.js';
import { type Archiver, countLabels } from './archiver.js';
import { DriftMonitor, noteDrift } from './drift.js';
import type { LearningEvent, LearningHost } from './host.js';
import { Rebuilder } from './rebuilder.js';
import { ReleaseWatch } from './release-watch.js';
import { onThread } from './thread.js';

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
  readonly coverage: CoverageWatch;
  readonly drift: DriftMonitor;
  readonly releases: ReleaseWatch;
  readonly rebuilder: Rebuilder;
  private missingKeys: Promise<string[]> | undefined;
  private readonly lateIds = new Set<string>();

  /** `given` is the model file from `--model`. */
  constructor(
    private readonly context: Context,
    readonly host: LearningHost,
    private readonly given: Models | undefined,
  ) {
    this.coverage = new CoverageWatch(context);
    this.drift = new DriftMonitor(context, host);
    this.releases = new ReleaseWatch(context, host);
    if (host.leads()) this.takeGiven();
    if (!this.models) this.refresh();
    this.rebuilder = new Rebuilder(context, this);
  }

  /** The given model takes over when it is not the one given last time. */
  takeGiven(): void {
    const { given } = this;
    const { registry } = this.host;
    if (!given) return;
    if (given.version === registry.state.imported) {
      tryStore(this.context, () => registry.repair(given));
      this.refresh();
      return;
    }
    tryStore(this.context, () => registry.promote(given, 'file', { imported: given.version, agents: {} }));
    this.use(given);
  }

  /** Follows a change in the registry. */
  refresh(): void {
    const { registry } = this.host;
    this.use(registry.current ?? this.given);
    const [current, using] = [registry.state.current, this.models?.version ?? 'none'];
    if (current !== undefined && current !== using)
      this.context.log.recurring(
        { current, using },
        'the current model cannot be read, so new runs use another or none',
      );
  }

  /**
   * Reports the archived runs that cannot be opened. It reads the archive only if a key that was once in use is missing,
   * or if there are `archived` runs and no record of their keys.
   */
  async checkKeys(archived = false): Promise<void> {
    const { host, context, rebuilder } = this;
    const [own, used] = [context.config.keyring.map(({ id }) => id), host.state.get(STORAGE_KEYS) ?? []];
    const note = (others: readonly string[]): void => {
      const next = [...new Set([own[0]!, ...others])].sort();
      if (host.leads() && String(next) !== String(host.state.get(STORAGE_KEYS)))
        tryStore(context, () => host.state.note([setting(STORAGE_KEYS, '', next)]));
    };
    const unrecorded = archived && used.length === 0;
    if (!unrecorded) note(used);
    if (!unrecorded && used.every((id) => own.includes(id))) return;
    try {
      this.missingKeys ??= onThread(host.thread, context, { name: 'keys' }, rebuilder.closing.signal);
      note([...own, ...(await this.missingKeys)]);
    } catch (error) {
      if (!rebuilder.closing.signal.aborted) context.log.warn({ cause: causeOf(error) }, 'cannot read the archive');
    }
  }

  /** Warns of the names in rules that the models in use have never seen. */
  checkRules(): void {
    const { config, log } = this.context;
    for (const warning of unknownToModel(config, this.models)) log.warn({ model: this.models?.version }, warning);
  }

  /** The models that a stored run began with, or else those of new runs. */
  readonly versionOf = (version: string): Models | undefined => {
    const { registry } = this.host;
    return (registry.has(version) ? registry.find(version) : undefined) ?? this.models;
  };

  handle(event: LearningEvent): void {
    const { schedule } = this.rebuilder;
    if ('labels' in event) schedule.countLabels(event.labels);
    else if ('runs' in event) {
      if (event.runs > 0) schedule.countRun(event.service, Boolean(this.models?.find(event)), event.runs);
      if (event.review) this.releases.requestReview();
    } else {
      const { registry } = this.host;
      noteDrift(registry, event.agent, event.drift);
      tryStore(this.context, () => registry.update({}));
      if (event.drift) schedule.expectDrift();
    }
  }

  /** Turns what an engine does into metrics, alarms, summaries, the archive and learning events. */
  observer(onAlarm: (alarm: Alarm) => void, archiver: Archiver): Observer {
    const watch = watchEngine(this.context, onAlarm);
    const { coverage } = this;
    return {
      ...watch,
      read: (span, record, recorder) => {
        coverage.sampler.read(span, record, recorder);
        coverage.reviewSoon();
      },
      drifting: (model) => this.drift.mutes(model),
      lateIds: this.lateIds,
      touched: (run) => archiver.touch(run),
      mutes: ({ service, environment, agent }, now) => {
        const { state } = this.host;
        if (state.all(TRIAGE).size === 0) return undefined;
        return ({ name: finding, rule, tool }) =>
          isMutedIn(state, { service, environment, agent, finding, rule, tool }, now);
      },
      scored: (entry, run) => {
        watch.scored(entry, run);
        this.drift.observe(entry, run, run.models?.version === this.models?.version);
        if (entry.annotations['run.steps']) this.countRun(run);
        coverage.sampler.scored(entry, run);
        coverage.reviewSoon();
      },
      closed: (run, news) => {
        watch.closed(run, news);
        archiver.close(run);
        this.countRun(run);
        this.askForReview(run);
        coverage.sampler.closed(run);
      },
    };
  }

  /** What the API's operations act on, given the parts that depend on the backend. */
  operationHost(own: Pick<OperationHost, 'addLabels' | 'findRun' | 'erase' | 'coverage'>): OperationHost {
    return {
      ...own,
      addLabels: async (labels) => {
        await own.addLabels(labels);
        countLabels(this.context, this.host, labels, 'api');
      },
      config: this.context.config,
      registry: this.host.registry,
      state: this.host.state,
      view: () => this.host.view,
      modelsChanged: () => this.refresh(),
      rebuild: (force) => this.rebuilder.request('request', force),
    };
  }

  measure(): void {
    const { metrics } = this.context;
    const { versions, pinned } = this.host.registry.state;
    this.coverage.measure();
    this.releases.measure();
    metrics.database_behind.set(Number(this.host.view.behind));
    metrics.model_pinned.set(Number(pinned));
    metrics.model_created_seconds.reset();
    metrics.drift.reset();
    for (const { version, at } of versions.filter((each) => each.version === this.models?.version))
      metrics.model_created_seconds.set({ version }, Date.parse(at) / 1000);
    for (const model of this.models?.all ?? [])
      metrics.drift.inc(metrics.serviceLabel(model.data.service), Number(this.drift.isDrifting(model)));
  }

  private use(models: Models | undefined): void {
    const isNew = models?.version !== this.models?.version;
    this.models = models;
    if (isNew) this.checkRules();
  }

  private countRun(run: Run): void {
    if (!firstTime(run, 'counted')) return;
    const { metrics } = this.context;
    const label = metrics.serviceLabel(run.name.service);
    metrics.runs_total.inc(label);
    metrics.alarms_expected_total.inc(label, heldOutRate(run));
    this.host.publish({ service: run.name.service, runs: 1 });
    // A rebuild takes it before it closes, and must know its release by then.
    if (this.host.registry.releases.length === 0 && run.awake && run.records.at(-1)?.release) this.askForReview(run);
  }

  private askForReview({ summary }: Run): void {
    if (this.releases.needsReview(summary)) this.host.publish({ service: summary.service, runs: 0, review: true });
  }
}
