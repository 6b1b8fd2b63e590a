import { join } from 'node:path';
import { type Change, changeOf } from '../engine/observer.js';
import type { Run } from '../engine/run.js';
import { SegmentLog } from './segments.js';

const FORMAT = { format: 'agent-fsm-journal', version: 1 };
const SEGMENT_BYTES = 8 * 1024 * 1024;

const isChange = (value: unknown): value is Change => typeof (value as Change | null)?.run === 'string';

/** The engine's state on disk: one line of changes for each request. */
export class Journal {
  /** Lines that could not be read back. */
  damaged = 0;
  private readonly log: SegmentLog;
  private queued: Change[] = [];
  /** For each stored run: the oldest segment that it needs, and how many entries it has. */
  private readonly stored = new Map<string, { segment: number; entries: number }>();
  /** Entries written to each segment, and those of them that a run still needs. */
  private readonly written = new Map<number, number>();
  private live = 0;
  /** Runs whose changes failed to be written. They are written whole once the disk allows. */
  private readonly behind = new Set<string>();

  constructor(dataDir: string, segmentBytes = SEGMENT_BYTES) {
    this.log = new SegmentLog(join(dataDir, 'journal'), FORMAT, segmentBytes);
  }

  *replay(): Generator<Change> {
    for (const segment of this.log.segments) {
      for (const line of this.log.read(segment)) {
        if (Array.isArray(line) && line.every(isChange)) yield* this.account(line, segment.id);
        else this.damaged++;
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
      for (const { run, reset } of changes) {
        if (reset && !this.stored.has(run)) this.behind.delete(run);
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
      this.write([
        run ? { ...changeOf(run), reset: true, add: [...run.entries.values()] } : { run: key, at: 0, reset: true },
      ]);
      this.behind.delete(key);
    };
    // While more than half of the log is dead, the runs that need its oldest segment move to its end.
    const total = (): number => [...this.written.values()].reduce((sum, entries) => sum + entries, 0);
    for (let round = 0; round < 8 && this.log.segments.length > 1 && total() >= 2 * this.live; round++) {
      const { id } = this.log.segments[0]!;
      for (const [key, { segment }] of [...this.stored]) if (segment === id) rewrite(key);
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
    if (changes.length > 0) this.account(changes, this.log.append(changes).id);
  }

  private account(changes: Change[], segment: number): Change[] {
    for (const { run, reset, add = [], remove = [] } of changes) {
      const before = this.stored.get(run);
      const kept = reset ? undefined : before;
      const entries = Math.max(0, (kept?.entries ?? 0) + add.length - remove.length);
      if (entries > 0) this.stored.set(run, { segment: kept?.segment ?? segment, entries });
      else this.stored.delete(run);
      this.live += entries - (before?.entries ?? 0);
      this.written.set(segment, (this.written.get(segment) ?? 0) + add.length);
    }
    return changes;
  }
}
