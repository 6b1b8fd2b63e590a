import type { Attributes, Value } from '../../otlp/span.js';
import { fields, isFields, list, parsed } from '../content/values.js';
import type { FactTable } from '../fact.js';

/** Where instrumentation keeps a provider's raw response, or the log-probabilities alone. */
const KEYS = ['gen_ai.response.logprobs', 'gen_ai.output.messages', 'output.value'];
const FUNCTION_WORDS = new Set('the and for that this with you your are was have has not but can will from'.split(' '));

function isContent(token: Value | undefined): boolean {
  const word = String(token).trim().toLowerCase();
  return /\p{L}{3}|[^\p{ASCII}\P{L}]/u.test(word) && !FUNCTION_WORDS.has(word);
}

/** The first list of `{token, logprob}`, wherever the provider nests it. */
function tokensIn(value: Value | undefined, depth: number): Value[] | undefined {
  if (typeof fields(list(value)[0]).logprob === 'number') return list(value);
  for (const inner of depth > 8 ? [] : isFields(value) ? Object.values(value) : list(value)) {
    const found = tokensIn(inner, depth + 1);
    if (found) return found;
  }
  return undefined;
}

function uncertaintyOf(attributes: Attributes): number | undefined {
  for (const key of KEYS) {
    const value = attributes.get(key);
    if (value === undefined) continue;
    if (typeof value === 'string' && !value.includes('"logprob"')) continue;
    const tokens = (tokensIn(parsed(value), 0) ?? [])
      .map(fields)
      .filter(({ token }) => typeof token === 'string' && isContent(token));
    const mean = tokens.reduce((sum, { logprob }) => sum - Number(logprob), 0) / tokens.length;
    if (Number.isFinite(mean)) return Math.min(100, Math.max(0, mean));
  }
  return undefined;
}

export const UNCERTAINTY = {
  uncertainty: {
    tag: 18,
    content: true,
    model: ({ span }) => uncertaintyOf(span.attributes),
  },
} satisfies FactTable;
