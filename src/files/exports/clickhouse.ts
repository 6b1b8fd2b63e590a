// Rows of the `otel_traces` table that the Collector's ClickHouse exporter fills, with Map or JSON columns.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { REMOTE_PARENT, type Value } from '../../otlp/span.js';
import { parsed } from '../../steps/content/values.js';
import { toAttributes } from '../otlp-json.js';
import { jsonText, listed, microseconds, type Warn } from './exported.js';

/** Without one of these, a row would be misread. */
const COLUMNS = ['Timestamp', 'Duration', 'TraceId', 'ParentSpanId', 'SpanAttributes', 'StatusCode'];
/** A JSON column nests keys at their dots. Under these, an object was the attribute's own value. */
const WHOLE = /\.(?:arguments|args|result)$/;
const CONTENT = /[._](?:arguments|args|result|messages|completion|content|tool_calls|toolCalls)$|^output\.value$/;
/** The exporter writes bytes in base64, and LangSmith sends its JSON as bytes. */
const BYTES = { key: /^gen_ai\.(?:prompt|completion)$/, value: /^(?:eyJ[\w+/]+=*|e30=)$/ };

const unreadable = (column: string): DecodeError =>
  new DecodeError(`the column ${column} is not in the form that FORMAT JSONEachRow gives it; export in that format`);

/** Numbers, booleans and lists stay text, as a Map column has them. The dialects read each of them from text. */
function flattened(key: string, value: unknown): [string, unknown][] {
  if (isObject(value) && !WHOLE.test(key))
    return Object.entries(value).flatMap(([part, inner]) => flattened(`${key}.${part}`, inner));
  if (BYTES.key.test(key) && BYTES.value.test(text(value)))
    return [[key, Buffer.from(text(value), 'base64').toString()]];
  return [[key, isObject(value) || listed(value).some((item) => typeof item === 'object') ? jsonText(value) : value]];
}

function valuesOf(given: unknown, column: string): JsonObject {
  const values = parsed((given ?? {}) as Value);
  if (!isObject(values)) throw unreadable(column);
  // The setting json_type_escape_dots_in_keys stores a dot so.
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, value]) => flattened(key.replaceAll('%2E', '.'), value)),
  );
}

/** A Nested column, which is parallel lists or, without `flatten_nested`, one list of objects. */
function nested(row: JsonObject, column: string, fields: string[]): JsonObject[] {
  const whole = row[column];
  if (Array.isArray(whole) && whole.every(isObject)) return whole;
  const lists = fields.map((field) => row[`${column}.${field}`] ?? object(whole)[field] ?? []);
  if ((whole && !isObject(whole)) || !lists.every(Array.isArray)) throw unreadable(column);
  return lists[0]!.map((_, i) => Object.fromEntries(fields.map((field, at) => [field, lists[at]![i]])));
}

/** A JSON column writes `a.b` and `a.b.c` as two fields named `b`, of which a parser keeps the last. */
function checkKeys(row: JsonObject, warn: Warn): void {
  const keys = listed(row.SpanAttributesKeys).map(text);
  const holders = new Set(keys.flatMap((key) => [...key.matchAll(/\./g)].map(({ index }) => key.slice(0, index))));
  for (const key of keys.filter((each) => holders.has(each))) {
    const fault = `the JSON column hides the attribute ${key.slice(0, 80)} behind others whose names begin with it`;
    if (CONTENT.test(key)) throw new DecodeError(`${fault}; use the exporter's Map columns`);
    warn(fault);
  }
}

function rowAsSpan(row: JsonObject, warn: Warn): JsonObject {
  const missing = COLUMNS.find((column) => (row[column] ?? undefined) === undefined);
  if (missing) throw new DecodeError(`a row of otel_traces has no column ${missing}; export with SELECT *`);
  if (!row.Events && !row['Events.Name']) warn('the rows have no Events columns, where messages and errors may be');
  checkKeys(row, warn);
  const [start, duration] = [microseconds(row.Timestamp), Number(row.Duration)];
  if (!(duration >= 0)) throw unreadable('Duration');
  const attributesOf = (given: unknown, column: string): JsonObject[] => toAttributes(valuesOf(given, column));
  const resource = {
    'service.name': row.ServiceName || undefined,
    ...valuesOf(row.ResourceAttributes, 'ResourceAttributes'),
  };
  return {
    trace_id: row.TraceId,
    span_id: row.SpanId,
    parent_id: row.ParentSpanId,
    // The table has no flags. What called a server or sent to a consumer is as a rule another process.
    flags: /(?:server|consumer)$/i.test(text(row.SpanKind)) ? REMOTE_PARENT : undefined,
    name: row.SpanName,
    kind: row.SpanKind,
    start_time: row.Timestamp,
    // The column has no sign, so a span that ended before it began seems to last for centuries.
    end_time: start + (duration < 2 ** 63 ? duration / 1000 : 0),
    status: { code: row.StatusCode, message: row.StatusMessage },
    scope: { name: row.ScopeName, version: row.ScopeVersion },
    resource: { attributes: toAttributes(resource) },
    attributes: attributesOf(row.SpanAttributes, 'SpanAttributes'),
    events: nested(row, 'Events', ['Name', 'Timestamp', 'Attributes']).map(({ Name, Timestamp, Attributes }) => ({
      name: Name,
      timestamp: Timestamp,
      attributes: attributesOf(Attributes, 'Events.Attributes'),
    })),
    links: nested(row, 'Links', ['TraceId', 'SpanId', 'Attributes']).map(({ TraceId, SpanId, Attributes }) => ({
      trace_id: TraceId,
      span_id: SpanId,
      attributes: attributesOf(Attributes, 'Links.Attributes'),
    })),
  };
}

/** One row, or the result of a query in the format JSON or JSONCompact, as flat spans. Otherwise nothing. */
export function rowsAsSpans(document: JsonObject, warn: Warn): JsonObject[] | undefined {
  if (typeof document.SpanId === 'string' && 'SpanName' in document) return [rowAsSpan(document, warn)];
  const columns = listed(document.meta).map((column) => text(object(column).name));
  if (!columns.includes('SpanId') || !columns.includes('SpanName')) return undefined;
  if (document.exception) throw new DecodeError("ClickHouse's query failed before its last row; export again");
  if (!Array.isArray(document.data)) throw unreadable('SpanId');
  return document.data.map((row) =>
    rowAsSpan(Array.isArray(row) ? Object.fromEntries(columns.map((name, i) => [name, row[i]])) : object(row), warn),
  );
}
