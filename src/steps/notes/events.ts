// GenAI log events as the spans that would have said the same, so that the usual dialects and facts can read them.
import { groupBy } from '../../ml/collections.js';
import { shapeOf } from '../../otlp/shape.js';
import type { Attributes, LogEvent, Span, Value } from '../../otlp/span.js';
import { asName, type Fields, fields, first, isFields, items, parsed } from '../content/values.js';
import type { Piece } from '../record.js';

export type EventSpan = Span & Pick<Piece, 'side' | 'replaces'>;

const MESSAGE = /^gen_ai\.(\w+)\.message$/;
const CHOICE = 'gen_ai.choice';
const EVALUATION = 'gen_ai.evaluation.result';
/** ADK's stand-in for content that is off. */
const ELIDED = '<elided>';

function attributesOf(values: Fields): Attributes {
  const { keys } = shapeOf(Object.keys(values));
  return { keys, get: (key) => values[key], at: (index) => values[keys[index]!] };
}

function spanOf(event: LogEvent, side: Piece['side'], own: Partial<EventSpan>): EventSpan {
  const { traceId, spanId, time, resource, attributes } = event;
  const blank = { parentId: '', top: false, server: false, name: '', failed: false, statusMessage: '', scope: '' };
  const place = { traceId, spanId, start: time, end: time, resource };
  return { ...blank, ...place, attributes, events: [], side, replaces: false, ...own };
}

/** Up to version 1.36 of the conventions, each message is an event. */
function messageOf(event: LogEvent, role: string): Fields {
  const given = parsed(event.body ?? first(event.attributes, 'gen_ai.event.content'));
  const body = typeof given === 'string' ? { content: given } : fields(given);
  if (isFields(body.message)) return { ...body.message, role };
  const content = body.content === ELIDED ? undefined : body.content;
  if (role === 'tool')
    return { role, parts: [{ type: 'tool_call_response', id: body.id ?? null, response: content ?? null }] };
  // ADK calls every turn of a history the user's, and has the true role within.
  if (isFields(content) && content.parts) return { ...content, role: content.role ?? role };
  return { role, content, tool_calls: body.tool_calls };
}

const isResult = (part: Value): boolean => 'toolResult' in fields(part) || fields(part).type === 'tool_result';

/** botocore reports a result as a tool's message, and again within the user's. */
const withoutResults = (message: Fields): Fields =>
  Array.isArray(message.content) ? { ...message, content: message.content.filter((part) => !isResult(part)) } : message;

/** From version 1.37, one event lists the messages of a side. */
const listed = ({ attributes, body }: LogEvent, key: string): Value[] =>
  items(parsed(first(attributes, key) ?? fields(body)[key]));

function sideOf(events: LogEvent[], side: 'input' | 'output'): EventSpan[] {
  const key = `gen_ai.${side}.messages`;
  let messages: Value[] = [];
  let last: LogEvent | undefined;
  let [replaces, answered] = [false, false];
  let finish: Value | undefined;
  for (const event of events) {
    const role = side === 'input' ? MESSAGE.exec(event.name)?.[1] : event.name === CHOICE && 'assistant';
    const whole = role ? [] : listed(event, key);
    if (!role && whole.length === 0) continue;
    last = event;
    if (role) {
      const message = messageOf(event, role);
      messages.push((answered ? withoutResults(message) : message) as Value);
      answered ||= role === 'tool';
      replaces ||= side === 'input' && (message.role === 'assistant' || message.role === 'model');
    } else if (side === 'input') [messages, replaces] = [[...whole], true];
    else for (const message of whole) messages.push(message);
    finish ??= asName(fields(role ? event.body : whole[0]).finish_reason);
  }
  if (!last) return [];
  const values = { 'gen_ai.operation.name': 'chat', 'gen_ai.response.finish_reasons': finish, [key]: messages };
  return [spanOf(last, side, { replaces, attributes: attributesOf(values) })];
}

/** One for each evaluation. It may state an outcome, as any span may. */
export const evaluationSpans = (events: readonly LogEvent[]): EventSpan[] =>
  events.filter(({ name }) => name === EVALUATION).map((event) => spanOf(event, 'evaluation', { events: [event] }));

/** One for the input and one for the output of each model call. The two often come in different requests. */
export function* contentSpans(events: readonly LogEvent[]): Generator<EventSpan> {
  const identified = events.filter(({ traceId, spanId }) => traceId && spanId);
  for (const own of groupBy(identified, ({ traceId, spanId }) => traceId + spanId).values())
    yield* [...sideOf(own, 'input'), ...sideOf(own, 'output')];
}
