import type { Attributes } from '../../otlp/span.js';
import { finishIn, inputMessages, outputMessages } from '../content/messages.js';
import { asCount, first, nameOf, unflatten } from '../content/values.js';
import type { Dialect, Message, Role } from '../reading.js';
import { tokensUnder } from '../usage/stated-tokens.js';

const ROLES = new Map<string, Role>(
  Object.entries({ LLM: 'model', TOOL: 'tool', RETRIEVER: 'retrieval', AGENT: 'agent' }),
);
const HANDOFF = 'handoff to ';

/** Near the usual limit of 128 attributes, some may have been dropped. */
const CROWDED = 100;
const OUTPUT = 'llm.output_messages';
const statedTokens = tokensUnder(/^llm\.token_count\./);

/** An empty reply has only a role. So has one that the instrumentation could not flatten, which the raw output or the tokens give away. */
function outputOf(attributes: Attributes, tokens: number | undefined): Message[] | undefined {
  const flattened = unflatten(attributes, OUTPUT);
  const output = outputMessages(flattened ?? attributes.get('output.value'));
  if (output?.length || !flattened) return output;
  const { keys } = attributes;
  if (keys.length >= CROWDED) return undefined;
  if (output || keys.some((key) => key.startsWith(OUTPUT) && !key.endsWith('.role'))) return output;
  const raw = attributes.get('output.value');
  if (raw) return outputMessages(raw) ?? (tokens === 0 && first(attributes, 'output.value') ? [] : undefined);
  // The end of the text can count as a token or two.
  return (tokens ?? 0) <= 3 ? [] : undefined;
}

/** Arize's OpenInference conventions. */
export const openinference: Dialect = {
  name: 'OpenInference',
  agentKeys: ['agent.name'],

  mayKnow: (keys) => keys.includes('openinference.span.kind') || keys.length >= CROWDED,

  roleOf({ attributes, name }) {
    const kind = nameOf(attributes, 'openinference.span.kind')?.toUpperCase();
    // Flattened messages can fill the span's 128 attributes before its kind is set.
    if (!kind)
      return attributes.keys.length >= CROWDED && attributes.keys.some((key) => key.startsWith('llm.input_messages.'))
        ? 'model'
        : undefined;
    return kind === 'TOOL' && name.startsWith(HANDOFF) ? 'handoff' : (ROLES.get(kind) ?? 'wrapper');
  },

  model({ attributes }) {
    const tokens = statedTokens(attributes);
    const output = outputOf(attributes, tokens.outputTokens);
    return {
      model: nameOf(attributes, 'llm.model_name'),
      provider: nameOf(attributes, 'llm.provider', 'llm.system'),
      // Where the reply was dropped, so was the end of the input, and what is left is old.
      input: output && inputMessages(unflatten(attributes, 'llm.input_messages')),
      output,
      finish: nameOf(attributes, 'llm.finish_reason') ?? finishIn(attributes.get('output.value')),
      cost: asCount(attributes.get('llm.cost.total')),
      ...tokens,
    };
  },

  tool({ attributes, name }, role) {
    if (role === 'handoff') return { name: name.slice(HANDOFF.length) };
    const documents = role === 'retrieval' ? unflatten(attributes, 'retrieval.documents') : undefined;
    return {
      name: nameOf(attributes, 'tool.name') ?? name,
      id: nameOf(attributes, 'tool.id', 'tool_call.id'),
      args: first(attributes, 'input.value'),
      result: documents ?? first(attributes, 'output.value'),
    };
  },
};
