import { z } from 'zod';

/** The latest quarter of a service's runs is compared with those before. */
const RECENT = 0.25;
const MIN_RUNS = 20;
/** A list has many problems and is read many times, so chance must seldom move one. */
const Z = 3;

const PERIODS = 24;

export const trendSchema = z.object({
  trend: z.enum(['rising', 'falling', 'steady']),
  recentShare: z.number().describe('The share of the latest quarter of runs that have the problem.'),
  earlierShare: z.number().describe('The share of the runs before those.'),
  history: z.array(z.number()).describe('Its share of up to 24 equal batches of runs, oldest first.'),
});
type Trend = z.infer<typeof trendSchema>;

/** How many runs began at each time, or in each hour or day. */
export type Starts = ReadonlyMap<number, number>;

/**
 * Given when all runs began, gives a function that takes the same for the runs with a problem. It is a two-proportion
 * z-test with Yates's correction, and says nothing where runs are too few.
 */
export function trendAmong(starts: Starts): (affected: Starts) => Trend | undefined {
  const ranks = new Map<number, number>();
  let all = 0;
  for (const start of Float64Array.from(starts.keys()).sort()) {
    ranks.set(start, all);
    all += starts.get(start)!;
  }
  const earlier = [...ranks.values()].findLast((rank) => rank <= Math.floor(all * (1 - RECENT))) ?? 0;
  const recent = all - earlier;
  const periods = Math.min(PERIODS, Math.floor(all / 10));
  const bound = (period: number): number => Math.floor((period * all) / periods);
  return (affected) => {
    if (all < MIN_RUNS || earlier === 0) return undefined;
    const counts = Array<number>(periods).fill(0);
    let [total, lately] = [0, 0];
    for (const [start, count] of affected) {
      const [from, size] = [ranks.get(start)!, starts.get(start)!];
      total += count;
      if (from >= earlier) lately += count;
      // Runs that began together are spread over the batches that they fill.
      for (let i = Math.floor((from * periods) / all); i < periods && bound(i) < from + size; i++)
        counts[i]! += (count * Math.max(0, Math.min(bound(i + 1), from + size) - Math.max(bound(i), from))) / size;
    }
    const [recentShare, earlierShare] = [lately / recent, (total - lately) / earlier];
    const [pooled, scale] = [total / all, 1 / recent + 1 / earlier];
    const moved = Math.abs(recentShare - earlierShare) - scale / 2 > Z * Math.sqrt(pooled * (1 - pooled) * scale);
    const trend = !moved ? 'steady' : recentShare > earlierShare ? 'rising' : 'falling';
    const history = counts.map((count) => Number(Math.min(1, (count * periods) / all).toPrecision(2)));
    return { trend, recentShare, earlierShare, history };
  };
}
