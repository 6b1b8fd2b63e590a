import type { Attributes } from '../../otlp/span.js';
import type { Dialect, Role } from '../reading.js';
import { asCount, first, nameOf } from '../values.js';

const ROLES = new Map<string, Role>([
  ['claude_code.interaction', 'agent'],
  ['claude_code.llm_request', 'model'],
  ['claude_code.tool', 'tool'],
  ['claude_code.tool.execution', 'part'],
]);

const failed = (attributes: Attributes): true | undefined => String(attributes.get('success')) === 'false' || undefined;

/** Claude Code. A tool has three spans, and the outcome is on the one for its execution. */
export const claudeCode: Dialect = {
  name: 'Claude Code',

  mayKnow: () => true,

  roleOf: ({ name }) => (name.startsWith('claude_code.') ? (ROLES.get(name) ?? 'wrapper') : undefined),

  model: ({ attributes }) => ({
    model: nameOf(attributes, 'model', 'gen_ai.request.model'),
    finish: nameOf(attributes, 'stop_reason', 'gen_ai.response.finish_reasons'),
    inputTokens: asCount(attributes.get('input_tokens')),
    outputTokens: asCount(attributes.get('output_tokens')),
    failed: failed(attributes),
  }),

  tool({ attributes, events }) {
    const output = events.find(({ name }) => name === 'tool.output')?.attributes;
    return {
      name: nameOf(attributes, 'tool_name') ?? 'unknown',
      id: nameOf(attributes, 'tool_use_id', 'gen_ai.tool.call.id'),
      args: first(attributes, 'full_command', 'file_path'),
      result: output && Object.fromEntries(output.keys.map((key, i) => [key, output.at(i) ?? null])),
      failed: failed(attributes),
    };
  },
};
