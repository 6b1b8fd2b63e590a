import { setImmediate } from 'node:timers/promises';
import { partitionOf } from '../kafka/partitioner.js';
import { groupBy } from '../ml/collections.js';
import { decodeBatch } from '../otlp/batch.js';
import { convertRequest } from '../otlp/convert.js';
import { DecodeError } from '../otlp/limits.js';
import { memberFrames } from '../otlp/members.js';
import { type ProtoSpan, scanSpans } from '../otlp/proto-scan.js';
import { selectSpans } from '../otlp/proto-select.js';
import type { Encoding } from '../otlp/span.js';

const SLICE_SPANS = 2000;

export interface Request {
  bytes: Buffer;
  spans: ProtoSpan[];
}

/** Within a group every request is protobuf, which can be split and joined without being decoded. Throws a DecodeError. */
export function openRequest(given: Buffer, encoding: Encoding): Request {
  if (encoding === 'json' && decodeBatch(given, 'json').spans.length === 0)
    return { bytes: Buffer.alloc(0), spans: [] };
  try {
    const bytes = convertRequest(given, encoding, 'protobuf');
    return { bytes, spans: scanSpans(bytes) };
  } catch (error) {
    throw error instanceof DecodeError ? error : new DecodeError('not valid OTLP JSON: a field has the wrong type');
  }
}

/** A record does not say how it is encoded, and a line break before JSON looks like the start of protobuf. */
export function openRecord(value: Buffer): Request {
  const maybeJson = /^\ufeff?\s*\{/.test(value.toString('utf8', 0, 64));
  let request: Request;
  try {
    request = openRequest(value, maybeJson ? 'json' : 'protobuf');
  } catch (error) {
    if (!maybeJson || value[0] !== 0x0a) throw error;
    request = openRequest(value, 'protobuf');
  }
  if (request.spans.length === 0 && value.length > 0) throw new DecodeError('it holds no OTLP spans');
  return request;
}

/** A protobuf request as several of at most `size` spans. It is cut without reading a span, which is the slow part. */
export function* piecesOf(bytes: Buffer, size: number): Generator<Buffer> {
  const piece: Pick<ProtoSpan, 'frame'>[] = [];
  let count = 0;
  for (const frame of memberFrames(bytes)) {
    count++;
    if (piece.length === size) yield selectSpans(bytes, piece.splice(0) as ProtoSpan[]);
    piece.push({ frame });
  }
  yield count > size ? selectSpans(bytes, piece as ProtoSpan[]) : bytes;
}

/** Spans in slices that are each a short while's work. A trace stays whole, and keeps its order. */
function slicesOf(spans: readonly ProtoSpan[]): (readonly ProtoSpan[])[] {
  if (spans.length <= SLICE_SPANS) return [spans];
  const slices: ProtoSpan[][] = [[]];
  for (const trace of groupBy(spans, ({ traceId }) => traceId).values()) {
    if (slices.at(-1)!.length >= SLICE_SPANS) slices.push([]);
    for (const span of trace) slices.at(-1)!.push(span);
  }
  return slices.map((slice) => slice.sort((a, b) => a.frame.at - b.frame.at));
}

/** Spans by the partition that their trace belongs to. Between the slices of a large request, other work gets its turn. */
export async function* slicesByPartition(
  spans: readonly ProtoSpan[],
  partitions: number,
): AsyncGenerator<[partition: number, spans: readonly ProtoSpan[]]> {
  const large = spans.length > SLICE_SPANS;
  if (large) await setImmediate();
  for (const [partition, own] of groupBy(spans, ({ traceId }) => partitionOf(traceId, partitions)))
    for (const slice of slicesOf(own)) {
      if (large) await setImmediate();
      yield [partition, slice];
    }
}

/** A trace id as a record's key. Valid ones have 32 characters. */
export const keyOf = (trace: string): string => trace.slice(0, 200);
