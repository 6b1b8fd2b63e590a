import type { Value } from '../otlp/span.js';
import type { Call, Message } from './reading.js';
import { asName, type Fields, fields, isFields, items, parsed, unlessHidden } from './values.js';

function toCall(value: Value | undefined): Call | undefined {
  const outer = fields(fields(value).tool_call ?? value);
  const inner = fields(outer.function ?? (outer as Value));
  const name = asName(inner.name);
  return name ? { name, id: asName(outer.id), args: unlessHidden(inner.arguments) } : undefined;
}

function addPart(message: Message, value: Value): void {
  const part = fields(fields(value).message_content ?? value);
  const text = unlessHidden(typeof value === 'string' ? value : (part.text ?? part.content));
  if (part.type === 'tool_call' || part.type === 'server_tool_call') {
    const call = toCall(value);
    if (call) message.calls.push(call);
  } else if (part.type === 'tool_call_response') {
    message.results.push({ id: asName(part.id), content: unlessHidden(part.response ?? part.result) });
  } else if (typeof text === 'string' && (part.type ?? 'text') === 'text') {
    message.text += message.text ? `\n${text}` : text;
  }
}

function toMessage(source: Fields): Message {
  const message: Message = { role: asName(source.role) ?? '', text: '', calls: [], results: [] };
  for (const part of items(source.parts ?? source.contents ?? source.content)) addPart(message, part);
  for (const call of items(source.tool_calls).map(toCall)) if (call) message.calls.push(call);
  if (message.role === 'tool' && message.results.length === 0) {
    message.results.push({ id: asName(source.tool_call_id), content: message.text || undefined });
    message.text = '';
  }
  return message;
}

const sourcesOf = (value: Value | undefined): Fields[] =>
  items(parsed(value))
    .filter(isFields)
    .map((item) => (isFields(item.message) ? item.message : item));

/** A model's reply, in any of the usual message forms. Nothing if it was not captured. */
export function outputMessages(value: Value | undefined): Message[] | undefined {
  const messages = sourcesOf(value).map(toMessage);
  return messages.some(({ text, calls }) => text || calls.length) ? messages : undefined;
}

/** What a model call was told since the model last spoke. The rest is history that earlier spans have shown. */
export function inputMessages(value: Value | undefined): Message[] {
  const sources = sourcesOf(value);
  return sources.slice(sources.findLastIndex(({ role }) => role === 'assistant') + 1).map(toMessage);
}
