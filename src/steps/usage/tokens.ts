import type { ModelReading, StatedTokens } from '../reading.js';

export interface Tokens {
  /** With those read from the cache and written to it. */
  input: number | undefined;
  /** With reasoning. */
  output: number | undefined;
  cacheRead: number;
  cacheWrite: number;
  /** Those of `cacheWrite` that are kept for an hour. */
  hourWrite: number;
}

/** These APIs count reasoning within the output, and the cache beside the input. */
const CACHES_APART = /claude|anthropic|bedrock|amazon\./i;

/**
 * A model call's tokens, each counted once. Emitters differ on whether the cache is within the input and reasoning within
 * the output. A part lies beside its count if the emitter is known for that, if it is the larger, or if the total shows it.
 */
export function tokensOf(stated: StatedTokens & Pick<ModelReading, 'model' | 'provider'>): Tokens {
  let { inputTokens: input, outputTokens: output, cacheReadTokens: cacheRead = 0 } = stated;
  const { hourWriteTokens: hourWrite = 0, reasoningTokens: reasoning = 0, totalTokens: total = 0 } = stated;
  const cacheWrite = Math.max(stated.cacheWriteTokens ?? 0, hourWrite + (stated.briefWriteTokens ?? 0));
  const cached = cacheRead + cacheWrite;
  // What the total has beyond the input and output. A total alone does not say how it divides.
  let rest = input || cached ? total - (input ?? 0) - (output ?? 0) : 0;
  const restIsCache = rest > 0 && CACHES_APART.test(`${stated.provider} ${stated.model}`);
  const totalShows = restIsCache ? rest >= cached : rest === cached || rest === cached + reasoning;
  if (cached > 0 && (stated.cacheApart || cached > (input ?? 0) || totalShows)) {
    input = (input ?? 0) + cached;
    rest -= cached;
  }
  if (reasoning > 0 && (stated.reasoningApart || reasoning > (output ?? 0) || (rest >= reasoning && !restIsCache))) {
    output = (output ?? 0) + reasoning;
    rest -= reasoning;
  }
  // The span left a count out: the cache, or else reasoning, or else the results of Gemini's own tools.
  if (rest > 0 && restIsCache) cacheRead += rest;
  if (rest > 0 && (restIsCache || reasoning > 0)) input = (input ?? 0) + rest;
  else if (rest > 0) output = (output ?? 0) + rest;
  return { input, output, cacheRead, cacheWrite, hourWrite };
}
