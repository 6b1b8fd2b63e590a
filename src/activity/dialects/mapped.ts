import type { Mapping } from '../../config/mapping.js';
import type { Span, Value } from '../../otlp/span.js';
import { inputMessages, outputMessages } from '../messages.js';
import type { Dialect, Role } from '../reading.js';
import { asCount, asName, fields, parsed, unlessHidden } from '../values.js';
import { genai } from './genai.js';

const ROLES = ['model', 'tool', 'retrieval', 'handoff', 'agent'] as const satisfies Role[];

/** The value at `key`, or at `key#field` within the JSON that it holds. `$name` is the span's name. */
function lookUp(span: Span, source: string | undefined): Value | undefined {
  if (source === undefined) return undefined;
  if (source === '$name') return span.name;
  const [key = '', field] = source.split('#');
  const value = unlessHidden(span.attributes.get(key));
  if (field) return fields(parsed(value))[field];
  // Some libraries encode every value as JSON, strings included.
  return typeof value === 'string' && /^"[^"\\]*"$/.test(value) ? value.slice(1, -1) : value;
}

/** A dialect from the config's description of it. Whatever that leaves out is read as in the GenAI conventions. */
export function mappedDialect(mapping: Mapping): Dialect {
  const patterns = ROLES.flatMap((role) =>
    mapping[role] ? [{ role, pattern: new RegExp(`^(?:${mapping[role]})$`, 'i') }] : [],
  );
  const failed = (span: Span): true | undefined =>
    Object.entries(mapping.failed_when).some(([source, value]) => String(lookUp(span, source)) === String(value)) ||
    undefined;
  return {
    name: mapping.name,
    conversationKeys: mapping.conversation ? [mapping.conversation] : [],
    agentKeys: mapping.agent_name ? [mapping.agent_name] : [],

    mayKnow: (keys) => mapping.kind === '$name' || keys.includes(mapping.kind.split('#')[0]!),

    roleOf(span) {
      const kind = asName(lookUp(span, mapping.kind));
      if (!kind) return undefined;
      // Every span has a name, so only a match shows that it is of this dialect.
      return (
        patterns.find(({ pattern }) => pattern.test(kind))?.role ?? (mapping.kind === '$name' ? undefined : 'wrapper')
      );
    },

    model(span) {
      const standard = genai.model(span);
      const output = outputMessages(lookUp(span, mapping.output));
      return {
        ...standard,
        ...(output && { input: inputMessages(lookUp(span, mapping.input)), output }),
        finish: asName(lookUp(span, mapping.finish_reason)) ?? standard.finish,
        inputTokens: asCount(lookUp(span, mapping.input_tokens)) ?? standard.inputTokens,
        outputTokens: asCount(lookUp(span, mapping.output_tokens)) ?? standard.outputTokens,
        failed: failed(span),
      };
    },

    tool(span, role) {
      const standard = genai.tool(span, role);
      return {
        name: asName(lookUp(span, mapping.tool_name)) ?? standard.name,
        id: asName(lookUp(span, mapping.call_id)) ?? standard.id,
        args: lookUp(span, mapping.input) ?? standard.args,
        result: lookUp(span, mapping.output) ?? standard.result,
        failed: failed(span),
      };
    },
  };
}
