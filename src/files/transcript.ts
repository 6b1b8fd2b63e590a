import { createHash } from 'node:crypto';
import { outcomeOf } from '../config/outcome.js';
import { plainWord } from '../config/word.js';
import { isObject, type JsonObject, objects, text } from '../otlp/json-document.js';
import { DecodeError } from '../otlp/limits.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { nanoseconds, toAttributes } from './otlp-json.js';

/** A transcript has no times, so each gets a minute of its own from this date on, and each message a millisecond. */
const EPOCH = Date.UTC(2020, 0, 1) * 1000;
const ROLES = ['system', 'developer', 'user', 'assistant', 'tool', 'function'];
const MAX_PADDING = 1_000_000;

/** A message's text. Where it was cut and states its `length`, spaces make up the size. */
function contentOf({ content, length }: JsonObject): string {
  const parts = Array.isArray(content) ? content : [content];
  const whole = parts
    .map((part) => (isObject(part) ? text(part.text) || (part.type ? '' : JSON.stringify(part)) : text(part)))
    .join('\n');
  return whole.padEnd(Math.min(Number(length) || 0, MAX_PADDING));
}

function callsOf(message: JsonObject): { type: string; id: string; name: string; arguments: unknown }[] {
  const calls = isObject(message.function_call) ? [message.function_call] : objects(message.tool_calls, 'tool_calls');
  return calls.map((call) => {
    const { name, arguments: args } = isObject(call.function) ? call.function : call;
    return { type: 'tool_call', id: text(call.id), name: text(name), arguments: args };
  });
}

interface Draft {
  name: string;
  attributes: JsonObject;
  failed?: boolean;
}

function draftSpans(messages: JsonObject[], model: string): Draft[] {
  const drafts: Draft[] = [];
  let waiting: ReturnType<typeof callsOf> = [];
  let heard: JsonObject[] = [];
  let characters = 0;
  // In some benchmarks the simulated user calls tools too. Those calls are not the agent's.
  for (const message of messages.filter(({ user_tool_calls, requestor }) => !user_tool_calls && requestor !== 'user')) {
    const [role, content] = [plainWord(text(message.role)), contentOf(message)];
    if (!ROLES.includes(role))
      throw new DecodeError(`a message of this transcript has a role other than ${ROLES.join(', ')}`);
    const parts = content ? [{ type: 'text', content }] : [];
    if (role === 'assistant') {
      waiting = callsOf(message);
      const attributes = {
        'gen_ai.operation.name': 'chat',
        'gen_ai.request.model': model || undefined,
        'gen_ai.usage.input_tokens': characters >> 2,
        'gen_ai.usage.output_tokens':
          (content + waiting.map((call) => JSON.stringify(call.arguments)).join('')).length >> 2,
        'gen_ai.input.messages': JSON.stringify(heard),
        'gen_ai.output.messages': JSON.stringify([{ role, parts: [...parts, ...waiting] }]),
      };
      drafts.push({ name: `chat ${model}`.trim(), attributes });
      heard = [];
    } else if (role === 'tool' || role === 'function') {
      const call = waiting.splice(
        Math.max(
          0,
          waiting.findIndex(({ id }) => id === message.tool_call_id),
        ),
        1,
      )[0];
      const attributes = {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': call?.name,
        'gen_ai.tool.call.id': call?.id || undefined,
        'gen_ai.tool.call.arguments': call?.arguments,
        'gen_ai.tool.call.result': content,
      };
      if (call)
        drafts.push({
          name: `execute_tool ${call.name}`,
          attributes,
          failed: Boolean(message.error ?? message.is_error),
        });
    } else heard.push({ role, parts });
    characters += content.length;
  }
  return drafts;
}

/** A chat in OpenAI's message form, as one trace of GenAI spans. Token counts are characters / 4. */
export function fromTranscript(transcript: JsonObject, ordinal: number): JsonObject {
  const { messages, id, service, outcome, success, ...rest } = transcript;
  const stated = outcome ?? success ?? undefined;
  if (stated !== undefined && stated !== '' && !outcomeOf(stated))
    throw new DecodeError('the outcome of this transcript is neither success nor failure');
  const drafts = draftSpans(objects(messages, 'messages'), text(rest.model));
  const traceId = createHash('sha256')
    .update(JSON.stringify([id ?? ordinal, drafts]))
    .digest('hex')
    .slice(0, 32);
  const start = EPOCH + 60e6 * ordinal;
  const spanId = (index: number): string => (index + 1).toString(16).padStart(16, '0');
  const toSpan = ({ name, attributes, failed }: Draft, index: number): JsonObject => ({
    traceId,
    spanId: spanId(index),
    parentSpanId: index < drafts.length ? spanId(drafts.length) : '',
    name,
    startTimeUnixNano: nanoseconds(start + (index < drafts.length ? 1000 * index : 0)),
    endTimeUnixNano: nanoseconds(start + 1000 * (index + 1)),
    attributes: toAttributes(attributes),
    status: failed ? { code: 2 } : {},
  });
  const attributes = {
    ...Object.fromEntries(Object.entries(rest).filter(([, value]) => typeof value !== 'object')),
    'gen_ai.operation.name': 'invoke_agent',
    'task.id': rest.task,
    [TRANSCRIPT.id]: id,
    [TRANSCRIPT.outcome]: outcomeOf(stated),
  };
  const spans = [...drafts, { name: 'invoke_agent', attributes }].map(toSpan);
  const resource = { attributes: toAttributes({ 'service.name': text(service) || TRANSCRIPT.service }) };
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: 'agent-fsm.transcript' }, spans }] }] };
}
