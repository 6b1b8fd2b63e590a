// MLflow's traces, of schema 2 and 3. The MLflow preset reads their spans, as it does those that come over OTLP.
import { decodeValue } from '../../otlp/json-batch.js';
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import { camelCased } from '../../otlp/json-normalise.js';
import { DecodeError } from '../../otlp/limits.js';
import type { Value } from '../../otlp/span.js';
import { parsed } from '../../steps/content/values.js';
import { toAttributes } from '../otlp-json.js';
import { jsonList, jsonObject, jsonText, listed, snakeCased, type Warn } from './exported.js';

const [INPUTS, OUTPUTS] = ['mlflow.spanInputs', 'mlflow.spanOutputs'];
const MARKS = ['mlflow.traceRequestId', 'mlflow.spanType'];
const BASE64_ID = /^(?:[\w+/]{11}=|[\w+/]{22}==)$/;
const NUMBERED = /^(.+)_\d+$/;

function isSpan(source: unknown): boolean {
  const { attributes } = object(source);
  if (Array.isArray(attributes)) return attributes.some((pair) => MARKS.includes(text(object(pair).key)));
  return MARKS.some((key) => key in object(attributes));
}

/** An id in hex. Release 3.5.0 wrote a trace's own id in place of base64. */
const idOf = (id: unknown): string | undefined =>
  BASE64_ID.test(text(id))
    ? Buffer.from(text(id), 'base64').toString('hex')
    : text(id).replace(/^(?:trace:\/.*\/)?(?:tr-)?/, '') || undefined;

/** Attributes as the SDK keeps them, each as JSON. The REST API gives OTLP's list of typed values instead. */
function encoded(attributes: unknown): JsonObject {
  if (!Array.isArray(attributes)) return jsonObject(attributes);
  const pairs = listed(camelCased(attributes))
    .map(object)
    .map(({ key, value }) => [text(key), decodeValue(value, 0)] as const);
  // Another tool's list has the values as MLflow sent them.
  const asSent = pairs.some(([key, value]) => MARKS.includes(key) && text(value).startsWith('"'));
  return Object.fromEntries(pairs.map(([key, value]) => [key, asSent ? value : JSON.stringify(value)]));
}

/** Text loses its quotes. Content keeps them, or a reply that is itself JSON could not be told from a response. */
function decoded(attributes: JsonObject, native: boolean): JsonObject {
  const values: JsonObject = Object.fromEntries(
    Object.entries(attributes).map(([key, value]) => {
      const quoted = key !== INPUTS && key !== OUTPUTS && text(value).startsWith('"');
      return [key, quoted ? parsed(value as Value) : value === 'null' ? undefined : jsonText(value)];
    }),
  );
  // The server gives a type to what other instrumentation sent it, whose own dialect knows better.
  if (!native && values['gen_ai.operation.name']) values['mlflow.spanType'] = undefined;
  // MLflow 2 keeps only the text of a stream, and drops LangChain's own list of calls from a response.
  if (values.stream === 'true' && values[OUTPUTS] === '""') values[OUTPUTS] = undefined;
  const message = object(jsonList(values['mlflow.chat.messages']).at(-1));
  const response = message.tool_calls ? jsonObject(values[OUTPUTS]) : {};
  return response.generations ? { ...values, [OUTPUTS]: jsonText({ ...response, message }) } : values;
}

/**
 * Older releases number the spans that share a name, which would make `search_1` and `search_2` two tools. Where a tool
 * is really called so, the trace's content has that name too.
 */
function numberedNames(spans: JsonObject[]): Set<string> {
  const names = new Set(spans.map(({ name }) => text(name)));
  const bases = [...names].flatMap((name) => (name.endsWith('_1') ? name.slice(0, -2) : []));
  const pairs = names.size < spans.length ? [] : bases.filter((base) => names.has(`${base}_2`));
  const content = pairs.length > 0 ? JSON.stringify(spans.map(({ attributes }) => attributes)) : '';
  return new Set(pairs.filter((base) => !content.includes(`"${base}_1\\"`)));
}

/** What a trace says of itself, as attributes for its top span. */
function labelsOf(labels: JsonObject, top: JsonObject): JsonObject {
  return {
    ...Object.fromEntries(Object.entries(labels).filter(([key]) => !key.startsWith('mlflow.'))),
    'session.id': labels['mlflow.trace.session'] ?? jsonObject(object(top.attributes).metadata).thread_id,
    'user.id': labels['mlflow.trace.user'],
  };
}

/** The spans of a trace, a row of `search_traces`, a `traces.json` or one span, as flat spans. Otherwise nothing. */
export function traceAsSpans(document: JsonObject, warn: Warn): JsonObject[] | undefined {
  const trace = { ...document, ...jsonObject(document.trace) };
  const info = object(trace.info ?? trace.trace_info ?? trace);
  const given = isSpan(document) ? [document] : jsonList(object(trace.data).spans ?? trace.spans);
  const described = info.trace_location ?? (info.request_id && info.experiment_id && info.request_metadata);
  if (!described && !given.some(isSpan)) return undefined;
  if (given.length === 0) {
    if ((info.state ?? info.status) !== 'IN_PROGRESS')
      throw new DecodeError('an MLflow trace has only its summary; export it with its spans');
    warn('a trace that had not ended is left out');
  }
  if (listed(info.assessments).length > 0) warn("MLflow's assessments are not read; give outcomes in a label file");
  const [tags, metadata] = [jsonObject(info.tags), jsonObject(info.trace_metadata ?? info.request_metadata)];
  const spans = given.map(snakeCased).map((span): JsonObject => ({ ...span, attributes: encoded(span.attributes) }));
  const ended = spans.filter((span) => span.end_time ?? span.end_time_unix_nano);
  const top = ended.find((span) => !span.parent_span_id && !span.parent_id) ?? ended[0];
  const numbered = numberedNames(spans);
  const native = 'mlflow.trace_schema.version' in metadata;
  // The server makes tags of the resource that came with a trace over OTLP.
  const resource = Object.fromEntries(Object.entries(tags).filter(([key]) => /^(?:service|deployment)\./.test(key)));
  return spans.map((span) => {
    const base = NUMBERED.exec(text(span.name))?.[1];
    const labels = span === top ? labelsOf({ ...tags, ...metadata }, span) : {};
    return {
      ...span,
      trace_id: idOf(span.trace_id ?? info.trace_id ?? info.request_id),
      span_id: idOf(span.span_id),
      parent_span_id: idOf(span.parent_span_id),
      name: base && numbered.has(base) ? base : span.name,
      end_time: span.end_time ?? span.end_time_unix_nano,
      resource: span.resource ?? span.resource_attributes ?? resource,
      attributes: toAttributes({ ...labels, ...decoded(object(span.attributes), native) }),
    };
  });
}
