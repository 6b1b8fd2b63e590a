import { State, stateOf, type Update } from '../archive/state.js';
import type { Connection } from '../kafka/connection.js';
import { envelope, openEnvelope } from '../kafka/envelope.js';
import { type ConsumerRecord, collectRange } from '../kafka/read.js';
import { roomIn, type Topics } from '../kafka/topics.js';
import type { ProducerRecord } from '../kafka/write.js';
import { sharedTurns } from '../service/scheduling.js';
import { RETRY_MS, TopicCopy } from './topic-copy.js';

export const stateRecords = ({ names }: Topics, updates: readonly Update[]): ProducerRecord[] =>
  updates.map(([kind, key, value]) => ({
    topic: names.state,
    partition: 0,
    key: `${kind} ${key}`,
    value: value === null ? null : envelope({ value }),
  }));

/** The state in a compacted topic. Beside the leader's writes, any partition adds its alarms. */
export class TopicState extends TopicCopy {
  readonly state = new State((updates) => this.store(updates, []));
  /** With none, the copy is replaced by what the topic has. */
  private offset: number | undefined;
  /** It counts up when the copy can no longer be trusted. */
  private epoch = 0;
  /** How many of our own records have yet to be read back, by key. Each is older than what the copy has. */
  private readonly unread = new Map<string, number>();

  constructor(
    private readonly connection: Connection,
    private readonly topics: Topics,
  ) {
    super();
  }

  /** Takes in all that has been written so far. */
  readonly catchUp: () => Promise<void> = sharedTurns(async () => {
    const { offset: from, epoch } = this;
    const place = { topic: this.topics.names.state, partition: 0 };
    const { records, next } = await collectRange(this.connection, place, { from, ms: RETRY_MS });
    if (epoch !== this.epoch) return;
    const updates = records.flatMap((record) => this.updateIn(record));
    this.state.apply(from === undefined && !this.leading ? this.state.differenceTo(stateOf(updates)) : updates);
    this.offset = next;
  });

  invalidate(): void {
    this.epoch++;
    this.offset = undefined;
    this.unread.clear();
  }

  /** Writes some updates and other records in one transaction. */
  writeWith(updates: readonly Update[], others: readonly ProducerRecord[]): void {
    this.store(updates, others);
    this.state.apply(updates);
  }

  private store(updates: readonly Update[], others: readonly ProducerRecord[]): void {
    const records = stateRecords(this.topics, updates);
    // Kafka would refuse it, and with it the spans of the same transaction.
    if (records.some(({ topic, value }) => (value?.length ?? 0) > roomIn(this.topics, topic)))
      throw new Error(`a record is larger than the max.message.bytes of ${this.topics.names.state}`);
    this.send([...records, ...others]);
    for (const { key } of records) this.unread.set(String(key), (this.unread.get(String(key)) ?? 0) + 1);
  }

  private updateIn({ key, value }: ConsumerRecord): Update[] {
    const name = String(key);
    const own = this.unread.get(name);
    if (own === 1) this.unread.delete(name);
    else if (own) this.unread.set(name, own - 1);
    const [, kind, rest] = /^(\w+) (.*)$/s.exec(name) ?? [];
    const head = value ? openEnvelope<{ value: unknown }>(value, this.topics.names.state)?.head : { value: null };
    return own || !kind || head?.value === undefined ? [] : [[kind, rest!, head.value]];
  }
}
