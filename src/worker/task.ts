import { setImmediate } from 'node:timers/promises';
import { causeOf } from '../config/input-error.js';
import type { Connection } from '../kafka/connection.js';
import { type Fetched, fetchFrom, isOutOfRange, offsetAt, type Position } from '../kafka/read.js';
import { connectTo } from '../kafka/topics.js';
import { type ProducerRecord, purge, TransactionalProducer } from '../kafka/write.js';
import { migrateChanges } from '../migrations/untagged.js';
import { reportLocked } from '../service/context.js';
import type { Checkpoint } from './changelog.js';
import type { GroupClock } from './clock.js';
import { Merge } from './merge.js';
import { Partition, type WorkerContext } from './partition.js';
import { MessageAssembler } from './repartition.js';

const GONE = 'the partition is no longer ours; try again';
const POLL_MS = 150;
/** A task works for about this long before other work, such as a health check, gets its turn. */
const TURN_MS = 20;
const PURGE_MS = 20_000;
/** Messages wait in memory for the slowest partition, so one that is this far ahead of it rests. */
const AHEAD_BYTES = 8 * 1024 * 1024;

/**
 * Works one partition from its restore until it is stopped or fails: reads, scores, and commits output, state and
 * position together. After a failure its memory is ahead of Kafka, so it is thrown away.
 */
export class Task {
  readonly partition: Partition;
  restored = false;
  private readonly connection: Connection;
  private readonly producer: TransactionalProducer;
  /** Those who wait for a commit, oldest first. */
  private readonly waiting: { resolve(): void; reject(error: Error): void }[] = [];
  private merge!: Merge;
  private offset = 0;
  /** The time of the last input record. */
  private time = 0;
  private committed: Checkpoint | undefined;
  private purged = { at: Date.now(), offset: 0 };
  private ahead: { time: number; bytes: number }[] = [];
  private stopping = false;
  private yielded = 0;

  constructor(
    private readonly context: WorkerContext,
    private readonly number: number,
    private readonly clock: GroupClock,
  ) {
    const { config, topics } = context;
    this.partition = new Partition(context, number);
    this.connection = connectTo(config, topics);
    this.producer = new TransactionalProducer(this.connection, `${config.kafka.group}.${number}`, topics.limits);
  }

  get problem(): string | undefined {
    return this.connection.problem;
  }

  /** `fenced` is awaited once no earlier owner can write, and `ready` is called once the state is restored. */
  async run(fenced: () => Promise<void>, ready: () => void): Promise<void> {
    try {
      await this.restore(fenced);
      ready();
      while (!this.stopping) await this.round();
    } finally {
      this.restored = false;
      this.stopping = true;
      for (const { reject } of this.waiting) reject(new Error(GONE));
      await this.connection.close();
    }
  }

  /** Lets the transaction in progress finish, if it does so in time. */
  stop(graceMs: number): void {
    this.stopping = true;
    setTimeout(() => this.connection.close(), this.restored ? graceMs : 0).unref();
  }

  /** Resolves once these records, and all else that is waiting, are committed. */
  async commit(records: readonly ProducerRecord[] = []): Promise<void> {
    if (this.stopping) throw new Error(GONE);
    this.partition.add(records);
    await new Promise<void>((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  private async restore(fenced: () => Promise<void>): Promise<void> {
    const { config, topics, learning, metrics, log } = this.context;
    const { partition, number, connection } = this;
    const began = performance.now();
    await this.producer.claim();
    const { runs, sent, checkpoint } = await partition.changelog.restore(connection);
    await fenced();
    partition.engine.restore(migrateChanges(runs), learning.versionOf);
    partition.engine.sent.restore(migrateChanges(sent), () => undefined);
    partition.archiver.restore(partition.engine.runs);
    reportLocked(this.context, partition.engine.runs.missingKeys(), `${topics.names.changelog}/${number}`);
    const first = (topic: string, side: 'start' | 'end'): Promise<number> =>
      offsetAt(connection, { topic, partition: number }, side);
    const { repartition, input } = topics.names;
    this.offset = checkpoint?.offset ?? (await first(input, config.kafka.start === 'latest' ? 'end' : 'start'));
    this.time = checkpoint?.time ?? 0;
    this.merge = new Merge(
      checkpoint?.merge ?? { from: await first(repartition, 'start'), read: 0, time: 0 },
      new MessageAssembler(
        repartition,
        config.keyring,
        (record) => partition.reject(repartition, record, 'it is damaged, or no worker wrote it'),
        (keys) => reportLocked(this.context, [keys], repartition),
      ),
    );
    partition.erase();
    this.restored = true;
    const seconds = (performance.now() - began) / 1000;
    metrics.kafka_restore_seconds.set({ partition: number }, seconds);
    log.info({ partition: number, runs: partition.engine.runs.all.size, seconds }, 'partition restored');
  }

  private async round(): Promise<void> {
    const { partition, merge } = this;
    const groupTime = this.clock.time;
    this.ahead = this.ahead.filter(({ time }) => time > groupTime);
    const resting = this.ahead.reduce((sum, { bytes }) => sum + bytes, 0) > AHEAD_BYTES;
    const [forwarded, fetched] = await this.fetch(resting);
    // What came while the partition was being handed over is its next owner's to read.
    const input = this.stopping ? undefined : fetched;

    partition.engine.runs.models = this.context.learning.models;
    const floor = merge.time;
    const due = merge.take(forwarded!, groupTime);
    // Notes go first, since content that is there before its span counts in that span's own attributes.
    for (const { notes } of due) {
      if (notes) partition.engine.takeNotes(notes, Math.max(this.time, merge.time));
      await this.yieldIfDue();
    }
    for (const record of input?.records ?? []) {
      // A sender's clock may be wrong, and ours must neither go back nor leap ahead.
      this.time = Math.max(this.time, floor, Math.min(record.time, Date.now()));
      await partition.takeInput(record, this.time);
      await this.yieldIfDue();
    }
    this.offset = input?.next ?? this.offset;
    for (const message of due) {
      if (!message.notes) partition.engine.takeMessage(message);
      await this.yieldIfDue();
    }
    // Runs close by the time of records that everyone has read, so a backlog closes none early.
    const readByAll = input && input.next >= input.end ? merge.time : Math.min(merge.time, this.time);
    for (const _ of partition.engine.expiring(readByAll)) await this.yieldIfDue();
    await this.flush();
    await this.purge();
  }

  private async yieldIfDue(): Promise<void> {
    if (performance.now() - this.yielded < TURN_MS) return;
    await setImmediate();
    this.yielded = performance.now();
  }

  /** Messages that have been dealt with need not take up the brokers' disks until their retention ends. */
  private async purge(): Promise<void> {
    const offset = this.committed!.merge.from;
    if (offset === this.purged.offset || Date.now() - this.purged.at < PURGE_MS) return;
    this.purged = { at: Date.now(), offset };
    const topic = this.context.topics.names.repartition;
    const warning = `cannot delete old records of ${topic}; they stay for its retention`;
    await purge(this.connection, { topic, partition: this.number, offset }).catch((error: unknown) =>
      this.context.log.recurring({ cause: causeOf(error) }, warning),
    );
  }

  private async fetch(resting: boolean): Promise<Fetched[]> {
    const { topics, metrics, log } = this.context;
    const positions: Position[] = [
      { topic: topics.names.repartition, partition: this.number, offset: this.merge.offset },
      ...(resting ? [] : [{ topic: topics.names.input, partition: this.number, offset: this.offset }]),
    ];
    try {
      return await fetchFrom(this.connection, positions, POLL_MS);
    } catch (error) {
      if (!isOutOfRange(error)) throw error;
      return Promise.all(
        positions.map(async (position): Promise<Fetched> => {
          const start = await offsetAt(this.connection, position, 'start');
          const end = await offsetAt(this.connection, position, 'end');
          const lost = position.offset < start || position.offset > end;
          metrics.kafka_skipped_total.inc(Math.max(0, start - position.offset));
          if (lost)
            log.error({ ...position, start }, 'the topic no longer has our position; reading goes on from its start');
          return { records: [], next: lost ? start : position.offset, stable: 0, end: Number.POSITIVE_INFINITY };
        }),
      );
    }
  }

  private async flush(): Promise<void> {
    const { topics, output, metrics } = this.context;
    const { partition, offset, time, number } = this;
    const { records, scored, forwarded } = partition.takeOutbox();
    const covered = this.waiting.length;
    const merge = this.merge.position;
    const moved = this.committed?.offset !== offset;
    const changed = !partition.changelog.empty || this.committed?.merge.from !== merge.from;
    if (moved || changed || records.length + scored.length > 0) {
      const checkpoint: Checkpoint = { offset, time, merge };
      const changes = partition.changelog.take(checkpoint);
      const delivered = await output.deliver(scored, `partition ${number}`, (ms) => this.connection.pause(ms));
      const position = moved ? { topic: topics.names.input, partition: number, offset, note: String(time) } : undefined;
      await this.producer.commit(delivered.records.concat(records, changes), position);
      this.committed = checkpoint;
      if (forwarded > 0) this.ahead.push({ time, bytes: forwarded });
      metrics.spans_exported_total.inc(delivered.spans);
      const bytes = changes.reduce((sum, { key, value }) => sum + key!.length + (value?.length ?? 0), 0);
      metrics.kafka_changelog_bytes_total.inc(bytes);
    }
    for (const { resolve } of this.waiting.splice(0, covered)) resolve();
  }
}
