import { State, stateOf, type Update } from '../archive/state.js';
import type { Connection } from '../kafka/connection.js';
import { type ConsumerRecord, readRange } from '../kafka/read.js';
import type { ProducerRecord } from '../kafka/write.js';
import { sharedTurns } from '../service/one-at-a-time.js';
import { envelope, openEnvelope } from './envelope.js';
import type { Commit } from './registry-store.js';
import { roomIn, type Topics } from './topics.js';

const RETRY_MS = 10_000;

export const stateRecords = ({ names }: Topics, updates: readonly Update[]): ProducerRecord[] =>
  updates.map(([kind, key, value]) => ({
    topic: names.state,
    partition: 0,
    key: `${kind} ${key}`,
    value: value === null ? null : envelope({ value }),
  }));

/** The state in a compacted topic. Every worker holds a copy. The leader writes it, and any partition adds its alarms. */
export class TopicState {
  readonly state = new State((updates) => this.store(updates, []));
  /** With none, the copy is replaced by what the topic has. */
  private offset: number | undefined;
  /** It counts up when the copy can no longer be trusted. */
  private epoch = 0;
  private commit: Commit | undefined;
  private writing: Promise<unknown> = Promise.resolve();
  /** How many of our own records have yet to be read back, by key. Each is older than what the copy has. */
  private readonly unread = new Map<string, number>();

  constructor(
    private readonly connection: Connection,
    private readonly topics: Topics,
  ) {}

  get leading(): boolean {
    return this.commit !== undefined;
  }

  /** Takes in all that has been written so far. */
  readonly catchUp: () => Promise<void> = sharedTurns(async () => {
    const { offset: from, epoch } = this;
    const topic = this.topics.names.state;
    const records: ConsumerRecord[] = [];
    const next = await readRange(this.connection, { topic, partition: 0 }, (record) => records.push(record), {
      from,
      ms: RETRY_MS,
    });
    if (epoch !== this.epoch) return;
    const updates = records.flatMap((record) => this.updateIn(record));
    this.state.apply(from === undefined && !this.leading ? this.state.differenceTo(stateOf(updates)) : updates);
    this.offset = next;
  });

  /** Call after `catchUp`, once the leader before has been fenced. */
  lead(commit: Commit): void {
    this.commit = commit;
    this.writing = Promise.resolve();
  }

  resign(commit: Commit): void {
    if (commit !== this.commit) return;
    this.commit = undefined;
    this.invalidate();
  }

  /** The copy may have something that the topic has not, so the next `catchUp` starts afresh. */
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

  /** Resolves once all that was written is committed. */
  async flush(): Promise<void> {
    await this.writing;
  }

  private store(updates: readonly Update[], others: readonly ProducerRecord[]): void {
    if (!this.commit) throw new Error('another worker has become the leader; try again');
    const records = stateRecords(this.topics, updates);
    // Kafka would refuse it, and with it the spans of the same transaction.
    if (records.some(({ topic, value }) => (value?.length ?? 0) > roomIn(this.topics, topic)))
      throw new Error(`a record is larger than the max.message.bytes of ${this.topics.names.state}`);
    for (const { key } of records) this.unread.set(String(key), (this.unread.get(String(key)) ?? 0) + 1);
    this.writing = this.commit([...records, ...others]);
    this.writing.catch(() => {});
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
