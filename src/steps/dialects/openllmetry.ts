import { first, nameOf } from '../content/values.js';
import type { Dialect, Role } from '../reading.js';
import { genai } from './genai.js';

const ROLES = new Map<string, Role>(
  Object.entries({ tool: 'tool', handoff: 'handoff', agent: 'agent', workflow: 'agent' }),
);
const ASSOCIATION = 'traceloop.association.properties.';

/** Traceloop's OpenLLMetry. Its newer model spans follow the GenAI conventions. */
export const openllmetry: Dialect = {
  name: 'OpenLLMetry',
  conversationKeys: ['session_id', 'thread_id', 'conversation_id'].map((key) => ASSOCIATION + key),

  mayKnow: (keys) => keys.includes('llm.request.type') || keys.includes('traceloop.span.kind'),

  roleOf(span) {
    const request = span.attributes.get('llm.request.type');
    if (request) return request === 'chat' || request === 'completion' ? 'model' : 'wrapper';
    const kind = nameOf(span.attributes, 'traceloop.span.kind');
    return kind ? (ROLES.get(kind) ?? genai.roleOf(span) ?? 'wrapper') : undefined;
  },

  model: genai.model,

  tool(span, role) {
    const { attributes } = span;
    const standard = genai.tool(span, role);
    if (role === 'handoff') return standard;
    return {
      name: nameOf(attributes, 'gen_ai.tool.name', 'traceloop.entity.name') ?? standard.name.replace(/\.tool$/, ''),
      id: standard.id ?? nameOf(attributes, `${ASSOCIATION}lc_tool_call_id`),
      args: standard.args ?? first(attributes, 'traceloop.entity.input'),
      result: standard.result ?? first(attributes, 'traceloop.entity.output'),
    };
  },
};
