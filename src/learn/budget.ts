import type { Outcome } from '../config/outcome.js';
import { allowedAbove, conformalThreshold } from '../learners/statistics.js';
import type { AlarmData } from '../risk/predictor.js';

/** How far one held-out run went. */
export interface Peak {
  score: number;
  loopRepeats: number;
  outcome: Outcome | undefined;
  /** It is one of the runs that the budget is a share of. */
  reference: boolean;
}

/** `elevated` is the threshold for this many times the budget. */
const ELEVATED = 4;

/** Sets thresholds so that, loops included, at most the budget's share of reference runs alarm. Nothing with too few. */
export function setAlarm(
  by: AlarmData['by'],
  peaks: readonly Peak[],
  budget: number,
  minRepeats: number,
): AlarmData | undefined {
  const reference = peaks.filter((peak) => peak.reference);
  const allowed = allowedAbove(reference.length, budget);
  if (allowed < 0) return undefined;
  // Loops may spend a quarter of the budget. Where good runs loop more than that, a loop has to last longer.
  const longest = reference.map((peak) => peak.loopRepeats).sort((a, b) => b - a);
  const loopRepeats = Math.max(minRepeats, longest[allowed >> 2]! + 1);
  const scoreOf = (peak: Peak): number => (peak.loopRepeats >= loopRepeats ? Number.POSITIVE_INFINITY : peak.score);
  const threshold = (alpha: number): number => conformalThreshold(reference.map(scoreOf), alpha);
  const high = threshold(budget);
  const alarmed = (some: readonly Peak[]): number => some.filter((peak) => scoreOf(peak) > high).length / some.length;
  const failures = peaks.filter(({ outcome }) => outcome === 'failure');
  return {
    by,
    budget,
    high,
    elevated: threshold(Math.min(1, ELEVATED * budget)),
    loopRepeats,
    rate: alarmed(peaks),
    caught: failures.length ? alarmed(failures) : undefined,
  };
}
