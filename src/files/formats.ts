import { Readable } from 'node:stream';
import { decodeBatch } from '../otlp/batch.js';
import { convertRequest } from '../otlp/convert.js';
import { JsonBatch } from '../otlp/json-batch.js';
import { type JsonObject, object, objects } from '../otlp/json-document.js';
import type { Batch } from '../otlp/span.js';
import { type Chunks, peek, plainBytes } from './chunks.js';
import { END_OF_LIST, jsonDocuments, NotSpans } from './documents.js';
import { framedMessages, protobufRequests } from './frames.js';
import { fromJaeger } from './jaeger.js';
import { fromTranscript } from './transcript.js';

/** Where a reader has got to. */
export interface Position {
  /** In the current file; 0 in a binary one. */
  line: number;
  /** Over all files. */
  transcripts: number;
}

const isRequest = (document: JsonObject): boolean =>
  ['resourceSpans', 'resource_spans', 'batches'].some((key) => key in document);

function requestsIn(document: JsonObject, position: Position): JsonObject[] {
  // Tempo's and Jaeger's newer APIs wrap the request.
  const request = [document, object(document.trace), object(document.result)].find(isRequest);
  if (request) return [request];
  if (Array.isArray(document.messages)) return [fromTranscript(document, position.transcripts++)];
  const traces = Array.isArray(document.data) ? document.data.map(object) : [document];
  if (traces.every((trace) => 'traceID' in trace && objects(trace.spans, 'spans').length > 0))
    return traces.map(fromJaeger);
  // The Collector's file exporter can write all three signals to one file.
  if (Object.keys(document).every((key) => key === 'resourceLogs' || key === 'resourceMetrics')) return [];
  throw new NotSpans('not OTLP spans, a Jaeger or Tempo download, or a chat transcript');
}

async function* jsonBatches(chunks: Chunks, position: Position): AsyncGenerator<Batch> {
  // A transcript may be a bare list of messages.
  const messages: JsonObject[] = [];
  const flush = (): Batch[] =>
    messages.length ? [new JsonBatch(fromTranscript({ messages: messages.splice(0) }, position.transcripts++))] : [];
  for await (const document of jsonDocuments(chunks, position)) {
    if (document === END_OF_LIST) yield* flush();
    else if ('role' in object(document)) messages.push(object(document));
    else for (const request of requestsIn(object(document), position)) yield new JsonBatch(request);
  }
  yield* flush();
}

/** Text has no such control characters, and a protobuf request soon has the tag of a scope or a value. */
const looksBinary = (head: Buffer): boolean => head.subarray(0, 512).some((byte) => byte < 0x09 || byte === 0x12);

/** The requests in a stream, whose form is told by its content. Each encodes as OTLP JSON. */
export async function* batchesIn(source: Chunks, position: Position, framed = false): AsyncGenerator<Batch> {
  const [head, chunks] = await peek(await plainBytes(source), 512);
  if (head[0] === 0x0a && looksBinary(head)) {
    for await (const request of protobufRequests(chunks)) {
      const { spans, encode } = decodeBatch(request, 'protobuf');
      yield { spans, encode: (additions) => convertRequest(encode(additions), 'protobuf', 'json') };
    }
  } else if (!framed && head[0]! < 0x09 && [0x0a, 0x28, 0x7b].includes(head[4]!)) {
    for await (const message of framedMessages(chunks)) yield* batchesIn(Readable.from(message), position, true);
  } else yield* jsonBatches(chunks, framed ? { ...position } : position);
}
