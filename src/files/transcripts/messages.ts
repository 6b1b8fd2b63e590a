// Reads one message: its content, and the calls that it lists beside that.

import { isDeepStrictEqual } from 'node:util';
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { parsed } from '../../steps/content/values.js';
import type { Call } from '../../steps/reading.js';
import { listed, snakeCased } from '../exports/exported.js';
import { isEmpty } from './faults.js';
import { type Part, partsOf } from './parts.js';
import { blocksText, outcomeIn } from './results.js';
import { type Context, callIdOf, plainCall } from './tools.js';

const MAX_PADDING = 1_000_000;
const MESSAGE_FIELD =
  /^(?:role|content|parts|(?:invalid_)?tool_calls|function_call|tool_call_chunks|additional_kwargs|(?:added|removed)_tools)$/;
const RESULT_FIELD =
  /^(?:role|content|parts|(?:tool_)?call_id|tool_use_id|tool_name|tool_call|function|error|additional_kwargs)$/;
const KWARGS_FIELD = /^(?:tool_calls|function_call|tool_outputs)$/;

/** Where a text was cut and its message states the `length`, spaces make up the size. */
const padded = (content: string, { length }: JsonObject): string =>
  content.padEnd(Math.min(Number(length) || 0, MAX_PADDING));

const isToolPart = (part: JsonObject): boolean =>
  /^(?:tool[_-](?:result|call|use|approval)|function_call)/.test(text(part.type)) ||
  Boolean(part.function_response ?? part.tool_result);

/** A tool's message is one result, unless its parts are results themselves. */
function readResult(message: JsonObject, content: unknown, context: Context): Part[] {
  context.faults.otherFields(message, RESULT_FIELD);
  // AgentDojo repeats the whole call on its result, and Inspect the name of its function.
  const call = object(message.tool_call);
  const id = callIdOf(message) || text(call.id);
  const name = text(message.name ?? message.tool_name ?? message.function ?? call.function);
  const blocks = (isObject(content) ? [content] : listed(content)).map(snakeCased);
  // What a tool returned must not be able to answer another call.
  if (blocks.some(isToolPart) && (!id || blocks.every((block) => (callIdOf(block) || block.id || id) === id)))
    return partsOf(content, context);
  if (!id && !name && Array.isArray(content)) {
    if (content.length === 0) return [];
    if (blocks.some(callIdOf)) context.faults.unread('a part that names a call is not read');
  }
  return [{ result: { id, name, ...outcomeIn(message, padded(blocksText(content), message)) } }];
}

function callsUnder(key: string, fields: JsonObject, context: Context): Call[] {
  if (isEmpty(fields[key])) return [];
  const calls = key === 'function_call' ? [fields[key]] : fields[key];
  if (!Array.isArray(calls) || !calls.every(isObject))
    throw new DecodeError(
      `message ${context.faults.position}: "${key}" must be ${key === 'function_call' ? 'an object' : 'a list of objects'}`,
    );
  return calls.flatMap((call) => plainCall(snakeCased(call), context).map((part) => part.call));
}

const sameCall = (a: Call, b: Call | undefined): boolean =>
  a.name === b?.name && (!a.id || !b.id || a.id === b.id) && isDeepStrictEqual(parsed(a.args), parsed(b.args));

/**
 * Whether calls that a message gives a second time add nothing. LangChain runs `tool_calls` alone, and its other copies
 * keep the arguments from before a person's edit, or none when the reply was streamed.
 */
function areCopies(copies: Call[], calls: Call[], langChain: boolean): boolean {
  if (!langChain) return copies.length === calls.length && copies.every((copy, i) => sameCall(copy, calls[i]));
  const known = new Set(calls.flatMap(({ id, name }) => [`${id} ${name}`, `undefined ${name}`]));
  return copies.length <= calls.length && copies.every(({ id, name }) => known.has(`${id} ${name}`));
}

export function readMessage(message: JsonObject, role: string, context: Context): Part[] {
  const { faults } = context;
  if (!isEmpty(message.parts) && !isEmpty(message.content))
    faults[typeof message.content === 'string' ? 'ambiguous' : 'unread']('it has both "parts" and "content"');
  const content = (isEmpty(message.parts) ? message.content : undefined) ?? message.parts ?? message.refusal;
  const kwargs = snakeCased(message.additional_kwargs);
  if (role === 'tool') return readResult(message, content, context);
  // An application's own fields on a user's message can hold no call of the agent's.
  const check = role === 'assistant' ? 'otherFields' : 'toolFields';
  faults[check](message, MESSAGE_FIELD);
  faults[check](kwargs, KWARGS_FIELD);
  const parts: Part[] = [
    ...partsOf(kwargs.tool_outputs, context),
    ...(typeof content === 'object' ? partsOf(content, context) : [{ text: padded(String(content ?? ''), message) }]),
  ];
  const inContent = (part: Part): part is { call: Call } => 'call' in part && !part.hosted;
  const lists = Object.entries({
    tool_calls: [...callsUnder('tool_calls', message, context), ...callsUnder('invalid_tool_calls', message, context)],
    function_call: callsUnder('function_call', message, context),
    tool_call_chunks: callsUnder('tool_call_chunks', message, context),
    'additional_kwargs.tool_calls': callsUnder('tool_calls', kwargs, context),
    'additional_kwargs.function_call': callsUnder('function_call', kwargs, context),
    content: parts.filter(inContent).map(({ call }) => call),
  }).filter(([, calls]) => calls.length > 0);
  const [key = 'content', calls = []] = lists[0] ?? [];
  for (const [other, copies] of lists.slice(1))
    if (!areCopies(copies, calls, message.type === 'ai' && key === 'tool_calls'))
      faults.unread(`the calls in "${other}" differ from those in "${key}"`);
  return key === 'content' ? parts : [...parts.filter((part) => !inContent(part)), ...calls.map((call) => ({ call }))];
}

/** LangChain's types and classes of message, without `Message` and `Chunk`. */
const LANGCHAIN_ROLES = new Map(
  Object.entries({ human: 'user', ai: 'assistant', system: 'system', tool: 'tool', function: 'tool' }),
);
/** Messages that state their role in other words: Pydantic AI's by `kind`, and steps of Gemini's Interactions by `type`. */
const OTHER_ROLES = new Map<unknown, string>(
  Object.entries({ request: 'system', response: 'assistant', user_input: 'user', system_input: 'system' }),
);

/** A framework's message with the `role` that a provider's would have. Nothing, if the entry is no such message. */
export function withRole(entry: JsonObject): JsonObject | undefined {
  const other = OTHER_ROLES.get(
    Array.isArray(entry.parts) ? entry.kind : /_input$/.test(text(entry.type)) && entry.type,
  );
  if (other) return { ...entry, role: other };
  const serialised = entry.type === 'constructor';
  const type = text(serialised ? listed(entry.id).at(-1) : entry.type)
    .replace(/Message(?:Chunk)?$/, '')
    .toLowerCase();
  const { kwargs, data, ...around } = entry;
  const inner = serialised ? kwargs : data;
  const fields = isObject(inner) ? { ...around, id: undefined, ...inner } : entry;
  const role = /^(?:chat|generic)$/.test(type)
    ? fields.role
    : LANGCHAIN_ROLES.has(type) && (fields.role ?? LANGCHAIN_ROLES.get(type));
  if (!role || !('content' in fields || 'tool_calls' in fields)) return undefined;
  const { model_name, finish_reason, stop_reason } = object(fields.response_metadata);
  return { model_name, finish_reason, stop_reason, ...fields, type, role };
}
