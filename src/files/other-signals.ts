// The Collector's file and S3 exporters can put logs and metrics beside spans. Of those, only GenAI log events are read.
import type { JsonObject } from '../otlp/json-document.js';
import { decodingLogs, jsonEvents } from '../otlp/logs.js';
import { signalOf } from '../otlp/members.js';
import type { Batch, LogEvent } from '../otlp/span.js';
import { finish } from '../otlp/work.js';
import { type Chunks, looksBinary, plainBytes } from './chunks.js';

const logBatch = (logs: LogEvent[]): Batch => ({ spans: [], logs, encode: () => Buffer.from('{}') });

/** Nothing, unless a request holds logs or metrics, and no spans. */
export function otherSignal(request: Buffer | JsonObject): Batch | undefined {
  if (Buffer.isBuffer(request)) {
    const signal = signalOf(request);
    if (signal === 'traces') return undefined;
    return logBatch(signal === 'logs' ? finish(decodingLogs(request, 'protobuf')) : []);
  }
  const keys = Object.keys(request);
  const other = keys.length > 0 && keys.every((key) => /^resource(?:Logs|Metrics|_logs|_metrics)$/.test(key));
  return other ? logBatch(finish(jsonEvents(request))) : undefined;
}

const MARKS = ['"resourceLogs"', '"resource_logs"'].map((mark) => Buffer.from(mark));

/** False if a file surely holds no logs. It parses nothing, and so costs a small part of a reading. */
export async function mayHoldLogs(source: Chunks): Promise<boolean> {
  let tail: Buffer | undefined;
  for await (const chunk of await plainBytes(source)) {
    // Only reading tells what a binary file holds.
    if (!tail && looksBinary(chunk)) return true;
    const seam = Buffer.concat([tail ?? chunk.subarray(0, 0), chunk.subarray(0, 16)]);
    if (MARKS.some((mark) => seam.includes(mark) || chunk.includes(mark))) return true;
    tail = chunk.subarray(-16);
  }
  return false;
}
