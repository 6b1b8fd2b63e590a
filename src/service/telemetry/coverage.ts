import { randomUUID } from 'node:crypto';
import type { Observer } from '../../engine/observer.js';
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
  private readonly coverage: Coverage;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly context: Context) {
    this.coverage = new Coverage(context.config);
  }

  /** An observer that does all that the given one does, and samples too. */
  around(observer: Observer): Observer {
    const { coverage } = this;
    return {
      ...observer,
      read: (span, record, recorder) => {
        coverage.read(span, record, recorder);
        this.reviewSoon();
      },
      scored: (entry, run) => {
        observer.scored?.(entry, run);
        coverage.scored(entry, run);
        this.reviewSoon();
      },
      closed: (run, news) => {
        observer.closed?.(run, news);
        coverage.closed(run);
      },
    };
  }

  share(): Share {
    return { from: this.id, evidence: this.coverage.evidence() };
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
    for (const { service, gaps } of coverageOf(this.coverage.evidence(), config)) {
      const label = metrics.serviceLabel(service);
      for (const { gap } of gaps) metrics.coverage_gaps.set({ ...label, gap }, 1);
    }
  }

  private reviewSoon(): void {
    this.timer ??= setTimeout(() => this.review(), REVIEW_MS).unref();
  }

  private review(): void {
    const { log } = this.context;
    this.timer = undefined;
    try {
      for (const { service, gap, what, costs, fix } of this.coverage.review(Date.now()))
        log[GAPS[gap].serious ? 'warn' : 'info'](
          { service, gap, what, costs, fix },
          'some signals are off for a service',
        );
      if (this.coverage.waiting) this.reviewSoon();
    } catch (error) {
      log.recurring({ err: error }, 'cannot tell what the spans lack');
    }
  }
}
