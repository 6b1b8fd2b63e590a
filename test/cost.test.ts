import { calcPrice } from '@pydantic/genai-prices';
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.js';
import { startEngine } from './support/engine.js';
import { agent, chat } from './support/spans.js';

const call = (model, { input = 1000, output = 100, read, write, hour, cost, provider, name, ...rest } = {}) =>
  chat({
    at: 1,
    ...rest,
    attributes: {
      'gen_ai.request.model': model,
      'gen_ai.provider.name': provider,
      'gen_ai.agent.name': name,
      'gen_ai.usage.input_tokens': input ?? undefined,
      'gen_ai.usage.output_tokens': output ?? undefined,
      'gen_ai.usage.cache_read.input_tokens': read,
      'gen_ai.usage.cache_creation.input_tokens': write,
      'anthropic.usage.cache_creation.ephemeral_1h_input_tokens': hour,
      'gen_ai.usage.cost': cost,
    },
  });

function costOf(spans, prices = {}) {
  const { engine, send } = startEngine({ settings: { prices } });
  const cost = send([...spans, agent()]).at(-1)['run.cost'];
  expect([...engine.runs.all.values()][0].summary.cost).toBe(cost);
  return cost;
}

const PRICES = {
  'gpt-*': { input: 100, output: 100 },
  'gpt-4*': { input: 1, output: 10, cache_read: 0.1, cache_write: 2 },
  local: { input: 2, output: 0 },
};

test.each([
  ['the span comes first', [call('gpt-4o', { cost: 0.5 })], 0.5],
  ['then the longest name in the config', [call('gpt-4o')], 0.002],
  ['cached tokens within the input', [call('gpt-4o', { read: 600, write: 100 })], 0.00156],
  ['cached tokens beside the input', [call('gpt-4o', { read: 5000 })], 0.0025],
  ['cached tokens with no price of their own', [call('local', { read: 600 })], 0.002],
  ['a span sent twice', [call('local'), call('local')], 0.002],
  [
    'a failed call without tokens',
    [call('local'), call('x', { at: 5, input: null, output: null, status: { code: 2 } })],
    0.002,
  ],
  ['a cost that cannot be true', [call('local', { cost: 1e15 })], 0.002],
  ['an unknown model', [call('local'), call('constructor', { at: 5 })], undefined],
  ["another agent's unknown model", [call('local', { name: 'a' }), call('mine', { at: 5, name: 'b' })], undefined],
  ['a call without tokens', [call('local'), call('local', { at: 5, input: null, output: null })], undefined],
  ['a model that is served locally', [call('claude-haiku-4-5', { provider: 'ollama' })], undefined],
])('run.cost: %s', (_, spans, expected) => expect(costOf(spans, PRICES)).toBe(expected));

const HOUR = 3_600_000;

test.each([
  ['gpt-4o', 'openai', { input: 1000, read: 400 }],
  ['claude-sonnet-4-5', 'anthropic', { input: 200_000, read: 9000, write: 500 }],
  ['claude-sonnet-4-5', 'anthropic', { input: 200_001, read: 9000, write: 500 }],
  ['gemini-2.5-pro', undefined, { input: 300_000 }],
  ['us.anthropic.claude-sonnet-4-20250514-v1:0', 'aws.bedrock', { input: 1000 }],
  ['sonar', 'perplexity', { input: 1000 }],
  ['deepseek-chat', undefined, { input: 1000, at: 5 * HOUR }],
  ['deepseek-chat', undefined, { input: 1000, at: 20 * HOUR }],
])('the price list gives what its own library does for %s at %s, %j', (model, provider, usage) => {
  const span = call(model, { provider, ...usage });
  const { total_price } = calcPrice(
    { input_tokens: usage.input, output_tokens: 100, cache_read_tokens: usage.read, cache_write_tokens: usage.write },
    model,
    { providerId: provider, timestamp: new Date(Number(span.startTimeUnixNano) / 1e6) },
  );
  expect(costOf([span])).toBeCloseTo(total_price, 8);
});

test.each([
  [undefined, 'openai/gpt-4o', 0.0035],
  ['strands-agents', 'claude-sonnet-4-5', 0.0045],
  ['strands-agents', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0', 0.00495],
  ['strands-agents', 'us.amazon.nova-pro-v1:0', 0.00112],
  [undefined, 'bedrock/converse/global.anthropic.claude-sonnet-4-5-20250929-v1:0', 0.0045],
  [
    'aws.bedrock',
    'arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    0.00495,
  ],
  ['azure.ai.inference', 'gpt-4o', 0.0035],
  ['azure.ai.inference', 'phi-4', 0.000084],
  ['azure.ai.openai', 'gpt-4o', 0.0035],
  ['x_ai', 'grok-4', 0.0045],
  ['gateway', 'anthropic/claude-sonnet-4.5', 0.0045],
  ['gateway', 'xai/grok-4', 0.0045],
  ['gcp.gen_ai', 'models/gemini-2.5-flash', 0.00055],
  ['gcp.vertex_ai', 'projects/p/locations/l/publishers/google/models/gemini-2.5-flash', 0.00055],
  ['gcp.vertex_ai', 'claude-sonnet-4-5@20250929', 0.0045],
  ['mistral_ai', 'mistral-nemo', 0.000165],
  ['openai', 'claude-sonnet-4-5', 0.0045],
  ['litellm', 'groq/llama-3.3-70b-versatile', 0.000669],
  ['ollama', 'mistral-nemo', undefined],
  ['hosted_vllm', 'deepseek-r1', undefined],
  ['litellm', 'ollama_chat/deepseek-r1', undefined],
  ['litellm', 'deepseek-r1:8b', undefined],
  ['openai', 'deepseek-r1:latest', undefined],
  ['strands-agents', 'openai/gpt-oss-20b', undefined],
  ['strands-agents', 'my-deployment', undefined],
])('the price at %s of %s is %s', (provider, model, expected) => {
  expect(costOf([call(model, { provider })])).toBe(expected);
});

test.each([
  [{}, 0.00555],
  [{ 'claude-*': { input: 1, output: 0, cache_write: 1.25 } }, 0.00135],
  [{ 'claude-*': { input: 1, output: 0, cache_write: 1.25, cache_write_1h: 3 } }, 0.00165],
])('a write to the one-hour cache has a price of its own, with the prices %j', (prices, expected) => {
  expect(costOf([call('claude-sonnet-4-5', { write: 500, hour: 300 })], prices)).toBe(expected);
});

test('a price without its output is refused by name', () => {
  expect(() => parseConfig({ prices: { mine: { input: 1 } } })).toThrow(/prices\.mine\.output/);
});
