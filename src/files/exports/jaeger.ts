import { groupBy } from '../../ml/collections.js';
import { type JsonObject, object, objects, text } from '../../otlp/json-document.js';
import { nanoseconds, toAttributes } from '../otlp-json.js';

export const SPAN_KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];

const tagsOf = (tags: unknown): JsonObject =>
  Object.fromEntries(objects(tags, 'tags').map(({ key, value }) => [text(key), value]));

/** Jaeger drops an id's leading zeros. */
const ids = ({ traceID, spanID }: JsonObject): { traceId: string; spanId: string } => ({
  traceId: text(traceID).padStart(32, '0'),
  spanId: text(spanID).padStart(16, '0'),
});

function toScopeSpans(span: JsonObject): JsonObject {
  // Jaeger keeps in tags what OTLP has fields for.
  const {
    'span.kind': kind,
    'otel.scope.name': scope,
    'otel.library.name': library,
    'otel.scope.version': version,
    'otel.status_code': status,
    'otel.status_description': message,
    error,
    ...tags
  } = tagsOf(span.tags);
  const references = objects(span.references, 'references');
  const parent = references.find(
    ({ refType, traceID }) => refType === 'CHILD_OF' && (traceID ?? span.traceID) === span.traceID,
  );
  const start = Number(span.startTime);
  const converted = {
    ...ids(span),
    parentSpanId: parent ? ids(parent).spanId : text(span.parentSpanID),
    name: text(span.operationName),
    kind: Math.max(0, SPAN_KINDS.indexOf(text(kind))),
    startTimeUnixNano: nanoseconds(start),
    endTimeUnixNano: nanoseconds(start + Number(span.duration)),
    attributes: toAttributes(tags),
    events: objects(span.logs, 'logs').map(({ timestamp, fields }) => {
      const { event, ...rest } = tagsOf(fields);
      return { timeUnixNano: nanoseconds(Number(timestamp)), name: text(event), attributes: toAttributes(rest) };
    }),
    links: references.filter((reference) => reference !== parent).map(ids),
    status: { code: status === 'ERROR' || error === true ? 2 : status === 'OK' ? 1 : 0, message: text(message) },
  };
  return { scope: { name: text(scope ?? library), version: text(version) }, spans: [converted] };
}

/** One trace, as Jaeger's UI and API give it, as an export request. */
export function fromJaeger(trace: JsonObject): JsonObject {
  const processOf = (span: JsonObject): unknown => span.process ?? object(trace.processes)[text(span.processID)];
  const byProcess = groupBy(objects(trace.spans, 'spans'), processOf);
  const resourceSpans = [...byProcess].map(([process, spans]) => ({
    resource: {
      attributes: toAttributes({ ...tagsOf(object(process).tags), 'service.name': object(process).serviceName }),
    },
    scopeSpans: spans.map(toScopeSpans),
  }));
  return { resourceSpans };
}
