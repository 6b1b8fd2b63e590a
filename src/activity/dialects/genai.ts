import type { Span } from '../../otlp/span.js';
import { inputMessages, outputMessages } from '../messages.js';
import type { Dialect, ModelReading, ToolReading } from '../reading.js';
import { asCount, first, nameOf } from '../values.js';

const MODEL_CALLS = new Set(['chat', 'generate_content', 'text_completion']);
const AGENTS = new Set(['invoke_agent', 'invoke_workflow']);

export function modelCall({ attributes }: Span): ModelReading {
  return {
    kind: 'model',
    model: nameOf(attributes, 'gen_ai.request.model', 'gen_ai.response.model'),
    input: inputMessages(attributes.get('gen_ai.input.messages')),
    output: outputMessages(attributes.get('gen_ai.output.messages')),
    finish: nameOf(attributes, 'gen_ai.response.finish_reasons'),
    inputTokens: asCount(first(attributes, 'gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens')),
    outputTokens: asCount(first(attributes, 'gen_ai.usage.output_tokens', 'gen_ai.usage.completion_tokens')),
  };
}

export function toolCall({ attributes, name }: Span): ToolReading {
  return {
    kind: 'tool',
    name: nameOf(attributes, 'gen_ai.tool.name') ?? name.replace(/^execute_tool /, ''),
    id: nameOf(attributes, 'gen_ai.tool.call.id'),
    args: first(attributes, 'gen_ai.tool.call.arguments'),
    result: first(attributes, 'gen_ai.tool.call.result'),
  };
}

/** The OpenTelemetry GenAI semantic conventions. */
export const genai: Dialect = {
  name: 'genai',
  read(span) {
    const operation = nameOf(span.attributes, 'gen_ai.operation.name');
    if (!operation) return undefined;
    if (MODEL_CALLS.has(operation)) return modelCall(span);
    if (operation === 'execute_tool') return toolCall(span);
    if (operation === 'retrieval') {
      const args = first(span.attributes, 'gen_ai.retrieval.query.text');
      return { kind: 'retrieval', name: '', args, result: first(span.attributes, 'gen_ai.retrieval.documents') };
    }
    if (operation === 'agent_handoff' || operation === 'handoff') {
      return { kind: 'handoff', name: nameOf(span.attributes, 'gen_ai.handoff.to_agent') ?? '' };
    }
    return { kind: AGENTS.has(operation) ? 'agent' : 'wrapper' };
  },
};
