import { z } from 'zod';

/** The state before the first step, as a symbol index. */
export const INIT = -1;

const index = z.int().nonnegative();

/** A learned machine as stored: how often each symbol followed each context. */
export const countsSchema = z
  .object({
    symbols: z.array(z.string()).min(1).max(10_000),
    smoothing: z.number().positive(),
    /** `after` holds symbol indexes, the latest first; -1 is the start of the run. */
    contexts: z.array(
      z.object({
        after: z.array(z.int().min(INIT)).min(1).max(8),
        next: z.array(z.tuple([index, z.int().positive()])).min(1),
      }),
    ),
  })
  .refine(
    ({ symbols, contexts }) =>
      contexts.every(({ after, next }) => [...after, ...next.map(([to]) => to)].every((i) => i < symbols.length)),
    'a transition names a symbol that is not listed',
  );

export type Counts = z.infer<typeof countsSchema>;

export interface CountOptions {
  smoothing: number;
  maxSymbols: number;
}

function commonest(runs: readonly (readonly string[])[], limit: number): string[] {
  const seen = new Map<string, number>();
  for (const run of runs) for (const symbol of run) seen.set(symbol, (seen.get(symbol) ?? 0) + 1);
  const ranked = [...seen].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));
  return ranked.slice(0, limit).map(([symbol]) => symbol);
}

/**
 * Learns the automaton of Cho et al. Merging a prefix tree by last activity equals counting which symbol follows
 * which, so no tree is built. Symbols are listed commonest first.
 */
export function countTransitions(runs: readonly (readonly string[])[], options: CountOptions): Counts {
  const symbols = commonest(runs, options.maxSymbols);
  const indexOf = new Map(symbols.map((symbol, i) => [symbol, i]));
  const exits = new Map<number, Map<number, number>>();
  for (const run of runs) {
    let state: number | undefined = INIT;
    for (const symbol of run) {
      const to = indexOf.get(symbol);
      if (state !== undefined && to !== undefined) {
        const next = exits.get(state) ?? new Map<number, number>();
        exits.set(state, next.set(to, (next.get(to) ?? 0) + 1));
      }
      state = to;
    }
  }
  const contexts = [...exits]
    .sort(([a], [b]) => a - b)
    .map(([state, next]) => ({ after: [state], next: [...next].sort(([a, m], [b, n]) => n - m || a - b) }));
  return { symbols, smoothing: options.smoothing, contexts };
}
