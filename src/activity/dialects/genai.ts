import { plainWord } from '../../config/word.js';
import type { Attributes, Span, Value } from '../../otlp/span.js';
import { inputMessages, latestMessages, outputMessages } from '../messages.js';
import type { Dialect, Role } from '../reading.js';
import { asCount, first, isFields, nameOf, parsed, unflatten } from '../values.js';

const ROLES = new Map<string, Role>([
  ['chat', 'model'],
  ['chat.completions', 'model'],
  ['generate_content', 'model'],
  ['text_completion', 'model'],
  ['execute_tool', 'tool'],
  ['retrieval', 'retrieval'],
  ['handoff', 'handoff'],
  ['agent_handoff', 'handoff'],
  ['invoke_agent', 'agent'],
  ['invoke_workflow', 'agent'],
]);

/** Up to version 1.36 each message was an event, with its body in attributes or as JSON in one. */
function eventMessage(role: string, attributes: Attributes): Value {
  const flat = Object.fromEntries(attributes.keys.map((key, i) => [key, attributes.at(i) ?? null]));
  const whole = parsed(first(attributes, 'gen_ai.event.content', 'event.body', 'body'));
  const body = isFields(whole) ? whole : flat;
  const message = parsed(body.message);
  if (isFields(message)) return { role, ...message };
  const content = message ?? body.content ?? null;
  const parts = parsed(content);
  return { ...body, role, tool_call_id: body.id ?? null, content: Array.isArray(parts) ? parts : content };
}

const KEYS = {
  input: { key: 'gen_ai.input.messages', legacy: 'gen_ai.prompt' },
  output: { key: 'gen_ai.output.messages', legacy: 'gen_ai.completion' },
};

/** Messages wherever a version of the conventions put them. */
export function messagesOf({ attributes, events }: Span, side: 'input' | 'output'): Value | undefined {
  const { key, legacy } = KEYS[side];
  const found = first(attributes, key, legacy) ?? unflatten(attributes, legacy);
  if (found !== undefined || events.length === 0) return found;
  const lists = events.flatMap((event) => first(event.attributes, key, legacy) ?? []);
  if (lists.length > 0) return lists.map((each) => parsed(each) ?? null);
  const pattern = side === 'input' ? /^gen_ai\.(\w+)\.message$/ : /^gen_ai\.choice$/;
  return events.flatMap(({ name, attributes }) => {
    const match = pattern.exec(name);
    return match ? [eventMessage(match[1] ?? 'assistant', attributes)] : [];
  });
}

/** The OpenTelemetry GenAI and MCP conventions. Other dialects build on its readings. */
export const genai: Dialect = {
  name: 'GenAI',
  conversationKeys: ['gen_ai.conversation.id', 'session.id'],
  agentKeys: ['gen_ai.agent.name'],

  mayKnow: (keys) => keys.includes('gen_ai.operation.name') || keys.includes('mcp.method.name'),

  roleOf(span) {
    const { attributes } = span;
    const method = attributes.get('mcp.method.name');
    // The server's span of an MCP call belongs to another service, which is not the agent.
    if (method === 'tools/call') return span.server ? 'copy' : span.name.startsWith('MCP send ') ? 'part' : 'tool';
    if (method) return 'wrapper';
    const operation = nameOf(attributes, 'gen_ai.operation.name');

    return operation ? (ROLES.get(operation) ?? ROLES.get(plainWord(operation)) ?? 'wrapper') : undefined;
  },

  model(span) {
    const { attributes, events } = span;
    const choice = events.find(({ name }) => name === 'gen_ai.choice')?.attributes;
    return {
      model: nameOf(attributes, 'gen_ai.request.model', 'gen_ai.response.model'),
      input: latestMessages(attributes, KEYS.input.key) ?? inputMessages(messagesOf(span, 'input')),
      output: outputMessages(messagesOf(span, 'output')),
      finish:
        nameOf(attributes, 'gen_ai.response.finish_reasons', 'gen_ai.completion.0.finish_reason') ??
        (choice && nameOf(choice, 'finish_reason')),
      inputTokens: asCount(first(attributes, 'gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens')),
      outputTokens: asCount(first(attributes, 'gen_ai.usage.output_tokens', 'gen_ai.usage.completion_tokens')),
    };
  },

  tool({ attributes, name }, role) {
    if (role === 'handoff') return { name: nameOf(attributes, 'gen_ai.handoff.to_agent') ?? '' };
    return {
      name: nameOf(attributes, 'gen_ai.tool.name') ?? name.replace(/^(?:execute_tool|tools\/call) /, ''),
      id: nameOf(attributes, 'gen_ai.tool.call.id'),
      args: first(attributes, 'gen_ai.tool.call.arguments', 'gen_ai.retrieval.query.text'),
      result: first(attributes, 'gen_ai.tool.call.result', 'gen_ai.retrieval.documents'),
    };
  },
};
