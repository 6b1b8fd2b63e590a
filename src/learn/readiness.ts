import type { Config } from '../config/schema.js';
import { scoresNeeded } from '../learners/statistics.js';
import type { AgentModel } from '../model/models.js';

const percent = (share: number): string => `${Number((100 * share).toPrecision(2))}%`;

/** What a model can do, and what more it needs for the rest: a line for each signal. */
export function readiness({ data, main }: AgentModel, config: Config): string[] {
  const { risk, alarm, reference } = main ?? {};
  const lines = ['loops and surprise: ready'];

  const least = config.learn.min_labels;
  const missing = Object.entries({ success: least - data.successes, failure: least - data.failures })
    .filter(([, count]) => count > 0)
    .map(([outcome, count]) => `${count} more runs labelled ${outcome}`);
  if (risk) lines.push(`risk: ready, from ${data.successes} successes and ${data.failures} failures`);
  else
    lines.push(
      `risk: not built; it needs ${missing.join(' and ') || `${least} successes and failures with content captured`}`,
    );

  const runs = reference?.of === 'good' ? 'good runs' : 'runs';
  const budget = config.alarm.false_alarms;
  if (!alarm) {
    const needed = scoresNeeded(budget);
    return [
      ...lines,
      `alarm: loops only; a budget of ${percent(budget)} needs ${needed} ${runs}, ${needed - (reference?.runs ?? 0)} more`,
    ];
  }
  const watches = {
    risk: 'on high risk',
    rarity: 'on rare behaviour',
    steps: `after ${alarm.high} steps, as the classifier did no better than this cap`,
  };
  const caught = alarm.caught === undefined ? '' : `; it caught ${percent(alarm.caught)} of held-out failures`;
  return [...lines, `alarm: ${watches[alarm.by]}, for at most ${percent(alarm.budget)} of ${runs}${caught}`];
}
