import { Worker } from 'node:worker_threads';
import { causeOf } from '../config/input-error.js';
import type { Runs } from '../engine/advance.js';
import type { Run } from '../engine/run.js';
import { Models } from '../model/models.js';
import type { Decision, RebuildJob, RebuildResult } from '../rebuild/job.js';
import type { Archiver } from './archiver.js';
import { type Context, tryDisk } from './context.js';
import { Schedule } from './schedule.js';

const WORKER_HEAP_MB = 1024;
const TIME_LIMIT_MS = 1_800_000;

/** Runs rebuilds on another thread, one at a time, and acts on their results. */
export class Rebuilder {
  readonly schedule: Schedule;
  private readonly counted = new WeakSet<Run>();
  private readonly timer: NodeJS.Timeout;
  private queue: Promise<unknown> = Promise.resolve();
  /** Rebuilds that have been asked for and not begun, by whether they are forced. Further requests share them. */
  private readonly waiting = new Map<boolean, Promise<Decision>>();
  private worker: Worker | undefined;
  private busy = false;
  private closed = false;

  constructor(
    private readonly context: Context,
    private readonly runs: Runs,
    private readonly archiver: Archiver,
  ) {
    const { rebuild } = context.config;
    // A model that the user has just given is not second-guessed at once.
    const { current, imported } = context.data.registry.state;
    this.schedule = new Schedule(rebuild, Date.now(), current === undefined || current !== imported);
    this.timer = setInterval(() => {
      const trigger = rebuild.enabled && !this.busy ? this.schedule.due(Date.now()) : undefined;
      if (trigger) void this.request(trigger, false);
    }, 1000 * rebuild.check_seconds).unref();
  }

  countRun(run: Run): void {
    if (this.counted.has(run)) return;
    this.counted.add(run);
    this.schedule.countRun(run.name.service, Boolean(this.runs.models?.find(run.name)));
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
    this.closed = true;
    clearInterval(this.timer);
    await this.worker?.terminate();
    await this.queue;
  }

  private async rebuild(trigger: string, force: boolean): Promise<Decision> {
    const { config, data, metrics, log } = this.context;
    const start = Date.now();
    let outcome: Pick<Decision, 'result' | 'agents' | 'coverage' | 'error'>;
    this.busy = true;
    this.schedule.begin();
    log.debug({ trigger }, 'rebuild started');
    try {
      await this.archiver.saveFinishedTurns();
      const before = data.registry.state.current;
      const result = await this.work({ config, dataDir: data.path, force });
      this.report(result);
      outcome = { result: this.apply(result, before), agents: result.decisions, coverage: result.coverage };
      this.schedule.finish(start, Date.now(), result);
    } catch (error) {
      outcome = { result: 'failed', error: causeOf(error), agents: [], coverage: [] };
      this.schedule.finish(start, Date.now(), undefined);
    }
    this.busy = false;
    const decision = {
      at: new Date().toISOString(),
      trigger,
      version: this.runs.models?.version,
      seconds: (Date.now() - start) / 1000,
      ...outcome,
    };
    metrics.rebuilds_total.inc({ result: decision.result });
    tryDisk(this.context, () => data.registry.record(decision));
    const agents = decision.agents.map(({ agent, result, reason }) => ({ agent, result, reason }));
    log[decision.result === 'failed' ? 'warn' : 'info']({ ...decision, agents }, `rebuild: ${decision.result}`);
    return decision;
  }

  private work(job: RebuildJob): Promise<RebuildResult> {
    if (this.closed) throw new Error('the service is stopping');
    const worker = new Worker(new URL('../rebuild/worker.js', import.meta.url), {
      workerData: job,
      resourceLimits: { maxOldGenerationSizeMb: WORKER_HEAP_MB },
    });
    const timer = setTimeout(() => worker.terminate(), TIME_LIMIT_MS);
    this.worker = worker;
    return new Promise((resolve, reject) => {
      worker.once('message', resolve).once('error', reject);
      worker.once('exit', () => {
        clearTimeout(timer);
        reject(new Error('it was stopped before it finished'));
      });
    });
  }

  private apply({ file, memories, decisions }: RebuildResult, before: string | undefined): Decision['result'] {
    const { registry } = this.context.data;
    if (!file) return decisions.some(({ result }) => result === 'refused') ? 'refused' : 'waiting';
    // A person's choice stands, also one made while this rebuild ran.
    if (registry.state.pinned || registry.state.current !== before) return 'pinned';
    const models = new Models(file);
    registry.promote(models, 'rebuild', { agents: { ...registry.state.agents, ...memories } });
    this.runs.models = models;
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
