import { Readable } from 'node:stream';
import { decodeBatch } from '../otlp/batch.js';
import { convertRequest } from '../otlp/convert.js';
import { JsonBatch } from '../otlp/json-batch.js';
import { type JsonObject, object, objects } from '../otlp/json-document.js';
import type { Batch } from '../otlp/span.js';
import { type Chunks, peek, plainBytes } from './chunks.js';
import { END_OF_LIST, isConsoleOutput, jsonDocuments, NotSpans } from './documents.js';
import type { Warn } from './exported.js';
import { framedMessages, protobufRequests } from './frames.js';
import { fromJaeger } from './jaeger.js';
import { otherSignal } from './other-signals.js';
import { SpanSorter, spansIn } from './span-lists.js';
import { fromTranscript } from './transcript.js';
import { Faults } from './transcript-faults.js';
import { entriesOf, unwrapped } from './transcript-turns.js';

/** Where a reader has got to. */
export interface Position {
  /** In the current file; 0 in a binary one. */
  line: number;
  /** Over all files. */
  transcripts: number;
  /** Hears of what is left out here. */
  warn?: Warn;
}

const isRequest = (document: JsonObject): boolean =>
  ['resourceSpans', 'resource_spans', 'batches'].some((key) => key in document);

function requestsIn(document: JsonObject, position: Position, sorter: SpanSorter, warn: Warn): JsonObject[] {
  // Tempo's and Jaeger's newer APIs wrap the request.
  const request = [document, object(document.trace), object(document.result)].find(isRequest);
  if (request) return [request];
  const spans = Array.isArray(document.messages) ? [] : spansIn(document, warn);
  if (spans.length > 0) return spans.flatMap((span) => sorter.add(span));
  if (entriesOf(document)) return [fromTranscript(document, position.transcripts++, new Faults(warn))];
  const traces = Array.isArray(document.data) ? document.data.map(object) : [document];
  if (traces.every((trace) => 'traceID' in trace && objects(trace.spans, 'spans').length > 0))
    return traces.map(fromJaeger);
  if (Object.keys(document).length === 0) return [];
  throw new NotSpans(
    'not OTLP spans, a list of spans, a download from Jaeger, Tempo, Langfuse or Phoenix, or a chat transcript',
  );
}

/** Whether a document is one of a bare list of messages. Once a list has begun, so is an item of an unknown type. */
const isMessage = (document: JsonObject, begun: boolean): boolean =>
  'role' in document ||
  ((unwrapped(document).length > 0 || (begun && 'type' in document)) &&
    !entriesOf(document) &&
    spansIn(document, () => {}).length === 0);

async function* jsonBatches(source: Chunks, position: Position): AsyncGenerator<Batch> {
  const warn: Warn = (message) => position.warn?.(message);
  const [printed, chunks] = await isConsoleOutput(source);
  const skipped = printed ? () => warn('output other than spans is left out') : undefined;
  const sorter = new SpanSorter();
  const messages: JsonObject[] = [];
  const flush = (): Batch[] =>
    messages.length
      ? [new JsonBatch(fromTranscript({ messages: messages.splice(0) }, position.transcripts++, new Faults(warn)))]
      : [];
  try {
    for await (const document of jsonDocuments(chunks, position, skipped)) {
      const other = otherSignal(object(document));
      if (other) yield other;
      else if (document === END_OF_LIST) yield* flush();
      else if (isMessage(object(document), messages.length > 0)) messages.push(object(document));
      else for (const request of requestsIn(object(document), position, sorter, warn)) yield new JsonBatch(request);
    }
  } catch (error) {
    // A damaged file still gives the spans before the damage.
    for (const request of sorter.flush()) yield new JsonBatch(request);
    throw error;
  }
  for (const request of sorter.flush()) yield new JsonBatch(request);
  yield* flush();
}

/** Text has no such control characters, and a protobuf request soon has the tag of a scope or a value. */
const looksBinary = (head: Buffer): boolean => head.subarray(0, 512).some((byte) => byte < 0x09 || byte === 0x12);

/** The requests in a stream, whose form is told by its content. Each encodes as OTLP JSON. */
export async function* batchesIn(source: Chunks, position: Position, framed = false): AsyncGenerator<Batch> {
  const [head, chunks] = await peek(await plainBytes(source), 512);
  if (head[0] === 0x0a && looksBinary(head)) {
    for await (const request of protobufRequests(chunks)) {
      const other = otherSignal(request);
      const { spans, encode } = other ?? decodeBatch(request, 'protobuf');
      yield other ?? { spans, encode: (additions) => convertRequest(encode(additions), 'protobuf', 'json') };
    }
  } else if (!framed && head[0]! < 0x09 && [0x0a, 0x28, 0x7b].includes(head[4]!)) {
    for await (const message of framedMessages(chunks)) yield* batchesIn(Readable.from(message), position, true);
  } else yield* jsonBatches(chunks, framed ? { ...position } : position);
}
