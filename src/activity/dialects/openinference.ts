import type { Span } from '../../otlp/span.js';
import { inputMessages, outputMessages } from '../messages.js';
import type { Dialect, ModelReading, ToolReading } from '../reading.js';
import { asCount, first, nameOf, unflatten } from '../values.js';

function modelCall({ attributes }: Span): ModelReading {
  return {
    kind: 'model',
    model: nameOf(attributes, 'llm.model_name'),
    input: inputMessages(unflatten(attributes, 'llm.input_messages')),
    output: outputMessages(unflatten(attributes, 'llm.output_messages')),
    finish: nameOf(attributes, 'llm.finish_reason'),
    inputTokens: asCount(attributes.get('llm.token_count.prompt')),
    outputTokens: asCount(attributes.get('llm.token_count.completion')),
  };
}

function toolCall({ attributes, name: spanName }: Span): ToolReading {
  const name = nameOf(attributes, 'tool.name');
  const target = /^handoff to (.+)/.exec(spanName)?.[1];
  if (target && (!name || name.startsWith('handoff'))) return { kind: 'handoff', name: target };
  return {
    kind: 'tool',
    name: name ?? spanName,
    id: nameOf(attributes, 'tool.id', 'tool_call.id'),
    args: first(attributes, 'input.value'),
    result: first(attributes, 'output.value'),
  };
}

/** Arize's OpenInference conventions. */
export const openinference: Dialect = {
  name: 'openinference',
  read(span) {
    const { attributes } = span;
    const kind = nameOf(attributes, 'openinference.span.kind')?.toUpperCase();
    if (!kind) return undefined;
    if (kind === 'LLM') return modelCall(span);
    if (kind === 'TOOL') return toolCall(span);
    if (kind === 'RETRIEVER') {
      const result = unflatten(attributes, 'retrieval.documents') ?? first(attributes, 'output.value');
      return { kind: 'retrieval', name: '', args: first(attributes, 'input.value'), result };
    }
    return { kind: kind === 'AGENT' ? 'agent' : 'wrapper' };
  },
};
