import type { Attributes } from '../../otlp/span.js';
import { outputMessages } from '../content/messages.js';
import { first, nameOf } from '../content/values.js';
import type { Dialect, Message, Role } from '../reading.js';
import { tokensUnder } from '../usage/stated-tokens.js';

const PREFIX = 'claude_code.';
const ROLES = new Map<string, Role>([
  ['claude_code.interaction', 'agent'],
  ['claude_code.llm_request', 'model'],
  ['claude_code.tool', 'tool'],
  ['claude_code.tool.execution', 'part'],
]);

const statedTokens = tokensUnder(/^(?=\w+_tokens$)/);

const failed = (attributes: Attributes): true | undefined => String(attributes.get('success')) === 'false' || undefined;

const replyOf = (content: string | undefined): Message[] | undefined =>
  content === undefined ? undefined : outputMessages({ role: 'assistant', content });

/** Claude Code. A tool has three spans, and the outcome is on the one for its execution. */
export const claudeCode: Dialect = {
  name: 'Claude Code',

  namePrefix: PREFIX,
  mayKnow: () => true,

  roleOf: ({ name }) => (name.startsWith(PREFIX) ? (ROLES.get(name) ?? 'wrapper') : undefined),

  model: ({ attributes }) => ({
    model: nameOf(attributes, 'model', 'gen_ai.request.model'),
    provider: nameOf(attributes, 'gen_ai.system'),
    output: replyOf(nameOf(attributes, 'response.model_output')),
    finish: nameOf(attributes, 'stop_reason', 'gen_ai.response.finish_reasons'),
    failed: failed(attributes),
    cacheApart: true,
    ...statedTokens(attributes),
  }),

  tool({ attributes, events }) {
    const output = events.find(({ name }) => name === 'tool.output')?.attributes;
    return {
      name: nameOf(attributes, 'tool_name') ?? 'unknown',
      id: nameOf(attributes, 'tool_use_id', 'gen_ai.tool.call.id'),
      args: first(attributes, 'full_command', 'tool_input', 'file_path'),
      result: output && Object.fromEntries(output.keys.map((key, i) => [key, output.at(i) ?? null])),
      failed: failed(attributes),
    };
  },
};
