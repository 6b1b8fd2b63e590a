import type { Attributes, Value } from '../../otlp/span.js';
import type { Call, Message } from '../reading.js';
import { parseCutJson } from './cut-json.js';
import { objectsFromEnd } from './list-end.js';
import { asName, type Fields, fields, flatMap, isFields, items, parsed, unlessHidden } from './values.js';

// One reader takes the message forms of OpenTelemetry, OpenAI, Anthropic, Gemini, Bedrock, LangChain and the AI SDK.
// They differ in spelling alone, and frameworks pass them on under each other's keys.

const CALL_TYPE = /^(?:server_)?(?:tool[_-](?:call|use)|function_call)$/;
const RESULT_TYPE = /^(?:tool_call_response|tool[_-]result|function_call_output)$/;
const TEXT_TYPE = /^(?:input_|output_)?text$/;
const MEDIA_TYPE = /^(?:blob|binary|uri|(?:input_|output_)?(?:file|document|image|audio|video)(?:[_-]url)?|refusal)$/;
const THOUGHT_TYPE = /^(?:reasoning|thinking)$/;
const ROLES = new Map(
  Object.entries({ ai: 'assistant', aimessagechunk: 'assistant', model: 'assistant', human: 'user', function: 'tool' }),
);
const LANGCHAIN_CLASS = /^(AI|Human|System|Tool)Message(?:Chunk)?$/;

/** Bytes that hold the last reply and what came after it, in most histories. */
const FIRST_ENDING = 3000;

const idOf = (part: Fields): string | undefined =>
  asName(part.call_id ?? part.toolCallId ?? part.toolUseId ?? part.tool_use_id ?? part.tool_call_id ?? part.id);

function addCall(message: Message, value: Value | undefined): void {
  const outer = fields(fields(value).tool_call ?? value);
  const inner = isFields(outer.function) ? outer.function : outer;
  const name = asName(inner.name ?? inner.toolName ?? inner.tool_name);
  if (name)
    message.calls.push({ name, id: idOf(outer), args: unlessHidden(inner.arguments ?? inner.args ?? inner.input) });
}

function addPart(message: Message, value: Value): void {
  const part = fields(fields(value).message_content ?? value);
  const type = asName(part.type) ?? 'text';
  const call = CALL_TYPE.test(type) ? value : (part.function_call ?? part.functionCall ?? part.toolUse);
  const answer = RESULT_TYPE.test(type) ? value : (part.function_response ?? part.functionResponse ?? part.toolResult);
  const text = unlessHidden(typeof value === 'string' ? value : (part.text ?? part.content));
  if (call) addCall(message, call);
  else if (isFields(answer)) {
    message.results.push({
      id: idOf(answer),
      content: unlessHidden(answer.response ?? answer.result ?? answer.output ?? answer.content),
    });
  } else if (typeof text === 'string' && TEXT_TYPE.test(type) && !part.thought) {
    message.text += message.text ? `\n${text}` : text;
  } else if (MEDIA_TYPE.test(type) || part.inline_data || part.inlineData) message.media = true;
}

/** Where LangChain's own list is missing, the provider's is still there. */
const listedCalls = ({ tool_calls, additional_kwargs }: Fields): Value[] =>
  items(parsed(tool_calls ?? fields(additional_kwargs).tool_calls));

function roleOf({ role, type, parts, tool_calls }: Fields): string {
  const given = (asName(role ?? type) ?? '').toLowerCase();
  // Koog gives a request for a tool the role of its result.
  const requests = given === 'tool' && (tool_calls || fields(items(parts)[0]).type === 'tool_call');
  return requests || CALL_TYPE.test(given) ? 'assistant' : (ROLES.get(given) ?? given);
}

function toMessage(source: Fields): Message {
  const message: Message = { role: roleOf(source), text: '', calls: [], results: [] };
  const type = asName(source.type) ?? '';
  // OpenAI's Responses API lists calls and results beside messages, not within them.
  const parts =
    CALL_TYPE.test(type) || RESULT_TYPE.test(type)
      ? (source as Value)
      : (source.parts ?? source.contents ?? source.content);
  for (const part of items(parts)) addPart(message, part);
  const listed = listedCalls(source);
  // Some libraries give the calls both as parts and as a list.
  if (listed.length > 0) message.calls = [];
  for (const call of listed) addCall(message, call);
  if (message.role === 'tool' && message.results.length === 0) {
    message.results.push({ id: asName(source.tool_call_id), content: message.text || undefined });
    message.text = '';
  }
  return message;
}

/** The messages within whatever holds them: a request, a response, a choice or a serialised LangChain object. */
function sourcesOf(value: Value | undefined, depth = 0): Fields[] {
  if (depth > 8) return [];
  return flatMap(items(value), (item): Fields[] => {
    if (!isFields(item)) return Array.isArray(item) ? sourcesOf(item, depth + 1) : [];
    if (item.role) return [item];
    // LangChain for JavaScript gives a message's role only as its class.
    const type = item.lc ? LANGCHAIN_CLASS.exec(asName(items(item.id).at(-1)) ?? '')?.[1] : undefined;
    if (type) return [{ ...fields(item.kwargs), type }];
    const inner =
      item.message ??
      item.messages ??
      item.choices ??
      item.generations ??
      item.candidates ??
      item.kwargs ??
      item.data ??
      (item.type
        ? undefined
        : (item.contents ?? item.output ?? item.input ?? (isFields(item.content) ? item.content : undefined)));
    return typeof inner === 'object' && inner ? sourcesOf(inner, depth + 1) : [item];
  });
}

/** What can be saved of JSON that an attribute limit cut short. */
function salvage(text: string): Message[] {
  try {
    const messages = sourcesOf(parseCutJson(text)).map(toMessage);
    const calls: Call[] = messages.flatMap((message) => message.calls);
    // The start of two long arguments can be the same where the calls are not.
    if (calls.length > 0) calls.at(-1)!.args = undefined;
    // Without a call, the part that was lost may have held one.
    return calls.length > 0 ? messages : [];
  } catch {
    return [];
  }
}

/** Whether a reply is there and says nothing. With capture off, its parts have no text at all, or are missing. */
function isBlank(source: Fields): boolean {
  const parts = source.parts ?? source.contents ?? source.content;
  const blank = (part: Value): boolean => {
    const { text, content, name, thought, type } = fields(fields(part).message_content ?? part);
    return part === '' || (text ?? content ?? name) === '' || thought === true || THOUGHT_TYPE.test(asName(type) ?? '');
  };
  const other = source.refusal || source.audio || source.function_call || listedCalls(source).length > 0;
  return isReply(source) && parts !== undefined && !other && items(parts).every(blank);
}

/** How Python prints a raw HTTP response or a stream, which MLflow records in place of the reply within it. */
const PRINTED_OBJECT = /^<[\w.]+ (?:\[\d{3} .{1,200}|object .{0,200}at 0x[\da-f]+)>$/;

/** A model's reply. Nothing if it was not captured, and no message if it was empty. */
export function outputMessages(given: Value | undefined): Message[] | undefined {
  if (given === undefined) return undefined;
  const value = unlessHidden(parsed(given));
  if (typeof value === 'string' && PRINTED_OBJECT.test(value)) return undefined;
  const cut = typeof value === 'string' && /^\s*(?:\[\s*)?\{\s*"/.test(value);
  const sources = cut ? [] : sourcesOf(typeof value === 'string' ? { content: value } : value);
  const messages = cut ? salvage(value) : sources.map(toMessage);
  if (messages.some(({ text, calls, media }) => text || calls.length || media)) return messages;
  return sources.length > 0 && sources.every(isBlank) ? [] : undefined;
}

const FINISH_FIELD = /"(?:finish|stop)_?reason"\s*:\s*"([\w-]{1,40})"/i;
/** The Responses API has no finish reason, but says why a response is incomplete. */
const INCOMPLETE_FIELD = /"incomplete_details": ?(?:null|\{ ?"reason": ?"(\w{1,40})")/;
const CONTENT_FIELD = /^(?:parts|contents?|text|tool_calls)$/;

/** The finish reason within a model's output. JSON text is only searched, so it may have been cut. */
export function finishIn(output: Value | undefined, depth = 0): string | undefined {
  if (typeof output === 'string') {
    const found = depth === 0 ? (FINISH_FIELD.exec(output) ?? INCOMPLETE_FIELD.exec(output)) : null;
    return found ? (found[1] ?? 'stop') : undefined;
  }
  if (typeof output !== 'object' || output === null || depth > 8) return undefined;
  const { finish_reason, finishReason, stop_reason, stopReason } = fields(output);
  let finish = asName(finish_reason ?? finishReason ?? stop_reason ?? stopReason);
  for (const [key, inner] of Object.entries(output))
    if (!CONTENT_FIELD.test(key)) finish ??= finishIn(inner, depth + 1);
  return finish;
}

const OPENS_AS_REPLY = /^\{\s*"role"\s*:\s*"assistant"/;
const isReply = (source: Fields): boolean => roleOf(source) === 'assistant';

/** The messages after the last reply, by parsing a list from its end. Nothing, if the text does not reach back to one. */
function sinceReply(text: string, wrapped = false): Message[] | undefined {
  const latest: Fields[][] = [];
  for (const item of objectsFromEnd(text, wrapped)) {
    const value = OPENS_AS_REPLY.test(item) ? { role: 'assistant' } : parsed(item);
    if (!isFields(value)) return undefined;
    const sources = sourcesOf([value]);
    const reply = sources.findLastIndex(isReply);
    latest.push(sources.slice(reply + 1));
    if (reply >= 0) return flatMap(latest.reverse(), (some) => some).map(toMessage);
  }
  return undefined;
}

export const allMessages = (value: Value | undefined): Message[] => sourcesOf(parsed(value)).map(toMessage);

/** What a model call was told since the model last spoke. The rest is history that earlier spans have shown. */
export function inputMessages(value: Value | undefined): Message[] {
  if (value === undefined) return [];
  const latest = typeof value === 'string' && /^\s*\[/.test(value) ? sinceReply(value) : undefined;
  if (latest) return latest;
  const sources = sourcesOf(parsed(value));
  return sources.slice(sources.findLastIndex(isReply) + 1).map(toMessage);
}

/** The same from only the end of a long attribute, so that the history before it is not even decoded. */
export function latestMessages(attributes: Attributes, key: string, wrapped = false): Message[] | undefined {
  for (let size = FIRST_ENDING; ; size *= 8) {
    const ending = attributes.ending?.(key, size);
    const latest = ending === undefined ? undefined : sinceReply(ending, wrapped);
    if (latest || ending === undefined) return latest;
  }
}
