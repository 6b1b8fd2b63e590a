import { recordId, type SpanRecord } from '../activity/record.js';
import type { Config } from '../config/schema.js';
import type { Models } from '../model/models.js';
import type { Verdict } from './attributes.js';
import { type Change, changeOf, type Observer } from './observer.js';
import type { Routed } from './resolve.js';
import { Run } from './run.js';
import type { Move } from './trace.js';

/** Evicting down to this share of a cap spreads the cost of walking the queues. */
const EVICT_TO = 0.99;

/** The second stage, keyed by run: scores spans, and closes and forgets runs. It never reads a trace. */
export class Runs {
  /** The models that new runs begin with. */
  models: Models | undefined;
  readonly all = new Map<string, Run>();
  /** By trace or conversation id, which several services can share. */
  readonly byId = new Map<string, Set<Run>>();
  spans = 0;
  // Each run is in one of these queues, with the time at which it leaves. Insertion order is time order.
  private readonly active = new Map<Run, number>();
  private readonly settling = new Map<Run, number>();
  private readonly closed = new Map<Run, number>();

  constructor(
    private readonly config: Config,
    private readonly observer: Observer,
  ) {}

  get open(): number {
    return this.all.size - this.closed.size;
  }

  advance({ run: key, record, silent }: Routed, now: number): Verdict {
    const run = this.obtain(key);
    const id = recordId(record);
    const seen = run.entries.get(id);
    if (seen) {
      this.observer.duplicate?.();
      return seen.verdict;
    }
    const ending = record.top && !run.ended && run.name.unit === 'trace';
    this.touch(run, now);
    try {
      if (!this.hasRoom(run, 0, record)) return run.overflow(record);
      const entry = run.add(record, silent);
      this.spans++;
      this.observer.changed?.({ ...changeOf(run), add: [entry] });
      this.observer.scored?.(entry, run);
      return entry.verdict;
    } catch (error) {
      // Left in place, the record would fail every later span of its run.
      run.release([id]);
      this.observer.forgot?.(record);
      throw error;
    } finally {
      // A top span shortens the time that a one-trace run has left, and its cursors are seldom needed again.
      if (ending) {
        this.touch(run, now);
        run.dropCursors();
      }
    }
  }

  move({ from, to, records }: Move, now: number): void {
    const source = this.all.get(from);
    if (!source) return;
    const remove = records.map(recordId);
    const released = source.release(remove);
    if (source.entries.size === 0 && from !== to) this.forget(source);
    else this.observer.changed?.({ ...changeOf(source), remove });
    const target = this.obtain(to);
    const add = released.filter(({ record }, index) => this.hasRoom(target, index, record));
    this.spans -= released.length - add.length;
    this.touch(target, now);
    this.observer.changed?.({ ...changeOf(target), add });
    target.adopt(add);
  }

  /** Closes and forgets the runs whose time has come. */
  expire(now: number): void {
    for (const queue of [this.settling, this.active, this.closed]) {
      for (const [run, due] of queue) {
        if (due > now) break;
        if (queue === this.closed) this.forget(run);
        else this.close(run, due);
      }
    }
  }

  /** Keeps to the caps, at the cost of the runs least likely to see another span. */
  trim(): void {
    const { runs, spans } = this.config.limits;
    const limit = this.all.size > runs ? 'runs' : this.spans > spans ? 'spans' : undefined;
    if (!limit) return;
    for (const queue of [this.closed, this.settling, this.active]) {
      for (const run of queue.keys()) {
        if (this.all.size <= Math.ceil(runs * EVICT_TO) && this.spans <= Math.ceil(spans * EVICT_TO)) return;
        if (queue !== this.closed) this.close(run, run.lastSeen);
        this.forget(run);
        this.observer.limited?.(limit);
      }
    }
  }

  /** Rebuilds the state from stored changes. `versionOf` finds the models that a run began with. */
  restore(changes: Iterable<Change>, versionOf: (version: string) => Models | undefined): void {
    for (const { run: key, at, model, closed, reset, remove, add = [] } of changes) {
      if (reset) this.all.delete(key);
      const run = this.obtain(key, () => (model === undefined ? undefined : versionOf(model)));
      if (remove) run.release(remove);
      for (const entry of add) run.restore(entry);
      run.lastSeen = at;
      run.closed = Boolean(closed);
      if (run.entries.size === 0) this.all.delete(key);
    }
    const alreadyClosed: [Run, number][] = [];
    for (const run of [...this.all.values()].sort((a, b) => a.lastSeen - b.lastSeen)) {
      this.spans += run.entries.size;
      const { closed } = run;
      this.touch(run, run.lastSeen);
      if (closed) alreadyClosed.push([run, this.settling.get(run) ?? this.active.get(run)!]);
    }
    for (const [run, at] of alreadyClosed.sort((a, b) => a[1] - b[1])) this.shelve(run, at);
  }

  private obtain(key: string, models = (): Models | undefined => this.models): Run {
    const run = this.all.get(key) ?? new Run(key, models(), this.config, this.observer.drifting);
    this.all.set(key, run);
    return run;
  }

  private hasRoom(run: Run, queued: number, record: SpanRecord): boolean {
    if (run.entries.size + queued < this.config.limits.run_spans) return true;
    this.observer.limited?.('run_spans');
    this.observer.forgot?.(record);
    return false;
  }

  private touch(run: Run, now: number): void {
    const { by, idle_seconds, settle_seconds } = this.config.runs;
    this.dequeue(run);
    run.lastSeen = now;
    run.closed = false;
    this.byId.set(run.name.id, (this.byId.get(run.name.id) ?? new Set()).add(run));
    if (run.ended && run.name.unit === 'trace' && by !== 'conversation')
      this.settling.set(run, now + 1000 * settle_seconds);
    else this.active.set(run, now + 1000 * idle_seconds);
  }

  private close(run: Run, at: number): void {
    this.shelve(run, at);
    this.observer.closed?.(run);
    this.observer.changed?.(changeOf(run));
    run.dropCursors();
  }

  private shelve(run: Run, at: number): void {
    this.dequeue(run);
    run.closed = true;
    this.closed.set(run, at + 1000 * this.config.runs.keep_seconds);
  }

  private forget(run: Run): void {
    this.dequeue(run);
    this.all.delete(run.key);
    const namesakes = this.byId.get(run.name.id);
    if (namesakes?.delete(run) && namesakes.size === 0) this.byId.delete(run.name.id);
    this.spans -= run.entries.size;
    for (const { record } of run.entries.values()) this.observer.forgot?.(record);
    this.observer.changed?.({ run: run.key, at: run.lastSeen, reset: true });
  }

  private dequeue(run: Run): void {
    if (!this.active.delete(run) && !this.settling.delete(run)) this.closed.delete(run);
  }
}
