import { createRequire } from 'node:module';
import kafkajs, { type Kafka, type SASLOptions } from 'kafkajs';
import { InputError } from '../config/input-error.js';
import type { KafkaSettings } from '../config/kafka.js';
import { readTls } from '../config/tls.js';
import { addCodecs } from './codecs.js';

addCodecs();

// kafkajs 2.2.4 sets a timer of a millisecond, without end, for each connection that has nothing waiting.
const queue = createRequire(import.meta.url)('kafkajs/src/network/requestQueue').prototype;
const schedule: () => void = queue.scheduleCheckPendingRequests;
queue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
  if (this.pending.length > 0) schedule.call(this);
};

export function createClient({ brokers, group, tls, sasl }: KafkaSettings): Kafka {
  const material = readTls(tls, 'kafka.tls');
  if (Boolean(sasl.username) !== Boolean(sasl.password))
    throw new InputError('kafka.sasl needs both a username and a password');
  return new kafkajs.Kafka({
    brokers,
    clientId: group,
    ssl: (tls.enabled || Object.keys(material).length > 0) && material,
    sasl: sasl.username ? (sasl as SASLOptions) : undefined,
    connectionTimeout: 10_000,
    // Longer troubles are ours to sit out, and to report.
    retry: { initialRetryTime: 20, retries: 3 },
    logLevel: kafkajs.logLevel.NOTHING,
  });
}

/** Refusals that go away by themselves, though kafkajs does not call them retriable. */
const PASSING = /CONCURRENT_TRANSACTIONS|LEADER_EPOCH|LOAD_IN_PROGRESS|NOT_COORDINATOR|NOT_AVAILABLE|REBALANCE/;

interface KafkaError {
  name?: string;
  /** The broker's name for it, if a broker gave it. */
  type?: string;
  retriable?: boolean;
  cause?: unknown;
  errors?: unknown[];
}

/** The error that kafkajs has wrapped in its own. */
export function rootOf(error: unknown): Error & KafkaError {
  const inner = (error as KafkaError).cause ?? (error as KafkaError).errors?.[0];
  return inner instanceof Error ? rootOf(inner) : (error as Error);
}

/** Whether the same request would fail again: we are fenced, not allowed, or wrong. */
export function isFinal(error: unknown): boolean {
  const { name, type, retriable } = rootOf(error);
  if (error instanceof InputError || name === 'KafkaJSSASLAuthenticationError') return true;
  return type !== undefined && !retriable && !PASSING.test(type);
}
