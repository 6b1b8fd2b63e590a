import type { Attributes } from '../../otlp/span.js';
import { inputMessages, latestMessages, outputMessages } from '../content/messages.js';
import { fields, first, nameOf, parsed } from '../content/values.js';
import type { Dialect, StatedTokens } from '../reading.js';
import { tokensIn, tokensUnder } from '../usage/stated-tokens.js';
import { genai } from './genai.js';

const statedTokens = tokensUnder(/^(?:gen_)?ai\.usage\./);

/** Before version 6, the counts mean what the provider's do, and some are only in the provider's own usage. */
function usageOf(attributes: Attributes): StatedTokens {
  const own = statedTokens(attributes);
  const metadata = attributes.get('ai.response.providerMetadata');
  if (typeof metadata !== 'string' || !metadata.includes('"usage')) return own;
  const usages = Object.values(fields(parsed(metadata))).map(
    (each) => fields(each).usage ?? fields(each).usageMetadata,
  );
  const raw = tokensIn(usages.find(Boolean));
  return {
    ...raw,
    ...own,
    cacheApart: raw.cacheApart && raw.inputTokens === own.inputTokens,
    reasoningApart: raw.reasoningApart && raw.outputTokens === own.outputTokens,
  };
}

/** The `ai.*` spans of the Vercel AI SDK up to version 6. Version 7 follows the GenAI conventions. */
export const vercel: Dialect = {
  name: 'AI SDK',
  conversationKeys: ['sessionId', 'threadId', 'conversationId'].map((key) => `ai.telemetry.metadata.${key}`),
  agentKeys: ['ai.telemetry.functionId'],

  mayKnow: (keys) => keys.includes('ai.operationId'),

  roleOf({ attributes }) {
    const operation = nameOf(attributes, 'ai.operationId');
    if (!operation) return undefined;
    if (/\.do(?:Generate|Stream)$/.test(operation)) return 'model';
    if (operation === 'ai.toolCall') return 'tool';
    // The outer span repeats the text, the calls and the tokens of those within it.
    return /^ai\.(?:generate|stream)(?:Text|Object)$/.test(operation) ? 'agent' : 'wrapper';
  },

  model(span) {
    const { attributes } = span;
    const standard = genai.model(span);
    const tokens = usageOf(attributes);
    // An empty reply that was not streamed has no text attribute, as when outputs are not recorded. The tokens tell.
    const silent = tokens.outputTokens === 0 && tokens.inputTokens && attributes.keys.includes('ai.prompt.messages');
    const content = first(attributes, 'ai.response.text', 'ai.response.object') ?? (silent ? '' : undefined);
    const calls = attributes.get('ai.response.toolCalls') ?? null;
    return {
      model: nameOf(attributes, 'ai.model.id') ?? standard.model,
      // The SDK adds the API to the provider's name, as in `openai.chat`.
      provider: (nameOf(attributes, 'ai.model.provider') ?? standard.provider)?.split('.', 1)[0],
      input: latestMessages(attributes, 'ai.prompt.messages') ?? inputMessages(attributes.get('ai.prompt.messages')),
      output: outputMessages({ role: 'assistant', tool_calls: calls, ...(content !== undefined && { content }) }),
      finish: nameOf(attributes, 'ai.response.finishReason') ?? standard.finish,
      cost: standard.cost,
      ...tokens,
    };
  },

  tool: ({ attributes, name }) => ({
    name: nameOf(attributes, 'ai.toolCall.name') ?? name,
    id: nameOf(attributes, 'ai.toolCall.id'),
    args: first(attributes, 'ai.toolCall.args', 'ai.toolCall.input'),
    result: first(attributes, 'ai.toolCall.result', 'ai.toolCall.output'),
  }),
};
