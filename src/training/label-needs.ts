import type { Config } from '../config/schema.js';
import { scoresNeeded } from '../ml/statistics.js';
import { suspectBudget } from './budget.js';
import { countOutcomes, type Episode } from './episodes.js';

/** Something that labels make possible, and the labels that it takes: of each outcome, and in all. */
export interface LabelNeed {
  gives: 'provisional' | 'suspect' | 'full';
  successes: number;
  failures: number;
  labels: number;
}

export function labelNeeds(config: Config): LabelNeed[] {
  const { min_labels: given, classifier } = config.learn;
  const each = given ?? 20;
  const full: LabelNeed = { gives: 'full', successes: each, failures: each, labels: 2 * each };
  const few: LabelNeed[] =
    given === undefined && classifier === 'extended'
      ? [{ gives: 'provisional', successes: 2, failures: 2, labels: 10 }]
      : [];
  const first = few[0] ?? full;
  const successes = Math.max(first.successes, scoresNeeded(suspectBudget(config)));
  return [...few, { ...first, gives: 'suspect', successes }, full];
}

/** What is still needed, in words. Nothing, if the need is met. */
export function stillNeeded(need: LabelNeed, successes: number, failures: number): string | undefined {
  const [good, bad] = [Math.max(0, need.successes - successes), Math.max(0, need.failures - failures)];
  const any = need.labels - successes - failures - good - bad;
  const parts = Object.entries({ 'labelled success': good, 'labelled failure': bad, 'with either label': any });
  const missing = parts.flatMap(([kind, count]) =>
    count > 0 ? `${count} more run${count > 1 ? 's' : ''} ${kind}` : [],
  );
  return new Intl.ListFormat('en-GB').format(missing) || undefined;
}

/** The kind of risk that the labels of some episodes give, if any. With `provisional`, it is no more than that. */
export function riskKindFor(
  episodes: readonly Episode[],
  config: Config,
  provisional = false,
): LabelNeed['gives'] | undefined {
  const { successes, failures } = countOutcomes(episodes);
  return labelNeeds(config)
    .filter(({ gives }) => gives === 'provisional' || (gives === 'full' && !provisional))
    .findLast((need) => successes >= need.successes && failures >= need.failures && successes + failures >= need.labels)
    ?.gives;
}
