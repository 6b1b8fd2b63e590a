import type { Value } from '../../otlp/span.js';
import { inputMessages, outputMessages } from '../content/messages.js';
import { asName, fields, isFields, items, list, parsed } from '../content/values.js';
import type { Dialect, Message } from '../reading.js';
import { tokensUnder } from '../usage/stated-tokens.js';
import { mappedDialect } from './mapped.js';
import { compileSources } from './source.js';

const INPUT = '@data.input/input';
const OUTPUT = '@data.output/response';
const inputOf = compileSources(INPUT);
const outputOf = compileSources(OUTPUT);
const statedTokens = tokensUnder(/^(?=\w*token)/);

const mapped = mappedDialect({
  name: 'Monocle',
  detect: ['monocle_apptrace', 'monocle_apptrace.version'],
  kind: 'span.type',
  model: 'inference|inference\\.framework',
  tool: 'agentic\\.tool\\.invocation',
  part: 'agentic\\.mcp\\.invocation',
  retrieval: 'retrieval',
  handoff: 'agentic\\.delegation',
  agent: 'workflow|agentic\\.(?:invocation|turn|request)',
  tool_name: ['entity.1.to_agent', 'entity.1.name'],
  arguments: INPUT,
  result: OUTPUT,
  model_name: 'entity.2.name',
  provider: 'entity.1.type',
  finish_reason: '@metadata/finish_reason',
  conversation: 'scope.agentic.session',
});

function callOf(given: Value): Value[] {
  const { tool_id = null, call_id, tool_name, tool_function, tool_arguments = null } = fields(parsed(given));
  const name = tool_name ?? tool_function;
  return name ? [{ id: call_id ?? tool_id, name, arguments: tool_arguments }] : [];
}

/** A message is JSON with its role as the only key, or an item of OpenAI's Responses API. */
function messageOf(given: Value): { [key: string]: Value } {
  const message = parsed(given);
  if (!isFields(message)) return {};
  if ('output' in message) return { ...message, type: 'function_call_output' };
  const [role = '', content = null] = Object.entries(message)[0] ?? [];
  const calls = [message, ...list(content)].flatMap(callOf);
  return calls.length > 0 ? { role: 'assistant', tool_calls: calls } : { role, content };
}

/** Histories can lack the model's requests, and then nothing shows which results are new. */
function newInput(given: Value | undefined): Message[] {
  const history = items(given).map(messageOf);
  const latest = inputMessages(history);
  return latest.length < history.length ? latest : [];
}

function replyOf(given: Value | undefined, finish: string | undefined): Message[] | undefined {
  const text = asName(given);
  if (text === undefined) return undefined;
  const output = outputMessages(text.startsWith('{') ? messageOf(text) : { role: 'assistant', content: text });
  // Many requests for a tool are recorded as a reply without text. Gemini's even finish with `STOP`.
  return output?.length || finish === 'stop' || finish === 'end_turn' ? output : undefined;
}

/** Monocle, which keeps content and usage in span events. */
export const monocle: Dialect = {
  ...mapped,

  model(span) {
    const reading = mapped.model(span);
    const metadata = span.events.find(({ name }) => name === 'metadata');
    return {
      ...reading,
      ...(metadata && statedTokens(metadata.attributes)),
      // Around Anthropic's own client, it passes on Anthropic's count.
      cacheApart: reading.provider === 'inference.anthropic' && span.attributes.get('span.type') === 'inference',
      provider: reading.provider?.replace(/^inference\./, ''),
      input: newInput(inputOf(span)),
      output: replyOf(outputOf(span), reading.finish),
    };
  },

  tool(span, role) {
    const reading = mapped.tool(span, role);
    if (role === 'handoff') return { name: reading.name.replace(/^transfer_to_/, '') };
    // A result is written as Python prints it, which is not JSON.
    const failed = typeof reading.result === 'string' && /^\{'(?:status': 'error'|error': ['"]\w)/.test(reading.result);
    return { ...reading, failed: failed || undefined };
  },
};
