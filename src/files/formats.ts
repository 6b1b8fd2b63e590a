import { Readable } from 'node:stream';
import { decodeBatch } from '../otlp/batch.js';
import { convertRequest } from '../otlp/convert.js';
import { JsonBatch } from '../otlp/json-batch.js';
import { type JsonObject, object, objects, text } from '../otlp/json-document.js';
import type { Batch } from '../otlp/span.js';
import { type Chunks, looksBinary, peek, plainBytes } from './chunks.js';
import { CutLine, END_OF_LIST, isConsoleOutput, jsonDocuments } from './documents.js';
import type { Warn } from './exports/exported.js';
import { fromJaeger } from './exports/jaeger.js';
import { SpanSorter, spansIn } from './exports/span-lists.js';
import { framedMessages, protobufRequests } from './frames.js';
import { otherSignal } from './other-signals.js';
import type { Sessions } from './sessions/index.js';
import { NotSpans } from './skipped.js';
import { Faults } from './transcripts/faults.js';
import { fromTranscript } from './transcripts/transcript.js';
import { entriesOf, unwrapped } from './transcripts/turns.js';

/** Where a reader has got to. */
export interface Position {
  /** In the current file; 0 in a binary one. */
  line: number;
  /** Over all files. */
  transcripts: number;
  /** Hears of what is left out here. */
  warn: Warn;
  sessions: Sessions;
}

const MOST_UNKNOWN_LINES = 100;

const isRequest = (document: JsonObject): boolean =>
  ['resourceSpans', 'resource_spans', 'batches'].some((key) => key in document);

function requestsIn(document: JsonObject, position: Position, sorter: SpanSorter): JsonObject[] {
  const { warn } = position;
  // Tempo's and Jaeger's newer APIs wrap the request.
  const request = [document, object(document.trace), object(document.result)].find(isRequest);
  if (request) return [request];
  const spans = Array.isArray(document.messages) ? [] : spansIn(document, warn);
  for (const span of spans) sorter.add(span);
  if (spans.length > 0) return [];
  if (entriesOf(document)) return [fromTranscript(document, position.transcripts++, new Faults(warn))];
  const traces = Array.isArray(document.data) ? document.data.map(object) : [document];
  if (traces.every((trace) => 'traceID' in trace && objects(trace.spans, 'spans').length > 0))
    return traces.map(fromJaeger);
  if (Object.keys(document).length === 0) return [];
  throw new NotSpans(
    "not OTLP spans, a list of spans, an export from a tracing tool, a chat transcript or an agent's session log",
  );
}

/** Whether a document is one of a bare list of messages. Once a list has begun, so is an item of an unknown type. */
const isMessage = (document: JsonObject, begun: boolean): boolean =>
  'role' in document ||
  ((unwrapped(document).length > 0 || (begun && 'type' in document)) &&
    !entriesOf(document) &&
    spansIn(document, () => {}).length === 0);

/** A bare list of messages as a transcript. A fault names the line of its message. */
function fromMessages(messages: readonly [message: JsonObject, line: number][], position: Position): JsonObject {
  const faults = new Faults(position.warn);
  try {
    return fromTranscript({ messages: messages.map(([message]) => message) }, position.transcripts++, faults);
  } catch (error) {
    position.line = messages[faults.position - 1]?.[1] ?? position.line;
    throw error;
  }
}

const asBatches = (requests: readonly JsonObject[]): Batch[] => requests.map((request) => new JsonBatch(request));

/** The spans that the readers of logs have made so far. */
export const sessionBatches = ({ reading }: Sessions): Batch[] => asBatches(reading.requests.splice(0));

async function* jsonBatches(source: Chunks, position: Position): AsyncGenerator<Batch> {
  const { warn, sessions } = position;
  const [printed, chunks] = await isConsoleOutput(source);
  const skipped = printed ? () => warn('output other than spans is left out') : undefined;
  const sorter = new SpanSorter();
  const messages: [JsonObject, number][] = [];
  const flush = (): Batch[] => asBatches(messages.length > 0 ? [fromMessages(messages.splice(0), position)] : []);
  /** A log may open with lines of a type that is not known, so the first such line is a fault only if no log follows. */
  let fault: { error: unknown; line: number } | undefined;

  function batchesOf(document: JsonObject): Batch[] {
    const other = otherSignal(document);
    if (other) return [other];
    if (sessions.read(document)) {
      fault = undefined;
      return sessionBatches(sessions);
    }
    if (isMessage(document, messages.length > 0)) {
      messages.push([document, position.line]);
      return [];
    }
    try {
      return asBatches(requestsIn(document, position, sorter));
    } catch (error) {
      if (!(error instanceof NotSpans && text(document.type) && position.line <= MOST_UNKNOWN_LINES)) throw error;
      fault ??= { error, line: position.line };
      return [];
    }
  }

  try {
    for await (const document of jsonDocuments(chunks, position, skipped))
      yield* document === END_OF_LIST ? flush() : batchesOf(object(document));
  } catch (error) {
    fault ??= { error, line: position.line };
  }
  const cut = fault?.error instanceof CutLine && (sessions.claimed || fault.error.opensLog);
  if (cut) warn('the last line is incomplete, as when it is still being written, and is left out');
  sessions.endFile(cut);
  // A damaged file still gives the spans before the damage.
  for (const request of sorter.flush()) yield new JsonBatch(request);
  yield* sessionBatches(sessions);
  if (fault && !cut) {
    position.line = fault.line;
    throw fault.error;
  }
  yield* flush();
}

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
