import { z } from 'zod';

const perMillion = z.number().min(0).max(1e6);

const priceSchema = z.strictObject({
  input: perMillion,
  output: perMillion,
  cache_read: perMillion.optional(),
  cache_write: perMillion.optional(),
  cache_write_1h: perMillion.optional(),
});

export type Price = z.infer<typeof priceSchema>;

export const pricesSchema = z
  .record(z.string().min(1), priceSchema)
  .default({})
  .describe(
    'US dollars for a million tokens, by the name of the language model, which may end in `*`: `input`, `output`, and optionally `cache_read`, `cache_write` and `cache_write_1h`.',
  );

/** The entry with this name, else the longest that ends in `*` and begins it. */
export function priceIn(prices: Record<string, Price>, model: string): Price | undefined {
  if (Object.hasOwn(prices, model)) return prices[model];
  let best = '';
  for (const name in prices)
    if (name.length > best.length && name.endsWith('*') && model.startsWith(name.slice(0, -1))) best = name;
  return prices[best];
}
