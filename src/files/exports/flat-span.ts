// Spans written as plain objects: by Python's console exporter, by Phoenix, or by a script.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { nanoseconds, toAttributes } from '../otlp-json.js';
import { hexId, jsonObject, jsonText, listed, microseconds, snakeCased, type Warn } from './exported.js';
import { SPAN_KINDS } from './jaeger.js';

/** One span, with its resource and scope, in OTLP JSON. */
export interface ExportedSpan {
  traceId: string;
  end: number;
  resourceSpans: JsonObject;
}

const OPENINFERENCE_KIND = /^(?:LLM|TOOL|AGENT|CHAIN|RETRIEVER|EMBEDDING|RERANKER|GUARDRAIL|EVALUATOR|PROMPT)$/i;
/** Phoenix turns dotted keys into nested objects: whole namespaces or, in a data frame, the lists within them. */
const NESTED = /^(?:\w+$|(?:llm|retrieval|embedding|reranker)\.)/;
/** Keys that hold one value, however structured. */
const WHOLE = /(?:^metadata|\.(?:value|arguments|args|result|messages|content|\w*parameters|json_schema))$/;

function dotted(key: string, value: unknown, depth: number): [string, unknown][] {
  const structured = isObject(value) || listed(value).some(isObject);
  if (!structured) return [[key, value]];
  if (depth > 12 || WHOLE.test(key) || (depth === 0 && !NESTED.test(key))) return [[key, jsonText(value)]];
  return Object.entries(value as object).flatMap(([part, inner]) => dotted(`${key}.${part}`, inner, depth + 1));
}

/** OTLP's list of pairs from that list itself, from an object, or from the JSON text of one. */
function attributesOf(given: unknown): JsonObject[] {
  if (Array.isArray(given)) return given.map(object);
  const entries = Object.entries(jsonObject(given)).flatMap(([key, value]) => dotted(key, value, 0));
  return toAttributes(Object.fromEntries(entries));
}

function spanAttributes(source: JsonObject, kind: string): JsonObject[] {
  const columns = Object.entries(source).flatMap(([key, value]) =>
    key.startsWith('attributes.') ? [[key.slice('attributes.'.length), value]] : [],
  );
  const attributes = attributesOf(source.attributes ?? Object.fromEntries(columns));
  const has = (pattern: RegExp): boolean => attributes.some(({ key }) => pattern.test(text(key)));
  // Phoenix moves the kind out of the attributes, and also gives one to spans that follow the GenAI conventions.
  const standard = has(/^gen_ai\.operation\.name$/) && !has(/^(?:llm\.output_messages|input\.value|output\.value)/);
  if (!OPENINFERENCE_KIND.test(kind) || standard || has(/^openinference\.span\.kind$/)) return attributes;
  return [...attributes, ...toAttributes({ 'openinference.span.kind': kind.toUpperCase() })];
}

function idsOf(span: JsonObject): { traceId: string; spanId: string } {
  const context = snakeCased(span.context ?? span.span_context);
  return {
    traceId: hexId(context.trace_id ?? span['context.trace_id'] ?? span.trace_id, 32),
    spanId: hexId(context.span_id ?? span['context.span_id'] ?? span.span_id, 16),
  };
}

function statusOf(span: JsonObject): JsonObject {
  const status = snakeCased(span.status);
  const code = String(status.status_code ?? status.code ?? span.status_code ?? span.status);
  return {
    code: /^2$|error$/i.test(code) ? 2 : /^1$|ok$/i.test(code) ? 1 : 0,
    message: text(status.description ?? status.message ?? span.status_message),
  };
}

function toEvent(given: unknown, start: number, warn: Warn): JsonObject {
  const { name, event_name, timestamp, time, time_unix_nano, attributes, body } = snakeCased(given);
  const title = text(name ?? event_name);
  if (body && !title.startsWith('gen_ai.')) warn("the body of a span's event is not read");
  return {
    name: title,
    timeUnixNano: nanoseconds(microseconds(timestamp ?? time ?? time_unix_nano ?? start)),
    attributes: [...attributesOf(attributes), ...toAttributes({ body: jsonText(body) })],
  };
}

/** The span that an object describes, or nothing if it is no span. `traceId` is that of whatever holds it. */
export function fromFlatSpan(source: JsonObject, warn: Warn, traceId?: unknown): ExportedSpan | undefined {
  const span = snakeCased({ trace_id: traceId, ...source });
  const ids = idsOf(span);
  const started = span.start_time ?? span.start_time_unix_nano;
  // A log record has both ids too, and Jaeger's spans have a reader of their own.
  if (!ids.traceId || !ids.spanId || ('traceID' in source && !span.attributes) || (started ?? span.name) === undefined)
    return undefined;
  const start = microseconds(started);
  const end = microseconds(span.end_time ?? span.end_time_unix_nano ?? started);
  const kind = span.span_kind ?? span.kind;
  const kindName = text(kind)
    .toLowerCase()
    .replace(/^span_?kind[._]/, '');
  const converted = {
    ...ids,
    parentSpanId: hexId(span.parent_span_id ?? span.parent_id ?? snakeCased(span.parent_span_context).span_id, 16),
    ...(typeof span.flags === 'number' && { flags: span.flags }),
    name: text(span.name),
    kind: typeof span.kind === 'number' ? span.kind : Math.max(0, SPAN_KINDS.indexOf(kindName)),
    startTimeUnixNano: nanoseconds(start),
    endTimeUnixNano: nanoseconds(end),
    attributes: spanAttributes(source, kindName),
    events: listed(span.events ?? span.span_events).map((event) => toEvent(event, start, warn)),
    links: listed(span.links).map((link) => ({
      ...idsOf(snakeCased(link)),
      attributes: attributesOf(object(link).attributes),
    })),
    status: statusOf(span),
  };
  const { name, version } = object(span.scope ?? span.instrumentation_scope);
  const resource = object(span.resource).attributes ?? span.resource ?? span.resource_attributes;
  const scopeSpans = [{ scope: { name: text(name), version: text(version) }, spans: [converted] }];
  return { traceId: ids.traceId, end, resourceSpans: { resource: { attributes: attributesOf(resource) }, scopeSpans } };
}
