import { first } from '../content/values.js';
import type { Dialect } from '../reading.js';
import { genai } from './genai.js';

const OLD_NAMES = new Map(Object.entries({ 'running tool': 'tool', 'agent run': 'agent' } as const));

/** Pydantic AI: the GenAI conventions, with span names and keys of its own in format 2. */
export const pydanticAi: Dialect = {
  name: 'Pydantic AI',

  mayKnow: (keys, scope) =>
    scope === 'pydantic-ai' || keys.some((key) => /^(?:logfire\.|pydantic_ai\.|gen_ai\.tool\.name$)/.test(key)),

  roleOf(span) {
    // Logfire sends a copy of each span as it starts.
    if (span.attributes.get('logfire.span_type') === 'pending_span') return 'copy';
    const ours = span.scope === 'pydantic-ai' || span.attributes.keys.includes('gen_ai.tool.name');
    const old = ours ? OLD_NAMES.get(span.name) : undefined;
    const standard = span.scope === 'pydantic-ai' || span.attributes.get('pydantic_ai.tool.deferral.name');
    return old ?? (standard ? genai.roleOf(span) : undefined);
  },

  model: genai.model,

  tool(span, role) {
    const standard = genai.tool(span, role);
    return {
      ...standard,
      args: standard.args ?? first(span.attributes, 'tool_arguments'),
      result: standard.result ?? first(span.attributes, 'tool_response'),
      paused: span.attributes.keys.includes('pydantic_ai.tool.deferral.name'),
    };
  },
};
