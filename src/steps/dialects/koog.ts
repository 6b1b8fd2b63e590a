import type { Value } from '../../otlp/span.js';
import { inputMessages, outputMessages } from '../content/messages.js';
import { fields } from '../content/values.js';
import type { Dialect } from '../reading.js';
import { messagesOf } from './genai.js';
import { mappedDialect } from './mapped.js';

const mapped = mappedDialect({
  name: 'Koog',
  // Its scope is the name of the service, which users change.
  detect: ['ai.koog', 'koog.event.id', 'gen_ai.tool.name', 'gen_ai.prompt.0.role'],
  kind: '$name',
  model: 'llm\\..+|chat .+',
  tool: 'tool\\..+|execute_tool .+',
  arguments: ['gen_ai.tool.call.arguments', 'input.value'],
  result: ['gen_ai.tool.call.result', 'output.value'],
});

const LIST_OF_CALLS = /^\[\s*\{\s*(?:"(?:id|type)":\s*(?:"[^"]*"|null),\s*){0,2}"function":\s*\{/;

/** Its adapters for Langfuse and Weave write a request for tools as a message's text. */
function withCalls(message: Value): Value {
  const { content } = fields(message);
  return typeof content === 'string' && LIST_OF_CALLS.test(content)
    ? { role: 'assistant', tool_calls: content }
    : message;
}

/** JetBrains' Koog. Its early tool spans have no operation. */
export const koog: Dialect = {
  ...mapped,

  roleOf(span) {
    const { attributes, name, scope } = span;
    const operation = attributes.get('gen_ai.operation.name');
    const ours = scope === 'ai.koog' || attributes.keys.includes('koog.event.id');
    const early = operation
      ? operation === 'chat' && name.startsWith('llm.')
      : name === `tool.${attributes.get('gen_ai.tool.name')}`;
    return ours || early ? mapped.roleOf(span) : undefined;
  },

  model(span) {
    const [input, output] = (['input', 'output'] as const).map((side) => {
      const messages = messagesOf(span, side);
      return Array.isArray(messages) ? messages.map(withCalls) : messages;
    });
    return { ...mapped.model(span), input: inputMessages(input), output: outputMessages(output) };
  },
};
