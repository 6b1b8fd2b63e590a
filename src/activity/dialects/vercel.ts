import { inputMessages, latestMessages, outputMessages } from '../messages.js';
import type { Dialect } from '../reading.js';
import { asCount, first, list, nameOf, parsed } from '../values.js';
import { genai } from './genai.js';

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
    const content = first(attributes, 'ai.response.text', 'ai.response.object') ?? null;
    const calls = list(parsed(attributes.get('ai.response.toolCalls')));
    return {
      model: nameOf(attributes, 'ai.model.id') ?? standard.model,
      input: latestMessages(attributes, 'ai.prompt.messages') ?? inputMessages(attributes.get('ai.prompt.messages')),
      output: outputMessages({ role: 'assistant', content, tool_calls: calls }),
      finish: nameOf(attributes, 'ai.response.finishReason') ?? standard.finish,
      inputTokens: standard.inputTokens ?? asCount(first(attributes, 'ai.usage.inputTokens', 'ai.usage.promptTokens')),
      outputTokens:
        standard.outputTokens ?? asCount(first(attributes, 'ai.usage.outputTokens', 'ai.usage.completionTokens')),
    };
  },

  tool: ({ attributes, name }) => ({
    name: nameOf(attributes, 'ai.toolCall.name') ?? name,
    id: nameOf(attributes, 'ai.toolCall.id'),
    args: first(attributes, 'ai.toolCall.args', 'ai.toolCall.input'),
    result: first(attributes, 'ai.toolCall.result', 'ai.toolCall.output'),
  }),
};
