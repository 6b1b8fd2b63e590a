import { causeOf } from '../config/input-error.js';
import type { Connection } from '../kafka/connection.js';
import { type Fetched, fetchFrom, isOutOfRange, offsetsAt, type Position } from '../kafka/read.js';
import { type Outgoing, purge, Transactor } from '../kafka/write.js';
import type { Alarm } from '../service/watch.js';
import type { Checkpoint } from './changelog.js';
import type { GroupClock } from './clock.js';
import { Merge } from './merge.js';
import { Unwrapper } from './parcel.js';
import { Partition, type Shared } from './partition.js';
import { connectTo } from './topics.js';

const GONE = 'the partition is no longer ours; try again';
const POLL_MS = 150;
const PURGE_MS = 20_000;
/** Parcels wait in memory for the slowest partition, so one that is this far ahead of it rests. */
const AHEAD_BYTES = 8 * 1024 * 1024;

/**
 * Works one partition from its restore until it is stopped or fails: reads, scores, and commits output, state and
 * position together. After a failure its memory is ahead of Kafka, so it is thrown away.
 */
export class Task {
  readonly partition: Partition;
  restored = false;
  private readonly connection: Connection;
  private readonly transactor: Transactor;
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

  constructor(
    private readonly shared: Shared,
    private readonly number: number,
    private readonly clock: GroupClock,
    private readonly onAlarm: (alarm: Alarm) => void,
  ) {
    const { config, topics } = shared;
    this.partition = new Partition(shared, number);
    this.connection = connectTo(config, topics);
    this.transactor = new Transactor(this.connection, `${config.kafka.group}.${number}`, topics.limits);
  }

  get trouble(): string | undefined {
    return this.connection.trouble;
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
  async commit(records: readonly Outgoing[] = []): Promise<void> {
    if (this.stopping) throw new Error(GONE);
    this.partition.add(records);
    await new Promise<void>((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  private async restore(fenced: () => Promise<void>): Promise<void> {
    const { config, topics, learning, metrics, log } = this.shared;
    const { partition, number, connection } = this;
    const began = performance.now();
    await this.transactor.claim();
    const { runs, sent, checkpoint } = await partition.changelog.restore(connection);
    await fenced();
    partition.stages.runs.restore(runs, learning.versionOf);
    partition.stages.sent.restore(sent, () => undefined);
    const first = async (topic: string, side: 'start' | 'end'): Promise<number> =>
      (await offsetsAt(connection, [{ topic, partition: number }], side))[0]!;
    const { repartition, input } = topics.names;
    this.offset = checkpoint?.offset ?? (await first(input, config.kafka.start === 'latest' ? 'end' : 'start'));
    this.time = checkpoint?.time ?? 0;
    this.merge = new Merge(
      checkpoint?.merge ?? { from: await first(repartition, 'start'), read: 0, time: 0 },
      new Unwrapper(repartition, (record) => partition.reject(repartition, record, 'no worker wrote it')),
    );
    this.restored = true;
    const seconds = (performance.now() - began) / 1000;
    metrics.kafka_restore_seconds.set({ partition: number }, seconds);
    log.info({ partition: number, runs: partition.stages.runs.all.size, seconds }, 'partition restored');
  }

  private async round(): Promise<void> {
    const { partition, merge } = this;
    const groupTime = this.clock.time;
    this.ahead = this.ahead.filter(({ time }) => time > groupTime);
    const resting = this.ahead.reduce((sum, { bytes }) => sum + bytes, 0) > AHEAD_BYTES;
    const [handed, input] = await this.fetch(resting);

    partition.stages.runs.models = this.shared.learning.models;
    for (const record of input?.records ?? []) {
      // A sender's clock may be wrong, and ours must neither go back nor leap ahead.
      this.time = Math.max(this.time, merge.time, Math.min(record.time, Date.now()));
      partition.takeInput(record, this.time);
    }
    this.offset = input?.next ?? this.offset;
    for (const parcel of merge.take(handed!, groupTime)) partition.stages.open(parcel, parcel.time);
    // Runs close by the time of records that everyone has read, so a backlog closes none early.
    partition.stages.expire(input && input.next >= input.end ? merge.time : Math.min(merge.time, this.time));
    await this.flush();
    await this.purge();
  }

  /** Parcels that have been dealt with need not take up the brokers' disks until their retention ends. */
  private async purge(): Promise<void> {
    const offset = this.committed!.merge.from;
    if (offset === this.purged.offset || Date.now() - this.purged.at < PURGE_MS) return;
    this.purged = { at: Date.now(), offset };
    const topic = this.shared.topics.names.repartition;
    await purge(this.connection, { topic, partition: this.number, offset }).catch((error: unknown) =>
      this.shared.log.recurring(
        { cause: causeOf(error) },
        `cannot delete old records of ${topic}; they stay for its retention`,
      ),
    );
  }

  private async fetch(resting: boolean): Promise<Fetched[]> {
    const { topics, metrics, log } = this.shared;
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
          const [start] = (await offsetsAt(this.connection, [position], 'start')) as [number];
          const [end] = (await offsetsAt(this.connection, [position], 'end')) as [number];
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
    const { topics, output, metrics } = this.shared;
    const { partition, offset, time, number } = this;
    const { records, scored, alarms, handed } = partition.takeOutbox();
    const covered = this.waiting.length;
    const merge = this.merge.mark;
    const moved = this.committed?.offset !== offset;
    if (
      moved ||
      records.length + scored.length > 0 ||
      !partition.changelog.empty ||
      this.committed?.merge.from !== merge.from
    ) {
      const checkpoint: Checkpoint = { offset, time, merge };
      const changes = partition.changelog.take(checkpoint);
      const delivered = await output.deliver(scored, `partition ${number}`, (ms) => this.connection.pause(ms));
      const position = moved ? { topic: topics.names.input, partition: number, offset, note: String(time) } : undefined;
      await this.transactor.commit(delivered.records.concat(records, changes), position);
      this.committed = checkpoint;
      if (handed > 0) this.ahead.push({ time, bytes: handed });
      metrics.spans_exported_total.inc(delivered.spans);
      metrics.kafka_changelog_bytes_total.inc(
        changes.reduce((sum, { key, value }) => sum + key!.length + (value?.length ?? 0), 0),
      );
      alarms.forEach(this.onAlarm);
    }
    for (const { resolve } of this.waiting.splice(0, covered)) resolve();
  }
}
