import { calcPrice, type ModelPrice, type PriceCalculationResult } from '@pydantic/genai-prices';
import type { Price } from '../config/prices.js';

/** Prices change on a date, and some providers' on the half hour. */
const PERIOD_MS = 1_800_000;
const MAX_CACHED = 2000;
const MAX_NAME = 200;

/** `calcPrice` takes ten times as long as scoring a span, so it is only asked for rates, and those are kept. */
const cache = new Map<string, PriceCalculationResult>();

function lookUp(model: string, provider: string | undefined, period: number | undefined): PriceCalculationResult {
  const key = `${period} ${provider}\n${model}`;
  let found = cache.get(key);
  if (found === undefined) {
    const timestamp = new Date((period ?? 0) * PERIOD_MS);
    const ask = (name: string, providerId: string | undefined): PriceCalculationResult =>
      calcPrice({}, name, providerId ? { providerId, timestamp } : { timestamp });
    // LiteLLM and others write `openai/gpt-4o`.
    const slash = model.indexOf('/');
    found = ask(model, provider) ?? (slash > 0 ? ask(model.slice(slash + 1), provider ?? model.slice(0, slash)) : null);
    if (cache.size >= MAX_CACHED) cache.clear();
    cache.set(key, found);
  }
  return found;
}

/** A long prompt moves the whole call to a higher tier. */
const rateAt = (rate: ModelPrice[string], inputTokens: number): number | undefined =>
  typeof rate === 'object' ? (rate.tiers.findLast(({ start }) => inputTokens > start)?.price ?? rate.base) : rate;

/** The price at a time in milliseconds, by the list that came with @pydantic/genai-prices. It is never updated online. */
export function listPrice(
  model: string,
  provider: string | undefined,
  at: number,
  inputTokens: number,
): (Price & { request: number }) | undefined {
  if (model.length + (provider?.length ?? 0) > MAX_NAME) return undefined;
  let found = lookUp(model, provider, undefined);
  if (Array.isArray(found?.model.prices)) found = lookUp(model, provider, Math.floor(at / PERIOD_MS));
  if (!found) return undefined;
  const rates = found.model_price;
  const [input, output] = [rateAt(rates.input_mtok, inputTokens), rateAt(rates.output_mtok, inputTokens)];
  if (input === undefined || output === undefined) return undefined;
  return {
    input,
    output,
    cache_read: rateAt(rates.cache_read_mtok, inputTokens),
    cache_write: rateAt(rates.cache_write_mtok, inputTokens),
    cache_write_1h: rateAt(rates.cache_write_1h_mtok, inputTokens),
    request: (rateAt(rates.requests_kcount, inputTokens) ?? 0) / 1000,
  };
}
