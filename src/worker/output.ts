import { causeOf } from '../config/input-error.js';
import { PART_BYTES } from '../kafka/envelope.js';
import { partitionOf } from '../kafka/partitioner.js';
import { roomIn, type Topics } from '../kafka/topics.js';
import type { ProducerRecord } from '../kafka/write.js';
import { convertRequest } from '../otlp/convert.js';
import { DecodeError } from '../otlp/limits.js';
import { countSpans, halve, unscored } from '../otlp/proto-select.js';
import type { Context } from '../service/context.js';
import type { Destination } from '../service/export/destination.js';
import { HttpError } from '../service/http-error.js';
import { keyOf } from './requests.js';

/** An export request in protobuf, on its way out. */
export interface Scored {
  bytes: Buffer;
  spans: number;
  trace: string;
}

type DeadLetterCause = 'undecodable' | 'size' | 'rejected';
type Delivery = { records: ProducerRecord[]; spans: number };
type Pause = (ms: number) => Promise<void>;

/** Under the 4 MiB that gRPC servers commonly take. */
const EXPORT_BYTES = 3 * 1024 * 1024;
const LONGEST_PAUSE_MS = 5000;

/** Where scored spans go: into records of the output topic, or to an OTLP destination. */
export class Output {
  constructor(
    private readonly context: Context,
    private readonly topics: Topics,
    readonly destination: Destination | undefined,
  ) {}

  get name(): string {
    return this.topics.names.output ? `the topic ${this.topics.names.output}` : this.destination!.name;
  }

  /** A request as a record of the output topic. Nothing, if it does not fit. */
  recordFor(bytes: Buffer, trace: string, room = Number.POSITIVE_INFINITY): ProducerRecord | undefined {
    const { names, outputPartitions } = this.topics;
    const encoding = this.context.config.export.encoding === 'json' ? 'json' : 'protobuf';
    const value = convertRequest(bytes, 'protobuf', encoding);
    if (value.length > Math.min(room, roomIn(this.topics, names.output!))) return undefined;
    return { topic: names.output!, partition: partitionOf(trace, outputPartitions), key: keyOf(trace), value };
  }

  /** A record for the dead-letter topic. Where even that is too small, its headers say where the original is. */
  deadLetter(value: Buffer, cause: DeadLetterCause, detail: string, origin: string): ProducerRecord {
    const topic = this.topics.names.deadLetters;
    this.context.metrics.kafka_dead_letters_total.inc({ cause });
    this.context.log.recurring({ origin, topic }, `a record went to the dead-letter topic (${cause})`);
    const headers = { cause, detail: Buffer.from(detail).toString('utf8', 0, 100), origin };
    const fits = value.length <= roomIn(this.topics, topic);
    return { topic, partition: 0, key: null, value: fits ? value : Buffer.alloc(0), headers };
  }

  /**
   * Gives the records to commit, and how many spans are thereby exported. A destination is sent the spans now, and is
   * waited for as long as it takes. `pause` throws to give up.
   */
  async deliver(requests: readonly Scored[], origin: string, pause: Pause): Promise<Delivery> {
    const done: Delivery = { records: [], spans: requests.reduce((sum, { spans }) => sum + spans, 0) };
    // What is refused is split by span, then tried without our attributes, and only then given up.
    const emit = async (bytes: Buffer, trace: string, cause: DeadLetterCause, attempt: Attempt): Promise<void> => {
      const rejection = await rejectionOf(attempt, bytes, trace);
      if (!rejection) return;
      const halves = halve(bytes);
      if (halves) for (const half of halves) await emit(half, trace, cause, attempt);
      else if (unscored(bytes) !== bytes && !(await rejectionOf(attempt, unscored(bytes), trace)))
        this.context.metrics.spans_unscored_total.inc({ cause: 'size' });
      else {
        done.spans--;
        done.records.push(this.deadLetter(bytes, cause, rejection, origin));
      }
    };
    if (this.topics.names.output) {
      const fit: Attempt = (bytes, trace) => {
        // Readers of the topic need no more than their default limits, unless one span is larger.
        const record = this.recordFor(bytes, trace, bytes.length > PART_BYTES && countSpans(bytes) > 1 ? 0 : undefined);
        if (record) done.records.push(record);
        return record ? undefined : 'the span is larger than the max.message.bytes of the output topic';
      };
      for (const { bytes, trace } of requests) await emit(bytes, trace, 'size', fit);
    } else {
      const send: Attempt = async (bytes) => {
        const { rejected = 0, rejection } = await this.send(bytes, pause);
        done.spans -= rejected;
        return rejection;
      };
      for (const bytes of joined(requests)) await emit(bytes, '', 'rejected', send);
    }
    return done;
  }

  private async send(bytes: Buffer, pause: Pause): Promise<{ rejected?: number; rejection?: string }> {
    const { metrics, log } = this.context;
    for (let wait = 100; ; wait = Math.min(LONGEST_PAUSE_MS, 2 * wait)) {
      try {
        const { partialSuccess } = await this.destination!.send(bytes, 'protobuf');
        return { rejected: partialSuccess?.rejected ?? 0 };
      } catch (error) {
        if (error instanceof DecodeError) throw error;
        const failure = error instanceof HttpError ? error : new HttpError(503, causeOf(error));
        // Only these speak of the spans. A wrong token or path will be mended, and the spans wait for that in Kafka.
        const final = failure.status === 400 || failure.status === 413;
        metrics.export_failures_total.inc({ retryable: String(!final) });
        if (final) return { rejection: failure.forLog };
        log.recurring({ cause: failure.forLog }, 'the destination did not take the spans; they wait in Kafka');
        await pause(Math.max(wait, Math.min(60_000, 1000 * Number(failure.retryAfter)) || 0));
      }
    }
  }
}

/** Tries to get a request out, and says what is wrong with it if it cannot. */
type Attempt = (bytes: Buffer, trace: string) => string | undefined | Promise<string | undefined>;

/** Damage that shows only when a request is converted to JSON is a rejection too, or it would block its partition. */
async function rejectionOf(attempt: Attempt, bytes: Buffer, trace: string): Promise<string | undefined> {
  try {
    return await attempt(bytes, trace);
  } catch (error) {
    if (error instanceof DecodeError) return error.message;
    throw error;
  }
}

/** Protobuf requests laid end to end are one request. */
function* joined(requests: readonly Scored[]): Generator<Buffer> {
  let parts: Buffer[] = [];
  let size = 0;
  for (const { bytes } of requests) {
    if (size > 0 && size + bytes.length > EXPORT_BYTES) {
      yield Buffer.concat(parts);
      [parts, size] = [[], 0];
    }
    parts.push(bytes);
    size += bytes.length;
  }
  if (size > 0) yield Buffer.concat(parts);
}
