import type { OnDamage } from '../store/damage.js';
import { SegmentLog } from '../store/segments.js';
import { State, type Update } from './state.js';

const SLACK_BYTES = 1024 * 1024;

const isLine = (value: unknown): value is Update[] =>
  Array.isArray(value) &&
  value.every((update) => Array.isArray(update) && update.length === 3 && typeof update[1] === 'string');

/** The state in the data directory: a line for each write, which survives kill -9 once that returns. */
export class StateLog {
  readonly state = new State((updates) => this.append(updates));
  /** Some of it was damaged at the start, or there was none. */
  incomplete: boolean;
  private readonly log: SegmentLog;
  /** Its size when it last held only what stands. With 0, it lacks something that is in memory. */
  private compacted: number;

  constructor(dataDir: string, onDamage: OnDamage) {
    this.log = new SegmentLog(dataDir, { store: 'state', version: 1 }, Number.POSITIVE_INFINITY, (damage) => {
      this.incomplete = true;
      onDamage(damage);
    });
    this.incomplete = this.log.segments.length === 0;
    for (const segment of this.log.segments) this.state.apply(this.log.read(segment, isLine).flat());
    this.compacted = 1;
  }

  /** Call every second or so: catches up after failed writes, frees room and syncs. */
  maintain(): void {
    if (this.compacted === 0 || this.log.bytes > 2 * this.compacted + SLACK_BYTES) this.compact();
    this.log.syncSoon();
  }

  /** Keeps only what stands. */
  compact(): void {
    const { log } = this;
    this.compacted = 0;
    log.rewrite(this.state.dump().map((update) => JSON.stringify([update])));
    this.compacted = log.bytes;
  }

  close(): void {
    try {
      if (this.compacted === 0) this.compact();
    } finally {
      this.log.close();
    }
  }

  private append(updates: readonly Update[]): void {
    try {
      this.log.append([JSON.stringify(updates)]);
    } catch (error) {
      this.compacted = 0;
      throw error;
    }
  }
}
