import { groupBy } from '../../ml/collections.js';
import { seeded } from '../../ml/random.js';
import { auroc, type Estimate } from '../../ml/statistics.js';

const RESAMPLES = 200;

/** A statistic with a 95% interval, from resampling whole groups. Null where it is not defined. */
export function bootstrap<Item extends { group: string }>(
  items: readonly Item[],
  statistic: (items: readonly Item[]) => number,
): Estimate | null {
  const value = statistic(items);
  if (!Number.isFinite(value)) return null;
  const groups = [...groupBy(items, ({ group }) => group).values()];
  const random = seeded(1);
  const values = Float64Array.from({ length: RESAMPLES }, () => {
    const resample: Item[] = [];
    for (const _ of groups) for (const item of groups[Math.floor(random() * groups.length)]!) resample.push(item);
    return statistic(resample);
  })
    .filter(Number.isFinite)
    .sort();
  const quantile = (share: number): number => values[Math.round(share * (values.length - 1))] ?? value;
  return { value, low: quantile(0.025), high: quantile(0.975) };
}

/** The AUROC of one score of some runs. */
export function aurocOf<Run extends { failed: boolean }>(runs: readonly Run[], score: (run: Run) => number): number {
  const failed = runs.map((run) => run.failed);
  return auroc(runs.map(score), failed);
}
