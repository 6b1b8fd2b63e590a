import { randomUUID } from 'node:crypto';
import { GAPS } from '../../insights/coverage/advice.js';
import { Coverage, REVIEW_MS } from '../../insights/coverage/coverage.js';
import type { Evidence } from '../../insights/coverage/evidence.js';
import { coverageOf, type ServiceCoverage } from '../../insights/coverage/gaps.js';
import type { Context } from '../context.js';

/** One process's evidence. A worker gives the same for each of its partitions, so it says whose it is. */
export interface Share {
  from: string;
  evidence: Evidence[];
}

export interface CoverageReport {
  services: ServiceCoverage[];
  /** The partitions for which no worker answered. */
  unanswered?: number[];
}

/** Turns what the spans lack into log lines, a metric and a report. */
export class CoverageWatch {
  private readonly id = randomUUID();
  readonly sampler: Coverage;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly context: Context) {
    this.sampler = new Coverage(context.config);
  }

  share(): Share {
    return { from: this.id, evidence: this.sampler.evidence() };
  }

  /** Adds up the answers for each partition. Without them, it reports on this process. */
  async report(asked: Promise<Share>[] = [Promise.resolve(this.share())]): Promise<CoverageReport> {
    const shares = await Promise.all(asked.map((answer) => answer.catch(() => undefined)));
    const distinct = new Map(shares.map((share) => [share?.from, share?.evidence ?? []]));
    const unanswered = shares.flatMap((share, partition) => (share ? [] : partition));
    const services = coverageOf([...distinct.values()].flat(), this.context.config);
    return unanswered.length > 0 ? { services, unanswered } : { services };
  }

  measure(): void {
    const { config, metrics } = this.context;
    metrics.coverage_gaps.reset();
    for (const { service, gaps } of coverageOf(this.sampler.evidence(), config)) {
      const label = metrics.serviceLabel(service);
      for (const { gap } of gaps) metrics.coverage_gaps.set({ ...label, gap }, 1);
    }
  }

  /** Call when there may be new evidence. */
  reviewSoon(): void {
    this.timer ??= setTimeout(() => this.review(), REVIEW_MS).unref();
  }

  private review(): void {
    const { log } = this.context;
    this.timer = undefined;
    try {
      for (const { service, gap, what, costs, fix } of this.sampler.review(Date.now()))
        log[GAPS[gap].serious ? 'warn' : 'info'](
          { service, gap, what, costs, fix },
          'some signals are off for a service',
        );
      if (this.sampler.waiting) this.reviewSoon();
    } catch (error) {
      log.recurring({ err: error }, 'cannot tell what the spans lack');
    }
  }
}
