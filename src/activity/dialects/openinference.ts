import { inputMessages, outputMessages } from '../messages.js';
import type { Dialect, Role } from '../reading.js';
import { asCount, first, nameOf, unflatten } from '../values.js';

const ROLES = new Map<string, Role>(
  Object.entries({ LLM: 'model', TOOL: 'tool', RETRIEVER: 'retrieval', AGENT: 'agent' }),
);
const HANDOFF = 'handoff to ';

/** Arize's OpenInference conventions. */
export const openinference: Dialect = {
  name: 'OpenInference',
  agentKeys: ['agent.name'],

  mayKnow: (keys) => keys.includes('openinference.span.kind') || keys.length >= 100,

  roleOf({ attributes, name }) {
    const kind = nameOf(attributes, 'openinference.span.kind')?.toUpperCase();
    // Flattened messages can fill the span's 128 attributes before its kind is set.
    if (!kind)
      return attributes.keys.length >= 100 && attributes.keys.some((key) => key.startsWith('llm.input_messages.'))
        ? 'model'
        : undefined;
    return kind === 'TOOL' && name.startsWith(HANDOFF) ? 'handoff' : (ROLES.get(kind) ?? 'wrapper');
  },

  model({ attributes }) {
    const output = outputMessages(unflatten(attributes, 'llm.output_messages') ?? attributes.get('output.value'));
    return {
      model: nameOf(attributes, 'llm.model_name'),
      // Where the reply was dropped, so was the end of the input, and what is left is old.
      input: output && inputMessages(unflatten(attributes, 'llm.input_messages')),
      output,
      finish: nameOf(attributes, 'llm.finish_reason'),
      inputTokens: asCount(attributes.get('llm.token_count.prompt')),
      outputTokens: asCount(attributes.get('llm.token_count.completion')),
    };
  },

  tool({ attributes, name }, role) {
    if (role === 'handoff') return { name: name.slice(HANDOFF.length) };
    return {
      name: nameOf(attributes, 'tool.name') ?? name,
      id: nameOf(attributes, 'tool.id', 'tool_call.id'),
      args: first(attributes, 'input.value'),
      result:
        (role === 'retrieval' ? unflatten(attributes, 'retrieval.documents') : undefined) ??
        first(attributes, 'output.value'),
    };
  },
};
