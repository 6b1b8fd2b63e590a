import { outputMessages } from '../content/messages.js';
import { fields, first, list, parsed } from '../content/values.js';
import type { Dialect, Message } from '../reading.js';
import { mappedDialect } from './mapped.js';

const mapped = mappedDialect({
  name: 'any-agent',
  detect: ['any_agent', 'gen_ai.output', 'gen_ai.tool.args'],
  kind: 'gen_ai.operation.name',
  model: 'call_llm',
  tool: 'execute_tool',
  arguments: 'gen_ai.tool.args',
  result: 'gen_ai.output',
});

function replyOf(output: string): Message[] | undefined {
  if (!/^\[\s*\{\s*"tool\./.test(output)) return outputMessages({ role: 'assistant', content: output });
  const calls = list(parsed(output))
    .map(fields)
    .map((call) => ({ name: call['tool.name'] ?? null, args: call['tool.args'] ?? null }));
  return outputMessages({ role: 'assistant', tool_calls: calls });
}

/** Mozilla's any-agent. A model's output is its text, or a list of its calls. */
export const anyAgent: Dialect = {
  ...mapped,

  model(span) {
    const reading = mapped.model(span);
    const output = first(span.attributes, 'gen_ai.output');
    return typeof output === 'string' ? { ...reading, output: replyOf(output) } : reading;
  },
};
