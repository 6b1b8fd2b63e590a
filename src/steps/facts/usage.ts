import { type Price, priceIn } from '../../config/prices.js';
import type { FactTable, Source } from '../fact.js';
import { bounded } from '../hashing/fingerprint.js';
import type { ModelReading } from '../reading.js';
import { listPrice } from '../usage/price-list.js';
import { tokensOf } from '../usage/tokens.js';

/** No call costs this many dollars, so a span that says so is wrong. */
const MAX_COST = 1e6;

const plausible = (dollars: number | undefined): number | undefined =>
  dollars !== undefined && dollars >= 0 && dollars < MAX_COST ? dollars : undefined;

function priced({ config, span }: Source, call: ModelReading): number | undefined {
  const { model, provider } = call;
  const tokens = tokensOf(call);
  if (!model || tokens.input === undefined || tokens.output === undefined) return undefined;
  const price: (Price & { request?: number }) | undefined =
    priceIn(config.prices, model) ?? listPrice(model, provider, span.start / 1000, tokens.input);
  if (!price) return undefined;
  // Anthropic charges twice the input price for a write that lasts an hour.
  const { input, output, cache_read = input, cache_write = input, cache_write_1h = 2 * input, request = 0 } = price;
  const { cacheRead, cacheWrite, hourWrite } = tokens;
  const fresh = tokens.input - cacheRead - cacheWrite;
  const cache = cacheRead * cache_read + (cacheWrite - hourWrite) * cache_write + hourWrite * cache_write_1h;
  return request + (fresh * input + cache + tokens.output * output) / 1e6;
}

export const USAGE = {
  llm: { tag: 8, content: false, model: (_, { model }) => model && bounded(model) },
  inputTokens: { tag: 5, content: false, model: (_, call) => tokensOf(call).input },
  outputTokens: { tag: 6, content: false, model: (_, call) => tokensOf(call).output },
  cost: {
    tag: 36,
    content: false,
    model: (source, call) => plausible(call.cost) ?? plausible(priced(source, call)),
  },
  cacheApart: {
    tag: 46,
    content: false,
    model: ({ record }, { inputTokens = 0 }) => (record.inputTokens ?? 0) > inputTokens || undefined,
  },
} satisfies FactTable;
