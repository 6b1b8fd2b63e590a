// Token counts as logs give them: for each call, or as running totals.
import type { Value } from '../otlp/span.js';
import { tokensIn } from '../steps/usage/stated-tokens.js';
import { type Tokens, tokensOf } from '../steps/usage/tokens.js';

export type Usage = Partial<Tokens>;

/** For a step whose tokens another step has, or that spent none. */
export const NO_TOKENS: Usage = { input: 0, output: 0 };

const COUNTS = ['input', 'output', 'cacheRead', 'cacheWrite', 'hourWrite'] as const;

export const usageIn = (given: unknown, model = ''): Usage => tokensOf({ model, ...tokensIn(given as Value) });

/** A count that neither has stays unknown. */
export function added(a: Usage, b: Usage, sign = 1): Usage {
  const known = COUNTS.filter((count) => (a[count] ?? b[count]) !== undefined);
  return Object.fromEntries(known.map((count) => [count, (a[count] ?? 0) + sign * (b[count] ?? 0)]));
}

/** Turns running totals into what was spent since the last. They are repeated, may start again, and may start with another session's. */
export class RunningTotal {
  private before: Usage | undefined;

  /** `last` is the latest call's own usage, where that is stated too. */
  spent(total: Usage, last?: Usage): Usage | undefined {
    const { before } = this;
    this.before = total;
    const since = before && added(total, before, -1);
    if (since && !since.input && !since.output) return undefined;
    const goesOn = since && (since.input ?? 0) >= (last?.input ?? 0) && (since.output ?? 0) >= 0;
    const spent = goesOn ? since : (last ?? total);
    return spent.input || spent.output ? spent : undefined;
  }
}
