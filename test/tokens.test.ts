// Input includes the cache and output includes reasoning, however an emitter counts them.
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { observationAsSpan } from '../src/files/exports/langfuse.js';
import { spansFromMessages } from '../src/files/transcripts/transcript.js';
import { JsonBatch } from '../src/otlp/json-batch.js';
import { Recorder } from '../src/steps/recorder.js';
import { tokensOf } from '../src/steps/usage/tokens.js';
import { pairs, request, span } from './support/spans.js';

const json = JSON.stringify;
const recorder = new Recorder(
  parseConfig({
    dialects: [{ kind: 'acme', model: 'llm', usage: 'raw', total_tokens: 'all', reasoning_tokens: 'hm' }],
  }),
);

/** Input, output, cache reads, cache writes and one-hour writes, without the zeros at the end. */
function counted(one) {
  const tokens = Object.values(tokensOf(recorder.recognise(one).dialect.model(one)));
  const { inputTokens, outputTokens } = recorder.record(one);
  expect([inputTokens, outputTokens]).toEqual(tokens.slice(0, 2));
  return tokens.slice(0, Math.max(2, tokens.findLastIndex(Boolean) + 1));
}

function decoded({ scope = '', ...given }) {
  const body = request([span(given)]);
  body.resourceSpans[0].scopeSpans[0].scope = { name: scope };
  return new JsonBatch(body).spans[0];
}

const under = (prefix, counts) => Object.fromEntries(Object.entries(counts).map(([key, n]) => [prefix + key, n]));
const genai = (model, counts, scope) => ({
  scope,
  attributes: { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': model, ...under('gen_ai.usage.', counts) },
});
const aiSdk = (counts, metadata) => ({
  attributes: {
    'ai.operationId': 'ai.streamText.doStream',
    'ai.response.providerMetadata': json(metadata),
    ...under('ai.usage.', counts),
  },
});
const openInference = (counts) => ({
  attributes: { 'openinference.span.kind': 'LLM', ...under('llm.token_count.', counts) },
});
const adk = (counts, usage_metadata) => ({
  scope: 'gcp.vertex.agent',
  name: 'call_llm',
  attributes: { 'gcp.vertex.agent.llm_response': json({ usage_metadata }), ...under('gen_ai.usage.', counts) },
});

const IO = { input_tokens: 100, output_tokens: 20 };
const READ = { ...IO, 'cache_read.input_tokens': 30 };
const ANTHROPIC = {
  ...IO,
  cache_read_input_tokens: 30,
  cache_creation_input_tokens: 7,
  cache_creation: { ephemeral_5m_input_tokens: 3, ephemeral_1h_input_tokens: 4 },
};
const GEMINI = { promptTokenCount: 100, candidatesTokenCount: 20, thoughtsTokenCount: 5 };

test.each([
  ['the conventions', genai('claude', { ...READ, 'reasoning.output_tokens': 5 }), [100, 20, 30]],
  ['a total of only input and output', genai('claude', { ...READ, total_tokens: 120 }), [100, 20, 30]],
  ['a total with the cache', genai('alias', { ...READ, total_tokens: 150 }), [130, 20, 30]],
  ['more cache than input', genai('claude', { ...IO, cache_creation_input_tokens: 900 }), [1000, 20, 0, 900]],
  [
    'a total with a cache that is not stated',
    genai('us.anthropic.claude', { ...IO, total_tokens: 150 }),
    [130, 20, 30],
  ],
  ['a total with thoughts that are not stated', genai('gemini', { ...READ, total_tokens: 200 }), [100, 100, 30]],
  ['more reasoning than output', genai('grok', { ...IO, reasoning_tokens: 50 }), [100, 70]],
  [
    'numbers that only sound like counts',
    genai('gemini', { ...IO, reasoning_tokens_limit: 50, uncached_tokens: 9 }),
    [100, 20],
  ],
  ['a total alone', genai('gpt', { total_tokens: 50 }), [undefined, undefined]],
  ['a total that is too small', genai('gpt', { ...IO, total_tokens: 0 }), [100, 20]],
  ['botocore', genai('nova', READ, 'opentelemetry.instrumentation.botocore.bedrock-runtime'), [130, 20, 30]],
  [
    "OpenLLMetry's Bedrock",
    genai('nova', { ...READ, total_tokens: 120 }, 'opentelemetry.instrumentation.bedrock'),
    [130, 20, 30],
  ],
  [
    "OpenLLMetry's older total",
    { attributes: { 'llm.request.type': 'chat', 'llm.usage.total_tokens': 125, ...under('gen_ai.usage.', IO) } },
    [100, 25],
  ],
  [
    'Claude Code',
    { name: 'claude_code.llm_request', attributes: { ...IO, cache_read_tokens: 30, cache_creation_tokens: 7 } },
    [137, 20, 30, 7],
  ],
  [
    "OpenInference with OpenAI's reasoning",
    openInference({ prompt: 100, completion: 20, total: 120, 'completion_details.reasoning': 5 }),
    [100, 20],
  ],
  [
    "OpenInference with Gemini's thoughts and tools",
    openInference({ prompt: 100, completion: 20, total: 134, 'completion_details.reasoning': 5 }),
    [109, 25],
  ],
  [
    'AI SDK 5 with Anthropic',
    aiSdk({ inputTokens: 100, outputTokens: 25, totalTokens: 125 }, { anthropic: { usage: ANTHROPIC } }),
    [137, 25, 30, 7, 4],
  ],
  [
    'AI SDK 6 with Anthropic',
    aiSdk({ inputTokens: 137, outputTokens: 20, cachedInputTokens: 30 }, { anthropic: { usage: ANTHROPIC } }),
    [137, 20, 30, 7, 4],
  ],
  [
    'AI SDK 5 with Gemini',
    aiSdk({ promptTokens: 100, completionTokens: 20 }, { google: { usageMetadata: GEMINI } }),
    [100, 25],
  ],
  [
    'AI SDK 6 with Gemini',
    aiSdk({ inputTokens: 100, outputTokens: 25 }, { google: { usageMetadata: GEMINI } }),
    [100, 25],
  ],
  ['AI SDK 5 with xAI', aiSdk({ inputTokens: 100, outputTokens: 20, reasoningTokens: 5, totalTokens: 125 }), [100, 25]],
  ['an older ADK', adk(IO, GEMINI), [100, 25]],
  ['an older ADK without content', adk({ ...IO, 'experimental.reasoning_tokens': 5 }), [100, 25]],
  ['ADK', adk({ ...IO, output_tokens: 25, 'reasoning.output_tokens': 5 }, GEMINI), [100, 25]],
  ['ADK through LiteLLM', adk(IO, { ...GEMINI, totalTokenCount: 120 }), [100, 20]],
  [
    'Monocle with Anthropic',
    {
      scope: 'monocle_apptrace',
      attributes: { 'span.type': 'inference', 'entity.1.type': 'inference.anthropic' },
      events: [{ name: 'metadata', attributes: pairs({ ...IO, total_tokens: 120, cache_read_input_tokens: 30 }) }],
    },
    [130, 20, 30],
  ],
  ["a user's mapping", { attributes: { acme: 'llm', raw: json(IO), all: 134, hm: 5 } }, [109, 25]],
])('tokens on a span: %s', (_, given, expected) => expect(counted(decoded(given))).toEqual(expected));

const CHAT = { prompt_tokens: 100, completion_tokens: 20, completion_tokens_details: { reasoning_tokens: 5 } };

test.each([
  ['Anthropic', ANTHROPIC, [137, 20, 30, 7, 4]],
  ['Bedrock', { inputTokens: 100, outputTokens: 20, cacheWriteInputTokens: 7, totalTokens: 127 }, [107, 20, 0, 7]],
  ['Bedrock without a total', { inputTokens: 100, outputTokens: 20, cacheReadInputTokens: 30 }, [130, 20, 30]],
  [
    'Gemini',
    { ...GEMINI, cachedContentTokenCount: 30, toolUsePromptTokenCount: 9, totalTokenCount: 134 },
    [109, 25, 30],
  ],
  ['Gemini without a total', GEMINI, [100, 25]],
  ['Gemini with only thoughts', { promptTokenCount: 100, thoughtsTokenCount: 5, totalTokenCount: 105 }, [100, 5]],
  [
    'OpenAI',
    { ...CHAT, total_tokens: 120, prompt_tokens_details: { cached_tokens: 30, audio_tokens: 9 } },
    [100, 20, 30],
  ],
  ["OpenAI's Responses", { ...IO, input_tokens_details: { cached_tokens: 30 } }, [100, 20, 30]],
  ['xAI', { ...CHAT, total_tokens: 125 }, [100, 25]],
  ['DeepSeek', { ...CHAT, prompt_cache_hit_tokens: 30, prompt_cache_miss_tokens: 70 }, [100, 20, 30]],
  ['LiteLLM', { ...CHAT, cache_read_input_tokens: 30, prompt_tokens_details: { cached_tokens: 30 } }, [100, 20, 30]],
  [
    'LangChain',
    { ...IO, total_tokens: 120, input_token_details: { cache_read: 30, ...ANTHROPIC.cache_creation } },
    [100, 20, 30, 7, 4],
  ],
  [
    'MLflow',
    { ...IO, total_tokens: 120, cache_creation_input_tokens: 7, cache_creation_input_tokens_above_1hr: 4 },
    [100, 20, 0, 7, 4],
  ],
  ['buckets', { input: 100, input_cached_tokens: 30, output: 20, output_reasoning_tokens: 5 }, [130, 25, 30]],
  [
    'buckets with a total',
    { input: 100, input_cache_read: 30, input_audio: 9, output: 20, output_reasoning: 5, output_audio: 1, total: 165 },
    [139, 26, 30],
  ],
  ['buckets that overlap', { input: 100, input_cache_read: 30, input_audio: 9, output: 20, total: 120 }, [100, 20, 30]],
  [
    'buckets of writes',
    { input: 0, input_cache_creation_5m: 3, input_cache_creation_1h: 4, output: 20 },
    [7, 20, 0, 7, 4],
  ],
  ['buckets with a service tier', { input: 100, input_priority: 100, output: 20 }, [100, 20]],
])('a usage object counts the same wherever it is: %s', (_, usage, expected) => {
  const { attributes } = observationAsSpan({ id: 'a', startTime: 1, type: 'GENERATION', usageDetails: usage }, {});
  const spans = [
    spansFromMessages([{ role: 'assistant', content: 'x', usage }])[0],
    decoded({ attributes }),
    decoded({ attributes: { 'langsmith.span.kind': 'llm', 'langsmith.metadata.usage_metadata': json(usage) } }),
    decoded({ attributes: { 'mlflow.spanType': '"LLM"', 'mlflow.chat.tokenUsage': json(usage) } }),
  ];
  expect(spans.map(counted)).toEqual(spans.map(() => expected));
});
