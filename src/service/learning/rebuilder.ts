import { causeOf } from '../../config/input-error.js';
import type { Decision } from '../../insights/answers.js';
import { Models } from '../../model/models.js';
import type { RebuildResult } from '../../training/rebuild/job.js';
import { type Context, tryStore } from '../context.js';
import { unlessAborted } from '../scheduling.js';
import type { LearningHost } from './host.js';
import type { ReleaseWatch } from './release-watch.js';
import { Schedule } from './schedule.js';
import { onThread } from './thread.js';

interface ModelsInUse {
  readonly models: Models | undefined;
  readonly host: LearningHost;
  readonly releases: ReleaseWatch;
  /** Follows a change in the registry. */
  refresh(): void;
}

/** Runs rebuilds and reviews of releases on another thread, one at a time, and acts on their results. */
export class Rebuilder {
  readonly schedule: Schedule;
  private readonly timer: NodeJS.Timeout;
  private queue: Promise<unknown> = Promise.resolve();
  /** Rebuilds that have been asked for and not begun, by whether they are forced. Further requests share them. */
  private readonly waiting = new Map<boolean, Promise<Decision>>();
  /** Stops every job on a thread. */
  readonly closing = new AbortController();
  private busy = false;

  constructor(
    private readonly context: Context,
    private readonly learning: ModelsInUse,
  ) {
    const { rebuild } = context.config;
    const { host, models } = learning;
    // A model that the user has just given is not second-guessed at once.
    const { current, imported } = host.registry.state;
    this.schedule = new Schedule(rebuild, Date.now(), !models || current !== imported);
    this.timer = setInterval(() => this.check(), 1000 * rebuild.check_seconds).unref();
  }

  /** Resolves with the decision of a rebuild that begins after this call. It does not reject. */
  request(trigger: string, force: boolean): Promise<Decision> {
    const pending =
      this.waiting.get(force) ??
      this.queue.then(() => {
        this.waiting.delete(force);
        return this.rebuild(trigger, force);
      });
    this.waiting.set(force, pending);
    this.queue = pending;
    return pending;
  }

  async close(): Promise<void> {
    this.closing.abort();
    clearInterval(this.timer);
    await this.queue;
  }

  private check(): void {
    const { host, releases } = this.learning;
    if (this.busy || !host.leads()) return;
    if (releases.hasAdmitted()) this.schedule.expectRelease();
    const trigger = this.context.config.rebuild.enabled ? this.schedule.due(Date.now()) : undefined;
    if (trigger) void this.request(trigger, false);
    else if (releases.isDue(Date.now())) this.queue = this.queue.then(() => this.review());
  }

  private async review(): Promise<void> {
    this.busy = true;
    await this.learning.releases.review(this.closing.signal);
    this.busy = false;
  }

  private async rebuild(trigger: string, force: boolean): Promise<Decision> {
    const { metrics, log } = this.context;
    const { host, models } = this.learning;
    const start = Date.now();
    let outcome: Pick<Decision, 'result' | 'agents' | 'coverage' | 'leftOut' | 'error'>;
    this.busy = true;
    this.schedule.begin();
    log.debug({ trigger }, 'rebuild started');
    try {
      // The thread reads the stored files, and the gate must compare with the version that is in use.
      if (models) tryStore(this.context, () => host.registry.repair(models));
      await unlessAborted(this.closing.signal, host.saveFinishedTurns());
      await this.learning.releases.review(this.closing.signal);
      // This rebuild learns from whatever has just been let through.
      this.learning.releases.hasAdmitted();
      const before = host.registry.state.current;
      const result = await onThread(host.thread, this.context, { name: 'rebuild', force }, this.closing.signal);
      this.report(result);
      outcome = { result: this.apply(result, before), agents: result.decisions, coverage: result.coverage };
      if (result.leftOut.length > 0) outcome.leftOut = result.leftOut;
      await host.flush?.();
      this.schedule.finish(start, Date.now(), result);
    } catch (error) {
      outcome = { result: 'failed', error: causeOf(error), agents: [], coverage: [] };
      this.schedule.finish(start, Date.now(), undefined);
    }
    this.busy = false;
    const [at, seconds] = [new Date().toISOString(), (Date.now() - start) / 1000];
    const decision = { at, trigger, version: this.learning.models?.version, seconds, ...outcome };
    metrics.rebuilds_total.inc({ result: decision.result });
    if (host.leads()) tryStore(this.context, () => host.registry.record(decision));
    const agents = decision.agents.map(({ agent, result, reason }) => ({ agent, result, reason }));
    log[decision.result === 'failed' ? 'warn' : 'info']({ ...decision, agents }, `rebuild: ${decision.result}`);
    return decision;
  }

  private apply({ file, memories, decisions }: RebuildResult, before: string | undefined): Decision['result'] {
    const { registry } = this.learning.host;
    if (!file) return decisions.some(({ result }) => result === 'refused') ? 'refused' : 'waiting';
    // A person's choice stands, also one made while this rebuild ran.
    if (registry.state.pinned || registry.state.current !== before) return 'pinned';
    registry.promote(new Models(file), 'rebuild', { agents: { ...registry.state.agents, ...memories } });
    // It may protect a run that was deleted while it was made.
    registry.purge();
    this.learning.refresh();
    return 'promoted';
  }

  private report({ coverage, decisions, warnings }: RebuildResult): void {
    const { metrics, log } = this.context;
    for (const warning of warnings) log.warn(warning);
    metrics.outage.set(decisions.filter(({ outage }) => outage).length);
    for (const { service, runs, labelled, biased } of coverage) {
      const label = metrics.serviceLabel(service);
      metrics.archived_runs.set(label, runs);
      metrics.label_coverage.set(label, labelled / runs);
      metrics.labels_biased.set(label, Number(biased));
      if (biased)
        log.warn(
          { service },
          'nearly all labelled runs are alarmed ones, so the labels are not used; label a sample of all runs',
        );
    }
  }
}
