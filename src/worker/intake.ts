import { causeOf } from '../config/input-error.js';
import type { Connection } from '../kafka/connection.js';
import { PART_BYTES } from '../kafka/envelope.js';
import { roomIn, type Topics } from '../kafka/topics.js';
import { type ProducerRecord, produce } from '../kafka/write.js';
import type { ProtoSpan } from '../otlp/proto-scan.js';
import { selectSpans, splitRequest } from '../otlp/proto-select.js';
import type { Encoding } from '../otlp/span.js';
import type { Context } from '../service/context.js';
import { HttpError } from '../service/http-error.js';
import type { Relay } from '../service/ingest/relay.js';
import { asProtobuf } from './convert.js';
import type { Output } from './output.js';
import { keyOf, openRequest, piecesOf, slicesByPartition } from './requests.js';

/** Less than the ten seconds that an SDK waits. */
const RETRY_MS = 5000;
const PIECE_SPANS = 10_000;

/** Writes records outside any transaction, or throws an HttpError that the sender will retry. */
export async function store(connection: Connection, records: ProducerRecord[], { limits }: Topics): Promise<void> {
  try {
    await produce(connection, records, limits, { ms: RETRY_MS });
  } catch (error) {
    throw new HttpError(503, `Kafka did not take the records: ${causeOf(error)}`, '1');
  }
}

async function* slicesIn(
  request: Buffer,
  encoding: Encoding,
  partitions: number,
): AsyncGenerator<[partition: number, spans: readonly ProtoSpan[], bytes: Buffer]> {
  for (const piece of piecesOf(encoding === 'json' ? await asProtobuf(request) : request, PIECE_SPANS)) {
    const { bytes, spans } = openRequest(piece, 'protobuf');
    for await (const slice of slicesByPartition(spans, partitions)) yield [...slice, bytes];
  }
}

/** Takes requests on a worker's own port into the input topic, keyed as the Collector keys them. */
export function createIntake({ metrics }: Context, topics: Topics, connection: Connection, output: Output): Relay {
  const topic = topics.names.input;
  const room = roomIn(topics, topic);
  return async (request, encoding) => {
    const records: ProducerRecord[] = [];
    const direct: Buffer[] = [];
    let [unscored, refused] = [0, 0];
    for await (const [partition, own, bytes] of slicesIn(request, encoding, topics.partitions)) {
      const key = keyOf(own[0]!.traceId);
      for (const value of splitRequest(selectSpans(bytes, own), Math.min(room, PART_BYTES))) {
        if (value.length <= room) {
          records.push({ topic, partition, key, value });
          continue;
        }
        const bypass = topics.names.output && output.recordFor(value, key);
        if (bypass) records.push(bypass);
        else if (output.destination) direct.push(value);
        else refused++;
        unscored++;
      }
    }
    for (const value of direct) {
      await output.destination!.send(value, 'protobuf').catch((error: unknown) => {
        if (!(error instanceof HttpError && error.status === 413)) throw error;
        refused++;
      });
    }
    await store(connection, records, topics);
    metrics.spans_unscored_total.inc({ cause: 'size' }, unscored - refused);
    metrics.spans_refused_total.inc(refused);
    const errorMessage = `a span is larger than the ${room} bytes that the topic ${topic} takes (max.message.bytes)`;
    return refused > 0 ? { partialSuccess: { rejected: refused, errorMessage } } : {};
  };
}
