import { plainWord } from '../../config/word.js';
import type { Attributes, Span, Value } from '../../otlp/span.js';
import { finishIn, inputMessages, latestMessages, outputMessages } from '../content/messages.js';
import { asCount, asName, first, isFields, nameOf, parsed, unflatten } from '../content/values.js';
import type { Dialect, Role } from '../reading.js';
import { tokensUnder } from '../usage/stated-tokens.js';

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
  const content = message ?? body.content;
  const parts = parsed(content);
  const head = { ...body, role, tool_call_id: body.id ?? null };
  // With capture off there is no content, which is not an empty reply.
  return content === undefined ? head : { ...head, content: Array.isArray(parts) ? parts : content };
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

const statedTokens = tokensUnder(/^(?:gen_ai|llm|anthropic)\.usage\./);
/** These pass on Bedrock's count of the input, which leaves out the cache, with no total that shows it. */
const CACHE_APART = /^opentelemetry\.instrumentation\.(?:botocore|bedrock)/;

/** The conventions have no cost. The last two are LiteLLM's and Pydantic AI's. */
const COST = ['gen_ai.usage.cost', 'gen_ai.usage.total_cost', 'gen_ai.cost.total_cost', 'operation.cost'];

function costOf(attributes: Attributes): number | undefined {
  const total = asCount(first(attributes, ...COST));
  const input = asCount(attributes.get('gen_ai.usage.input_cost'));
  return (
    total ?? (input === undefined ? undefined : input + (asCount(attributes.get('gen_ai.usage.output_cost')) ?? 0))
  );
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
    const output = messagesOf(span, 'output');
    return {
      model: nameOf(attributes, 'gen_ai.request.model', 'gen_ai.response.model'),
      provider: nameOf(attributes, 'gen_ai.provider.name', 'gen_ai.system'),
      input: latestMessages(attributes, KEYS.input.key) ?? inputMessages(messagesOf(span, 'input')),
      output: outputMessages(output),
      finish:
        // LiteLLM and Spring AI write the list as JSON.
        asName(
          parsed(
            first(
              attributes,
              'gen_ai.response.finish_reasons',
              'gen_ai.response.finish_reason',
              'gen_ai.completion.0.finish_reason',
            ),
          ),
        ) ??
        (choice && nameOf(choice, 'finish_reason')) ??
        finishIn(output),
      cacheApart: CACHE_APART.test(span.scope),
      cost: costOf(attributes),
      ...statedTokens(attributes),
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
