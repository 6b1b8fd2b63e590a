import { type Change, forgetting } from '../engine/change.js';
import type { Run } from '../engine/runs/run.js';
import { changeOf } from '../engine/runs/run.js';
import { sum } from '../ml/data.js';
import type { Work } from '../otlp/work.js';
import { fromBase64, toBase64 } from '../runlog/packing.js';
import { type Damage, type OnDamage, summed } from './damage.js';
import { jsonWithLog, type Segment, SegmentLog } from './segments.js';

const FORMAT = { store: 'journal', version: 4 } as const;
const SEGMENT_BYTES = 8 * 1024 * 1024;
/** About what a change takes beside its piece of the log. */
const CHANGE_BYTES = 150;
/** Small changes share a line up to this size: a checksum for each would cost more than writing it. */
const LINE_BYTES = 4096;

export const isChange = (value: Partial<Change> | null): value is Change =>
  typeof value?.run === 'string' && typeof value.log === 'string';

const isLine = (value: unknown): value is Change[] => Array.isArray(value) && value.every(isChange);

/** A line holds its logs in base64. */
export const decoded = (change: Change): Change => Object.assign(change, { log: fromBase64(change.log) });

function linesOf(changes: readonly Change[]): string[] {
  const lines: string[] = [];
  let line = '';
  for (const change of changes) {
    const json = jsonWithLog(change, toBase64(change.log));
    if (line && line.length + json.length > LINE_BYTES) {
      lines.push(`[${line}]`);
      line = '';
    }
    line += line ? `,${json}` : json;
  }
  return [...lines, `[${line}]`];
}

/** Moving runs holds up requests, so they are written in small groups. */
const MOVED_AT_ONCE = 256;

type StoredRuns = Pick<ReadonlyMap<string, Run>, 'get'>;

/** The engine's state on disk: the changes of each request, in one write. */
export class Journal {
  /** Lines that could not be read back, and runs that lack a piece. */
  damaged = 0;
  protected readonly log: SegmentLog;
  private queued: Change[] = [];
  /** For each stored run: the oldest segment that it needs, and the bytes that it would take if written whole. */
  private readonly stored = new Map<string, { segment: number; bytes: number }>();
  /** Bytes written to each segment, and those of them that runs still need. */
  private readonly written = new Map<number, number>();
  private live = 0;
  /** Runs that are to be written whole, once the disk allows: a change failed to be written or was lost. */
  private readonly behind = new Set<string>();
  /** The last segment that must go: an earlier release wrote it and did not seal it, or it may hold a deleted run. */
  protected lastToPurge: Segment | undefined;
  private readonly onDamage: OnDamage;

  constructor(dataDir: string, segmentBytes = SEGMENT_BYTES, onDamage?: OnDamage) {
    this.onDamage = (damage) => {
      this.damaged += damage.count;
      onDamage?.(damage);
    };
    this.log = new SegmentLog(dataDir, FORMAT, segmentBytes, this.onDamage);
  }

  *replay(): Generator<Change> {
    const lengths = new Map<string, number>();
    // Freeing a segment leaves such pieces too, but their run is then written whole or forgotten further on.
    const gaps = new Map<string, number>();
    for (const segment of this.log.segments) {
      for (const change of this.changesIn(segment)) {
        const { run, from, log } = change;
        this.account(change, segment.id);
        if (from === 0) gaps.delete(run);
        if (from === 0 || from === lengths.get(run)) lengths.set(run, from + log.length);
        else if (!gaps.has(run)) gaps.set(run, segment.id);
        yield change;
      }
    }
    for (const run of gaps.keys()) this.behind.add(run);
    const cause = 'runs lack a piece, and go on from the spans before it';
    const lost = [...gaps.values()].map(
      (id): Damage => ({ store: 'journal', file: this.log.path(id), cause, count: 1 }),
    );
    summed(lost).forEach(this.onDamage);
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
  *maintaining(runs: StoredRuns): Work<void> {
    this.flush();
    // While more than half of the log is dead, the runs that need its oldest segment move to its end. That seals them too.
    const wasteful = (): boolean => this.log.segments.length > 1 && sum(this.written.values()) >= 2 * this.live;
    for (let round = 0; round < 8 && (wasteful() || !this.purged); round++) {
      const { id } = this.log.segments[0]!;
      const needing: string[] = [];
      for (const [key, { segment }] of this.stored) if (segment === id) needing.push(key);
      yield* this.rewriting(needing, runs);
      this.log.removeOldest();
      this.written.delete(id);
    }
    yield* this.rewriting([...this.behind], runs);
    this.log.syncSoon();
  }

  /** Has `maintaining` move every run out of the present segments, so that nothing is left of those that were forgotten. */
  purge(): void {
    this.flush();
    this.log.close();
    this.lastToPurge = this.log.segments.at(-1);
  }

  get purged(): boolean {
    return !this.log.segments.includes(this.lastToPurge!);
  }

  close(): void {
    this.flush();
    this.log.close();
  }

  protected changesIn(segment: Segment): Change[] {
    return this.log.read(segment, isLine).flat().map(decoded);
  }

  /** Writes runs whole. */
  private *rewriting(keys: string[], runs: StoredRuns): Work<void> {
    while (keys.length > 0) {
      yield;
      this.flush();
      const some = keys.splice(-MOVED_AT_ONCE);
      const whole = (key: string, run = runs.get(key)): Change =>
        run ? changeOf(run, 0, run.log.text, [...run.traces]) : forgetting(key);
      this.write(some.map((key) => whole(key)));
      for (const key of some) this.behind.delete(key);
    }
  }

  private write(changes: Change[]): void {
    if (changes.length === 0) return;
    const { id } = this.log.append(linesOf(changes));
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
