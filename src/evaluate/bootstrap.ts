import { seeded } from '../learners/random.js';
import type { Estimate } from '../learners/statistics.js';

const RESAMPLES = 200;

/** A statistic with a 95% interval, from resampling whole groups. Null where it is not defined. */
export function bootstrap<Item extends { group: string }>(
  items: readonly Item[],
  statistic: (items: readonly Item[]) => number,
): Estimate | null {
  const value = statistic(items);
  if (!Number.isFinite(value)) return null;
  const byGroup = new Map<string, Item[]>();
  for (const item of items) if (!byGroup.get(item.group)?.push(item)) byGroup.set(item.group, [item]);
  const groups = [...byGroup.values()];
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
