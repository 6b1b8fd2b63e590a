import { DAY } from '../../archive/archive.js';
import { DELETED, PURGE } from '../../archive/deletions.js';
import { setting } from '../../archive/state.js';
import { causeOf } from '../../config/input-error.js';
import type { Context } from '../context.js';
import type { LearningHost } from '../learning/host.js';
import { repeat } from '../scheduling.js';

const TICK_MS = 2000;
const START_MS = 10_000;
const SWEEP_MS = 3_600_000;
const LONGEST_SLACK_MS = 60_000;

/**
 * Keeps the database up to date until the signal aborts. The leader also stores new problems' histories, and has old runs
 * expire. `onSweep` is the backend's own hourly work, for what is older than a time.
 */
export function maintainDatabase(
  { config, metrics, log }: Context,
  { view, state, leads, flush }: LearningHost,
  signal: AbortSignal,
  onSweep?: (before: number) => Promise<void>,
): Promise<void> {
  // A start has enough to do, so the database stays shut until then unless something asks it.
  const opensAt = Date.now() + START_MS;
  let sweptAt = Date.now() - SWEEP_MS + LONGEST_SLACK_MS;

  async function step(): Promise<void> {
    if (!view.opened && Date.now() < opensAt) return;
    const kept = config.archive.max_days * DAY;
    const before = Date.now() - kept;
    const retention = { before, slack: Math.min(LONGEST_SLACK_MS, kept / 16), most: config.limits.summaries };
    if (!leads()) await view.sync();
    for (let more = true; more && leads() && !signal.aborted; ) {
      const next = await view.whenReady('upkeep', retention);
      state.write(next.updates);
      await flush?.();
      if (next.capped) metrics.limit_hits_total.inc({ limit: 'summaries' });
      more = next.more;
    }
    if (Date.now() - sweptAt < SWEEP_MS) return;
    sweptAt = Date.now();
    const outlived = await view.whenReady('sweep', before);
    if (!leads()) return;
    // Files of raw spans may hold a deleted run for good.
    const needed = config.rebuild.sources.length > 0 || state.get(PURGE) !== undefined;
    const marks = needed ? [] : [...state.all(DELETED)].filter(([, at]) => at < before - kept);
    state.write([...outlived, ...marks.map(([key]) => setting(DELETED, key, null))]);
    await onSweep?.(before);
  }

  return repeat(TICK_MS, signal, () =>
    step().catch((error: unknown) => {
      if (!signal.aborted) log.recurring({ cause: causeOf(error) }, 'cannot keep the database up to date');
    }),
  );
}
