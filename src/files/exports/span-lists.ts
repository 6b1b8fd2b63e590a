// Exports that list spans one by one, in any order, and not as OTLP requests.
import { groupBy } from '../../ml/collections.js';
import { type JsonObject, object } from '../../otlp/json-document.js';
import { ExternalSort } from '../external-sort.js';
import { rowsAsSpans } from './clickhouse.js';
import { listed, snakeCased, type Warn } from './exported.js';
import { type ExportedSpan, fromFlatSpan } from './flat-span.js';
import { observationAsSpan } from './langfuse.js';
import { runAsSpans } from './langsmith.js';
import { traceAsSpans } from './mlflow.js';

/** Stands for what was understood and gives no span, so that its document is not taken for one of another form. */
const LEFT_OUT: ExportedSpan = { traceId: '', end: 0, resourceSpans: {} };

const PAGE_FIELD = /^(?:runs|traces|items|parsed_query|next_page_token|\w*cursors?)$/;

/** Over OTLP a span is sent only once it has ended. To read one earlier would pass it off as a call that went well. */
function ifEnded(flat: JsonObject, warn: Warn): ExportedSpan {
  const span = flat.end_time ? fromFlatSpan(flat, warn) : undefined;
  if (!span) warn(flat.end_time ? 'a span without an id is left out' : 'a span that had not ended is left out');
  return span ?? LEFT_OUT;
}

/** The spans of a document, which is one span, a trace, or a page of either. */
export function spansIn(document: JsonObject, warn: Warn, holder: JsonObject = {}): ExportedSpan[] {
  const known = runAsSpans(document, warn) ?? traceAsSpans(document, warn) ?? rowsAsSpans(document, warn);
  if (known) return known.length > 0 ? known.map((flat) => ifEnded(flat, warn)) : [LEFT_OUT];
  const own = fromFlatSpan(observationAsSpan(document, holder) ?? document, warn, holder.trace_id);
  if (own) return [own];
  const trace = { ...snakeCased(document.trace), ...snakeCased(document) };
  const items = trace.observations ?? trace.spans ?? trace.traces ?? trace.data ?? trace.runs ?? trace.items;
  // The last page of a query may be empty.
  if (Array.isArray(items) && items.length === 0 && Object.keys(trace).every((key) => PAGE_FIELD.test(key)))
    return [LEFT_OUT];
  const found = listed(items).map((item) => spansIn(object(item), warn, trace));
  const spans = found.flat();
  if (spans.length === 0) return spans;
  if (found.some((some) => some.length === 0)) warn('an entry in a list of spans is left out, as it is no span');
  if (listed(trace.scores).length > 0) warn("Langfuse's scores are not read; give outcomes in a label file");
  return spans;
}

/** Spans held in memory at once. */
const HELD = 5000;

const requestsOf = (spans: ExportedSpan[]): JsonObject[] =>
  [...groupBy(spans, ({ traceId }) => traceId).values()].map((trace) => ({
    // Under this spelling the request's reader also mends Phoenix's `string_value` and the like.
    resource_spans: trace.map(({ resourceSpans }) => resourceSpans),
  }));

/** Puts spans back as they would have arrived: in the order in which they ended, with a request for each trace. */
export class SpanSorter {
  private readonly sort = new ExternalSort<ExportedSpan>(({ end }) => end, HELD);

  /** No request is ready before `flush`, since the last span of a file may be the first that ended. */
  add(span: ExportedSpan): void {
    if (span !== LEFT_OUT) this.sort.add(span);
  }

  *flush(): Generator<JsonObject> {
    const held: ExportedSpan[] = [];
    for (const span of this.sort.drain()) if (held.push(span) === HELD) yield* requestsOf(held.splice(0));
    yield* requestsOf(held);
  }
}
