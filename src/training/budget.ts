import type { Outcome } from '../config/outcome.js';
import type { Config } from '../config/schema.js';
import { frequencies } from '../ml/collections.js';
import { allowedAbove, aurocEstimate, conformalThreshold } from '../ml/statistics.js';
import { type AlarmData, fingerprintOf, type Judgement } from '../risk/predictor.js';
import { DETECTORS, findingsOf, HARMS, REPEATING } from '../signals/detect.js';
import type { Norms } from '../signals/norms.js';
import { cursorOver, type Episode } from './episodes.js';

/** What one run showed: for each fingerprint, its finding and the largest count. */
export type FindingCounts = Map<string, { name: string; count: number }>;

/** How far one held-out run went. */
export interface Peak {
  score: number;
  shown: FindingCounts;
  outcome: Outcome | undefined;
  /** It is one of the runs that the budget is a share of. */
  reference: boolean;
}

/** `elevated` is the threshold for this many times the budget. */
const ELEVATED = 4;
/** What more than this share of an agent's runs show, with one tool, is how that agent works. */
const HABIT = { share: 0.2, runs: 5 };

export function findingsIn(episode: Episode, norms: Norms, config: Config): FindingCounts {
  const cursor = cursorOver(episode, config, { baselineFor: () => undefined, normsFor: () => norms });
  const { length } = cursor.seekEnd();
  const shown: FindingCounts = new Map();
  for (let count = 1; count <= length; count++) {
    const state = cursor.stateAt(count);
    for (const { detector, step, count: times, end } of findingsOf(
      state,
      count === length ? { of: 'run' } : undefined,
    )) {
      if (step.index < count - 3) continue;
      const { tool, marks } = detector.explain(state, step, times, end);
      if (marks) continue;
      const key = fingerprintOf(detector.name, tool);
      shown.set(key, { name: detector.name, count: Math.max(times, shown.get(key)?.count ?? 0) });
    }
  }
  return shown;
}

/** The share of some runs that show each fingerprint. */
export const ratesOf = (runs: readonly FindingCounts[]): [fingerprint: string, share: number][] =>
  [...frequencies(runs.flatMap((shown) => [...shown.keys()]))]
    .map(([key, count]): [string, number] => [key, count / runs.length])
    .sort(([, a], [, b]) => b - a);

/** Harm that happens often is a larger problem, and never a habit. */
export function habitsOf(runs: readonly FindingCounts[]): string[] {
  const harmless = runs.map(
    (shown): FindingCounts => new Map([...shown].filter(([, { name }]) => !HARMS.includes(name))),
  );
  return ratesOf(harmless).flatMap(([key, share]) =>
    share > HABIT.share && share * runs.length >= HABIT.runs ? key : [],
  );
}

/** These are common in good runs, so only the config makes them alarm. */
export const ONLY_MARK = DETECTORS.flatMap(({ name, alarms }) => (alarms ? [] : name));

/**
 * The share of some runs that may alarm, if runs of new tasks are to keep to a budget. Runs of one task alarm together,
 * so the conformal threshold's allowance for the next case is one task's worth and not one run's (as in Lee, Barber and
 * Willett's hierarchical conformal prediction). It never takes more than half of the budget.
 */
export function budgetOverTasks(budget: number, tasks: readonly string[]): number {
  const runsATask = tasks.length / new Set(tasks).size;
  return Math.max(budget / 2, budget - ((1 - budget) * (runsATask - 1)) / (tasks.length + 1));
}

/** The findings that only mark where there are no labels to say otherwise: by default, or by the config. */
export const markedByDefault = ({ findings }: Config): string[] =>
  DETECTORS.flatMap(({ name, alarms }) =>
    !alarms || Object.entries(findings).some(([set, mode]) => set === name && mode === 'mark') ? name : [],
  );

/**
 * Sets thresholds so that at most the budget's share of reference runs alarm, findings included but for those that are
 * `marked`, by name or by fingerprint. Nothing, with too few runs or too many findings.
 */
export function setAlarm(
  by: AlarmData['by'],
  peaks: readonly Peak[],
  budget: number,
  marked: readonly string[],
  config: Config,
): AlarmData | undefined {
  const reference = peaks.filter((peak) => peak.reference);
  const allowed = allowedAbove(reference.length, budget);
  if (allowed < 0) return undefined;
  // Harm that alone passes the budget stands outside it, or nothing else could alarm.
  const harmed = reference.filter(({ shown }) => [...shown.values()].some(({ name }) => HARMS.includes(name)));
  const outside = harmed.length > allowed ? [...marked, ...HARMS] : marked;
  const counted = ({ shown }: Peak): { name: string; count: number }[] =>
    [...shown].flatMap(([key, found]) => (outside.includes(key) || outside.includes(found.name) ? [] : found));
  // Loops may spend a quarter of the budget. Where good runs loop more than that, a loop has to last longer.
  const repeatsOf = (peak: Peak): number =>
    Math.max(0, ...counted(peak).map(({ name, count }) => (REPEATING.includes(name) ? count : 0)));
  const least = DETECTORS.flatMap(({ leastRepeats }) => leastRepeats?.(config) ?? []);
  const loopRepeats = Math.max(...least, reference.map(repeatsOf).sort((a, b) => b - a)[allowed >> 2]! + 1);
  const scoreOf = (peak: Peak): number =>
    counted(peak).some(({ name, count }) => !REPEATING.includes(name) || count >= loopRepeats)
      ? Number.POSITIVE_INFINITY
      : peak.score;
  const threshold = (alpha: number): number => conformalThreshold(reference.map(scoreOf), alpha);
  const high = threshold(budget);
  if (!Number.isFinite(high)) return undefined;
  const alarmed = (some: readonly Peak[]): number => some.filter((peak) => scoreOf(peak) > high).length / some.length;
  const failures = peaks.filter(({ outcome }) => outcome === 'failure');
  const elevated = threshold(Math.min(1, ELEVATED * budget));
  const caught = failures.length ? alarmed(failures) : undefined;
  return { by, budget, high, elevated, loopRepeats, rate: alarmed(peaks), caught };
}

/**
 * With labels, findings join the alarm, the most precise first, while good runs stay within the budget and no fewer
 * failures are caught than by leaving their share to the learned score. Gives those that stay out.
 */
export function markedByLabels(
  peaks: readonly Peak[],
  alarmWith: (marked: string[]) => AlarmData | undefined,
  config: Config,
): string[] {
  const precisionOf = (name: string): number => {
    const flagged = peaks.filter(
      ({ shown, outcome }) => outcome && [...shown.values()].some((found) => found.name === name),
    );
    return (flagged.filter(({ outcome }) => outcome === 'failure').length + 1) / (flagged.length + 2);
  };
  const quiet = markedByDefault(config);
  const always = [...REPEATING, ...HARMS];
  let marked = DETECTORS.map(({ name }) => name).filter((name) => !always.includes(name) || quiet.includes(name));
  let best = alarmWith(marked)?.caught ?? 0;
  const candidates = marked.filter((name) => !ONLY_MARK.includes(name));
  for (const name of candidates.sort((a, b) => precisionOf(b) - precisionOf(a))) {
    const others = marked.filter((each) => each !== name);
    const alarm = alarmWith(others);
    const caught = alarm?.caught ?? 0;
    if (alarm && (quiet.includes(name) ? caught > best : caught >= best)) [marked, best] = [others, caught];
  }
  return marked;
}

export const suspectBudget = ({ learn, alarm }: Config): number => learn.suspect_share ?? alarm.false_alarms;

/** From the held-out risks of finished runs: how well they rank, and above which a run is suspect. */
export function judgeFinished(risks: readonly number[], failed: readonly boolean[], config: Config): Judgement {
  const budget = suspectBudget(config);
  const [bad, good] = [risks.filter((_, i) => failed[i]), risks.filter((_, i) => !failed[i])];
  const above = conformalThreshold(good, budget);
  const caught = bad.filter((risk) => risk > above).length / bad.length;
  return { suspect: above <= 1 ? { budget, above, caught } : undefined, auroc: aurocEstimate(risks, failed) };
}
