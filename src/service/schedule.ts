import type { Config } from '../config/schema.js';
import type { RebuildResult } from '../rebuild/job.js';

const MAX_SERVICES = 1000;
const MIN_LABELS = 20;
/** Early rebuilds rest this many times as long as the last one took. */
const REST = 2;

/** Decides when a rebuild is due: by the clock, and sooner where new runs or labels are likely to help. */
export class Schedule {
  /** For each service: the runs still to come before a rebuild is worth it. */
  private wanted = new Map<string, number>();
  /** Since the last rebuild began. */
  private fresh = new Map<string, { runs: number; modelled: boolean }>();
  private drifted = false;
  private labels = 0;
  private labelled = 0;
  private restUntil = 0;
  private starting: boolean;

  /** If `eager`, the first check looks at what is already archived. */
  constructor(
    private readonly settings: Config['rebuild'],
    private last: number,
    eager: boolean,
  ) {
    this.starting = eager;
  }

  countRun(service: string, modelled: boolean, count = 1): void {
    if (this.fresh.size >= MAX_SERVICES && !this.fresh.has(service)) return;
    this.fresh.set(service, { runs: (this.fresh.get(service)?.runs ?? 0) + count, modelled });
  }

  countLabels(count: number): void {
    this.labels += count;
  }

  /** The rebuild itself will say how many more runs it needs. */
  expectDrift(): void {
    this.drifted = true;
  }

  /** Why a rebuild is due now, if it is. */
  due(now: number): string | undefined {
    if (now < this.restUntil) return undefined;
    if (this.starting) return 'start';
    if (this.drifted) return 'drift';
    for (const [service, { runs, modelled }] of this.fresh) {
      if (runs >= (this.wanted.get(service) ?? (modelled ? Number.POSITIVE_INFINITY : this.settings.min_runs)))
        return 'runs';
    }
    if (this.labels >= Math.max(MIN_LABELS, this.labelled / 2)) return 'labels';
    const changed = this.fresh.size > 0 || this.labels > 0 || this.settings.sources.length > 0;
    return changed && now - this.last >= 1000 * this.settings.every_seconds ? 'interval' : undefined;
  }

  begin(): void {
    this.fresh = new Map();
    this.labels = 0;
    this.starting = false;
    this.drifted = false;
  }

  /** A rebuild that failed is tried again at the next check. */
  finish(start: number, end: number, result: RebuildResult | undefined): void {
    this.last = end;
    this.restUntil = end + REST * (end - start);
    this.starting = !result;
    if (!result) return;
    this.wanted = new Map(Object.entries(result.wanted));
    this.labelled = result.coverage.reduce((sum, { labelled }) => sum + labelled, 0);
  }
}
