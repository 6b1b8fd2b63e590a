import { join } from 'node:path';
import type { FirstChange } from '../engine/advance.js';
import { type Change, changeOf, forgetting } from '../engine/observer.js';
import { fromBase64, toBase64 } from '../engine/packing.js';
import type { Run } from '../engine/run.js';
import { SegmentLog } from './segments.js';

const FORMAT = { format: 'agent-fsm-journal', version: 2 };
const SEGMENT_BYTES = 8 * 1024 * 1024;
/** About what a change takes beside its piece of the log. */
const CHANGE_BYTES = 150;

const isChange = (value: unknown): value is Change | FirstChange => typeof (value as Change | null)?.run === 'string';

/** The engine's state on disk: one line of changes for each request. */
export class Journal {
  /** Lines that could not be read back. */
  damaged = 0;
  private readonly log: SegmentLog;
  private queued: Change[] = [];
  /** For each stored run: the oldest segment that it needs, and the bytes that it would take if written whole. */
  private readonly stored = new Map<string, { segment: number; bytes: number }>();
  /** Bytes written to each segment, and those of them that runs still need. */
  private readonly written = new Map<number, number>();
  private live = 0;
  /** Runs that are to be written whole, once the disk allows: a change failed to be written, or is of version 1. */
  private readonly behind = new Set<string>();

  constructor(dataDir: string, segmentBytes = SEGMENT_BYTES) {
    this.log = new SegmentLog(join(dataDir, 'journal'), FORMAT, segmentBytes);
  }

  *replay(): Generator<Change | FirstChange> {
    for (const segment of this.log.segments) {
      for (const line of this.log.read(segment)) {
        if (!Array.isArray(line) || !line.every(isChange)) {
          this.damaged++;
          continue;
        }
        for (const change of line) {
          if ('log' in change) {
            change.log = fromBase64(change.log);
            this.account(change, segment.id);
            if (change.from === 0) this.behind.delete(change.run);
          } else this.behind.add(change.run);
          yield change;
        }
      }
    }
  }

  record(change: Change): void {
    this.queued.push(change);
  }

  /** Writes the queued changes. Once this returns, they survive kill -9. */
  flush(): void {
    const changes = this.queued;
    this.queued = [];
    try {
      this.write(changes);
    } catch (error) {
      for (const { run, size } of changes) {
        if (size === 0 && !this.stored.has(run)) this.behind.delete(run);
        else this.behind.add(run);
      }
      throw error;
    }
  }

  /** Call every second or so: catches up after failed writes, frees old segments and syncs. */
  maintain(runs: ReadonlyMap<string, Run>): void {
    this.flush();
    const rewrite = (key: string): void => {
      const run = runs.get(key);
      this.write([run ? changeOf(run, 0, run.ledger.log, [...run.traces]) : forgetting(key)]);
      this.behind.delete(key);
    };
    // While more than half of the log is dead, the runs that need its oldest segment move to its end.
    const total = (): number => [...this.written.values()].reduce((sum, bytes) => sum + bytes, 0);
    const wasteful = (): boolean => this.log.segments.length > 1 && total() >= 2 * this.live;
    for (let round = 0; round < 8 && wasteful(); round++) {
      const { id } = this.log.segments[0]!;
      // Runs of version 1 are not counted, so they must be safe before any segment goes.
      if (!this.written.has(id)) this.behind.forEach(rewrite);
      for (const [key, { segment }] of this.stored) if (segment === id) rewrite(key);
      this.log.removeOldest();
      this.written.delete(id);
    }
    this.behind.forEach(rewrite);
    this.log.syncSoon();
  }

  close(): void {
    this.flush();
    this.log.close();
  }

  private write(changes: Change[]): void {
    if (changes.length === 0) return;
    const { id } = this.log.append(changes.map((change) => ({ ...change, log: toBase64(change.log) })));
    for (const change of changes) this.account(change, id);
  }

  private account({ run, size, from, log }: Change, segment: number): void {
    const before = this.stored.get(run);
    const bytes = size > 0 ? CHANGE_BYTES + from + log.length : 0;
    if (size > 0) this.stored.set(run, { segment: from > 0 && before ? before.segment : segment, bytes });
    else this.stored.delete(run);
    this.live += bytes - (before?.bytes ?? 0);
    this.written.set(segment, (this.written.get(segment) ?? 0) + CHANGE_BYTES + log.length);
  }
}
