import { calcPrice, findProvider, type ModelPrice, type PriceCalculationResult } from '@pydantic/genai-prices';
import type { Price } from '../../config/prices.js';

/** Prices change on a date, and some providers' on the half hour. */
const PERIOD_MS = 1_800_000;
const MAX_CACHED = 2000;
const MAX_NAME = 200;

/** Servers that people run themselves. */
const LOCAL = /ollama|vllm|sglang|lm[ _-]?studio|llama[._-]?(?:cpp|file)|^(?:local|self[_-]?hosted|mlx|tgi)/i;
/** A size, a tag or a file format names open weights, whose price depends on who serves them. */
const WEIGHTS = /\db\b|:|gguf|gpt-oss/i;
/** Before the name of open weights, these say who published them. */
const PUBLISHER = /^(?:openai|google|mistralai|deepseek-ai)$/i;
/** Bedrock's names, such as `us.anthropic.claude-sonnet-4-5-20250929-v1:0`, around the maker's. */
const BEDROCK = /^(?:[a-z-]+\.){1,2}([a-z].*?)(?:-v\d(?::\w+)*)?$/;
const CLOUDS = new Map(Object.entries({ az: 'azure', gcp: 'google' }));

/** The list's id for a provider, also by its first word, as in `azure.ai.inference` or `fireworks_ai`. */
function providerId(name: string): string | undefined {
  const word = name.toLowerCase().split(/[._-]/, 1)[0]!;
  return (findProvider({ providerId: name }) ?? findProvider({ providerId: CLOUDS.get(word) ?? word }))?.id;
}

/** At the first of these providers that lists the model, else at its maker: a span may name a framework or a proxy. */
function search(model: string, providers: string[], timestamp: Date): PriceCalculationResult {
  const [, prefix, rest] = /^([^/]+)\/(.+)$/.exec(model) ?? [];
  if ([...providers, prefix ?? ''].some((name) => LOCAL.test(name))) return null;
  const inBedrock = prefix ? undefined : BEDROCK.exec(model)?.[1];
  for (const id of [...providers.map(providerId), inBedrock && 'aws']) {
    const found = id && calcPrice({}, model, { providerId: id, timestamp });
    if (found) return found;
  }
  if (!prefix || !rest)
    return WEIGHTS.test(inBedrock ?? model) ? null : calcPrice({}, inBedrock ?? model, { timestamp });
  // LiteLLM and gateways write `openai/gpt-4o`, but a few providers' own names have slashes too.
  const host = WEIGHTS.test(rest) && PUBLISHER.test(prefix) ? [] : [prefix];
  return calcPrice({}, model, { timestamp }) ?? search(rest, [...providers.slice(0, 1), ...host], timestamp);
}

/** `calcPrice` takes ten times as long as scoring a span, so it is only asked for rates, and those are kept. */
const cache = new Map<string, PriceCalculationResult>();

function lookUp(model: string, provider: string | undefined, period: number | undefined): PriceCalculationResult {
  const key = `${period} ${provider}\n${model}`;
  let found = cache.get(key);
  if (found === undefined) {
    found = search(model, provider ? [provider] : [], new Date((period ?? 0) * PERIOD_MS));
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
