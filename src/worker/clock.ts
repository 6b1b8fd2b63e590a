import { type Connection, partitionsOf } from '../kafka/connection.js';
import { type Committed, committedOffsets, offsetsAt } from '../kafka/read.js';
import type { Topics } from '../kafka/topics.js';
import type { Context } from '../service/context.js';

const TICK_MS = 150;
const COUNT_MS = 2000;
/** How far the brokers' clocks may be behind ours. */
const SKEW_MS = 250;

/**
 * Knows how far the whole group has read, in record time. A partition that has been read to its end is at the present,
 * and any other at the time that its worker committed with its offset.
 */
export class GroupClock {
  /** Every input record up to this time has been handed on. */
  time = 0;
  /** By partition, in offsets. */
  lags: number[] = [];
  /** When the brokers last answered. */
  checked = 0;
  /** What to do, once the input topic has partitions that the group does not read. */
  problem: string | undefined;
  private counted = 0;
  private readonly times: number[];
  /** The offsets of the slowest partitions, and when they last moved. */
  private slowestOffsets = '';
  private movedAt = Date.now();
  private readonly began = Date.now();
  /** The partitions that are no longer waited for, with the offsets at which they stalled. */
  private readonly stalled = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly topics: Topics,
    readonly connection: Connection,
  ) {
    this.times = new Array(topics.partitions).fill(0);
  }

  /** Ends when the connection closes. */
  async run(): Promise<void> {
    const { connection, topics } = this;
    const places = partitionsOf(topics.names.input, topics.partitions);
    // An error needs no handling here: the connection keeps its cause, and /readyz reports it.
    await connection.poll(async () => {
      const now = Date.now();
      const ends = await offsetsAt(connection, places, 'end');
      this.advance(now, ends, await committedOffsets(connection, places));
      if (now - this.counted > COUNT_MS) await this.countPartitions();
      await connection.pause(TICK_MS);
    });
  }

  /** State is placed by the partition count, so a group cannot take up more partitions than it began with. */
  private async countPartitions(): Promise<void> {
    const { names, partitions } = this.topics;
    const found = await this.connection.countPartitions(names.input);
    this.counted = Date.now();
    if (found <= partitions || this.problem) return;
    this.problem = `the topic ${names.input} has grown from ${partitions} to ${found} partitions, and spans wait unread in the new ones; start the workers with a new kafka.group`;
    this.context.log.error(this.problem);
  }

  /** How far the group is behind. Until a partition with records has committed, that is only known to be since our start. */
  delay(now: number): number {
    return now - (this.time || this.began);
  }

  advance(now: number, ends: readonly number[], committed: readonly Committed[]): void {
    const { times, stalled } = this;
    const { config, log } = this.context;
    // Time in which we could not look is no partition's fault.
    if (now - this.checked > 20 * TICK_MS) this.movedAt = now;
    this.checked = now;
    this.lags = committed.map(({ offset }, partition) => Math.max(0, ends[partition]! - Math.max(0, offset)));
    committed.forEach(({ offset, note }, partition) => {
      times[partition] = Math.max(times[partition]!, this.lags[partition] ? Number(note) || 0 : now - SKEW_MS);
      if (stalled.get(partition) !== offset) stalled.delete(partition);
    });
    const awaited = [...times.keys()].filter((partition) => !stalled.has(partition));
    const slowest = Math.min(...awaited.map((partition) => times[partition]!));
    if (awaited.length === 0) return;
    const offsets = awaited
      .map((partition) => (times[partition] === slowest ? committed[partition]!.offset : ''))
      .join();
    if (slowest > this.time || offsets !== this.slowestOffsets) this.movedAt = now;
    this.slowestOffsets = offsets;
    this.time = Math.max(this.time, slowest);
    if (now - this.movedAt < 1000 * config.kafka.hold_seconds) return;
    for (const partition of awaited.filter((each) => times[each] === slowest && this.lags[each])) {
      stalled.set(partition, committed[partition]!.offset);
      log.warn({ partition }, 'a partition has stalled; conversations go on without it (kafka.hold_seconds)');
    }
  }
}
