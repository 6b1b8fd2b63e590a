import { deploymentKey, isTrusted, type Release, releaseKey, releaseOf } from '../../archive/registry-releases.js';
import { causeOf } from '../../config/input-error.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { groupBy } from '../../ml/collections.js';
import { hasLooksLeft } from '../../training/releases/looks.js';
import { versionedRunOf } from '../../training/releases/runs.js';
import { isOverdue } from '../../training/releases/status.js';
import type { Context } from '../context.js';
import { releaseFacts } from '../notify/notice.js';
import { unlessAborted } from '../scheduling.js';
import type { LearningHost } from './host.js';
import { onThread } from './thread.js';

/** A review rests this many times as long as the last one took. */
const REST_FACTOR = 4;
/** A held release that has had no run for this long has been rolled back, and leaves the metric. */
const GONE_MS = 3_600_000;
const MEASURED = 5;
/** On Kafka, word of a run can reach the leader this long before the run is in the archive. */
const COMMIT_MS = 2000;

/** Has the releases reviewed when there is something new to see, stores the verdicts, and logs them. */
export class ReleaseWatch {
  private dueAt = 0;
  private restUntil = 0;
  private requestedAt = 0;
  private unreviewed = 0;
  /** What the last review stored. If the registry has anything else, an operator or another leader has changed it. */
  private reviewed: readonly Release[] | undefined;
  private trusted: Set<string> | undefined;

  constructor(
    private readonly context: Context,
    private readonly host: LearningHost,
  ) {}

  /** Whether this run could change what is known of its release. */
  needsReview(run: RunSummary): boolean {
    const { service, environment, release: version, llms } = run;
    if (version === undefined || run.steps === 0) return false;
    const own = this.host.registry.releases.filter(
      (each) => each.version === version && each.service === service && each.environment === environment,
    );
    const release = releaseOf(own, version, llms);
    if (!release || release.status === 'held' || hasLooksLeft(release)) return true;
    // A canary may be waiting for its baseline's runs.
    if (this.host.registry.releases.some((each) => each.service === service && each.status === 'undecided'))
      return true;
    return llms.some((llm) => !own.some((each) => each.llm === llm || each.llms.includes(llm)));
  }

  requestReview(): void {
    this.requestedAt = Date.now();
    this.dueAt = 0;
  }

  isDue(now: number): boolean {
    const overdue = (release: Release): boolean => isOverdue(release, this.context.config, now);
    const { releases } = this.host.registry;
    return (
      this.active &&
      now >= this.restUntil &&
      (now >= this.dueAt || releases !== this.reviewed || releases.some(overdue))
    );
  }

  /** Whether a release has been let through since the last call, so that a rebuild has more to learn from. */
  hasAdmitted(): boolean {
    const before = this.trusted;
    const now = this.host.registry.releases.filter((each) => each.baseline && isTrusted(each)).map(releaseKey);
    this.trusted = new Set(now);
    return before !== undefined && now.some((key) => !before.has(key));
  }

  /** It does not reject. After a failure the stored verdicts stand, and the next check tries again. */
  async review(signal: AbortSignal): Promise<void> {
    if (!this.active) return;
    const { registry, thread } = this.host;
    const start = Date.now();
    this.dueAt = start - this.requestedAt < COMMIT_MS ? 0 : Number.POSITIVE_INFINITY;
    try {
      const read = new Set(registry.releases);
      const awaited = await unlessAborted(
        signal,
        this.host.view.whenReady('awaited', 1000 * this.context.config.runs.idle_seconds),
      );
      const open = awaited.flatMap((run) => versionedRunOf(run) ?? []);
      await this.host.flush?.();
      const review = await onThread(thread, this.context, { name: 'releases', present: { open, now: start } }, signal);
      const before = new Map(registry.releases.map((each) => [releaseKey(each), each]));
      // Where an operator has acted meanwhile, the review rests on old statuses. It is dropped there, and done again.
      const stale = new Set(registry.releases.filter((each) => !read.has(each)).map(deploymentKey));
      const isStale = (release: Release): boolean => stale.has(deploymentKey(release));
      const releases = [...review.releases.filter((each) => !isStale(each)), ...registry.releases.filter(isStale)];
      registry.saveReleases(releases);
      this.reviewed = stale.size > 0 ? undefined : registry.releases;
      await this.host.flush?.();
      for (const each of releases)
        if (each.baseline && each.status !== before.get(releaseKey(each))?.status)
          this.context.log[each.status === 'held' ? 'warn' : 'info'](releaseFacts(each), `release: ${each.status}`);
      this.unreviewed = review.unreviewed;
      this.dueAt = Math.min(this.dueAt, review.again);
    } catch (error) {
      this.dueAt = 0;
      if (!signal.aborted) this.context.log.recurring({ cause: causeOf(error) }, 'cannot compare releases');
    }
    this.restUntil = Date.now() + REST_FACTOR * (Date.now() - start);
  }

  measure(): void {
    const { metrics } = this.context;
    metrics.deployments_unreviewed.set(this.host.leads() ? this.unreviewed : 0);
    metrics.release_verdict.reset();
    const compared = this.host.registry.releases.filter(({ baseline }) => baseline);
    for (const releases of groupBy(compared, deploymentKey).values()) {
      for (const [i, { service, environment = '', version, llm = '', verdict, status, last }] of releases.entries()) {
        if (status === 'held' ? Date.now() - last < GONE_MS : i >= releases.length - MEASURED)
          metrics.release_verdict.set(
            { ...metrics.serviceLabel(service), environment, version, llm, verdict, status },
            1,
          );
      }
    }
  }

  /** Without versions there is never a review. */
  private get active(): boolean {
    return this.requestedAt > 0 || this.host.registry.releases.length > 0;
  }
}
