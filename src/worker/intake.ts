import { causeOf } from '../config/input-error.js';
import type { Connection } from '../kafka/connection.js';
import { type Outgoing, produce } from '../kafka/write.js';
import { selectSpans, splitRequest } from '../otlp/proto-select.js';
import type { Context } from '../service/context.js';
import { Refusal } from '../service/refusal.js';
import type { Relay } from '../service/relay.js';
import type { Output } from './output.js';
import { byPartition, keyOf, openRequest } from './requests.js';
import { PART_BYTES } from './stamp.js';
import { roomIn, type Topics } from './topics.js';

/** Less than the ten seconds that an SDK waits. */
const PATIENCE_MS = 5000;

/** Writes records outside any transaction, or throws a Refusal that the sender will retry. */
export async function store(connection: Connection, records: readonly Outgoing[], { limits }: Topics): Promise<void> {
  try {
    await produce(connection, records, limits, { ms: PATIENCE_MS });
  } catch (error) {
    throw new Refusal(503, `Kafka did not take the records: ${causeOf(error)}`, '1');
  }
}

/** Takes requests on a worker's own port into the input topic, keyed as the Collector keys them. */
export function createIntake({ metrics }: Context, topics: Topics, connection: Connection, output: Output): Relay {
  const topic = topics.names.input;
  const room = roomIn(topics, topic);
  return async (request, encoding) => {
    const { bytes, spans } = openRequest(request, encoding);
    const records: Outgoing[] = [];
    const direct: Buffer[] = [];
    let [unscored, refused] = [0, 0];
    for (const [partition, own] of byPartition(spans, topics.partitions)) {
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
        if (!(error instanceof Refusal && error.status === 413)) throw error;
        refused++;
      });
    }
    await store(connection, records, topics);
    metrics.spans_unscored_total.inc({ cause: 'size' }, unscored - refused);
    metrics.spans_refused_total.inc(refused);
    const errorMessage = `a span is larger than the ${room} bytes that the topic ${topic} takes (max.message.bytes)`;
    return refused > 0 ? { partialSuccess: { rejectedSpans: String(refused), errorMessage } } : {};
  };
}
