import { recordId, type SpanRecord } from '../activity/record.js';
import type { Config } from '../config/schema.js';
import type { Models } from '../model/models.js';
import type { Verdict } from './attributes.js';
import { Awake } from './awake.js';
import type { Entry } from './log.js';
import { type Change, changeOf, forgetting, type Observer } from './observer.js';
import { Queues } from './queues.js';
import { firstTime, Run, type RunHooks } from './run.js';

/** Evicting down to this share of a cap spreads the cost of walking the queues. */
const EVICT_TO = 0.99;

/** A change as version 1 of the journal held it. */
export type FirstChange = Pick<Change, 'run' | 'at' | 'model' | 'closed'> & {
  reset?: boolean;
  remove?: string[];
  add?: Entry[];
};

/**
 * The second stage, keyed by run: scores spans, and closes and forgets runs. It never reads a trace.
 * Call `settle` after each request.
 */
export class Runs {
  /** The models that new runs begin with. */
  models: Models | undefined;
  /** How much of `limits.awake_spans` is for these runs. */
  share = 1;
  readonly all = new Map<string, Run>();
  spans = 0;
  /** By conversation id and by trace id, either of which several runs can share. */
  private readonly byId = new Map<string, Run[]>();
  private readonly queues: Queues;
  /** Since the last `settle`, with the traces that are new to each. */
  private readonly touched = new Map<Run, string[]>();
  private readonly awake = new Awake();
  private readonly hooks: RunHooks;

  constructor(
    private readonly config: Config,
    private readonly observer: Observer,
  ) {
    this.queues = new Queues(config.runs);
    this.hooks = { drifting: observer.drifting, woke: (run) => this.awake.count(run) };
  }

  get open(): number {
    return this.all.size - this.queues.closed.size;
  }

  /** The runs that have this conversation id, or that have had spans of this trace. */
  withId(id: string): readonly Run[] {
    return this.byId.get(id) ?? [];
  }

  advance(key: string, record: SpanRecord, silent: boolean, now: number): Verdict {
    const run = this.obtain(key, this.models);
    const seen = run.find(record);
    if (seen) {
      this.observer.duplicate?.();
      return seen.verdict;
    }
    this.touch(run, now, record.trace);
    if (!this.hasRoom(run, 0, record)) return run.overflow(record);
    try {
      const entry = run.add(record, silent);
      this.observer.scored?.(entry, run);
      this.spans++;
      return entry.verdict;
    } catch (error) {
      // Left in place, the record would fail every later span of its run.
      run.release([recordId(record)]);
      run.recount();
      this.observer.refused?.(record);
      throw error;
    }
  }

  /** Takes records out of a run. They come back as given, since they may have been revised, with their attributes. */
  release(key: string, records: readonly SpanRecord[]): Entry[] {
    const run = this.all.get(key);
    if (!run) return [];
    const released = records.flatMap((record) => {
      const verdict = run.find(record)?.verdict;
      return verdict ? [{ record, verdict }] : [];
    });
    run.release(records.map(recordId));
    this.spans -= released.length;
    this.note(run);
    return released;
  }

  /** Gives a run the entries that another has released. */
  adopt(key: string, entries: readonly Entry[], now: number): void {
    if (entries.length > 0) this.admit(key, entries, now, (run, taken) => run.adopt(taken));
  }

  /** Remembers entries without scoring them. */
  keep(key: string, entries: readonly Entry[], now: number): void {
    const held = this.all.get(key);
    const fresh = entries.filter(({ record }) => !held?.find(record));
    if (fresh.length === 0) return;
    this.admit(key, fresh, now, (run, taken) => {
      for (const entry of taken) run.restore(entry);
    });
  }

  /** Tells the store what has changed, keeps to the caps, and packs away the runs that are least likely to go on. */
  settle(): void {
    for (const [run, traces] of this.touched) {
      if (run.size === 0) {
        this.forget(run);
        continue;
      }
      if (!run.closed) this.queues.open(run);
      this.save(run, traces);
      // One that goes on after its top span is likely to go on further.
      if (this.queues.settles(run) && firstTime(run, 'settled')) this.sleep(run);
      else this.awake.count(run);
    }
    this.touched.clear();
    this.trim();
    for (const run of this.awake.beyond(this.config.limits.awake_spans * this.share, EVICT_TO)) this.sleep(run);
  }

  /** Closes and forgets the runs whose time has come. */
  expire(now: number): void {
    const { settling, active, closed } = this.queues;
    for (const queue of [settling, active, closed]) {
      for (const [run, due] of queue) {
        if (due > now) break;
        if (queue === closed) this.forget(run);
        else this.close(run, due);
      }
    }
    for (const run of this.awake.idleAt(now)) this.sleep(run);
  }

  /** Rebuilds the state from stored changes. `versionOf` finds the models that a run began with. */
  restore(changes: Iterable<Change | FirstChange>, versionOf: (version: string) => Models | undefined): void {
    for (const change of changes) {
      const { run: key, model } = change;
      if ('log' in change ? change.from === 0 : change.reset) this.all.delete(key);
      const run = this.all.get(key) ?? new Run(key, model ? versionOf(model) : undefined, this.config, this.hooks);
      if ('log' in change) run.load(change);
      else {
        if (change.remove) run.release(change.remove);
        for (const entry of change.add ?? []) {
          run.restore(entry);
          run.traces.add(entry.record.trace);
        }
      }
      run.lastSeen = change.at;
      run.closed = Boolean(change.closed);
      if (run.size > 0) this.all.set(key, run);
      else this.all.delete(key);
    }
    const { queues } = this;
    const due = (run: Run): number => queues.closingTime(run);
    for (const run of [...this.all.values()].sort((a, b) => due(a) - due(b))) {
      this.spans += run.size;
      for (const id of run.ids) this.index(id, run);
      if (run.closed) queues.shelve(run, due(run));
      else queues.open(run);
      this.sleep(run);
    }
  }

  private obtain(key: string, models: Models | undefined): Run {
    let run = this.all.get(key);
    if (!run) {
      run = new Run(key, models, this.config, this.hooks);
      this.all.set(key, run);
      if (run.name.unit === 'conversation') this.index(run.name.id, run);
    }
    return run;
  }

  private admit(key: string, entries: readonly Entry[], now: number, take: (run: Run, taken: Entry[]) => void): void {
    const run = this.obtain(key, this.models);
    const before = run.size;
    for (const { record } of entries) this.touch(run, now, record.trace);
    try {
      take(
        run,
        entries.filter(({ record }, index) => this.hasRoom(run, index, record)),
      );
    } finally {
      this.spans += run.size - before;
    }
  }

  private hasRoom(run: Run, queued: number, record: SpanRecord): boolean {
    if (run.size + queued < this.config.limits.run_spans) return true;
    this.observer.limited?.('run_spans');
    this.observer.refused?.(record);
    return false;
  }

  private note(run: Run): string[] {
    let traces = this.touched.get(run);
    if (!traces) {
      traces = [];
      this.touched.set(run, traces);
    }
    return traces;
  }

  private touch(run: Run, now: number, trace: string): void {
    const fresh = this.note(run);
    run.lastSeen = now;
    run.closed = false;
    if (run.traces.has(trace) || run.traces.size >= this.config.limits.run_spans) return;
    run.traces.add(trace);
    fresh.push(trace);
    this.index(trace, run);
  }

  private index(id: string, run: Run): void {
    const runs = this.byId.get(id);
    if (!runs) this.byId.set(id, [run]);
    else if (!runs.includes(run)) runs.push(run);
  }

  private save(run: Run, traces: string[]): void {
    if (!this.observer.changed) return;
    const { from, log } = run.ledger.takeNew();
    this.observer.changed(changeOf(run, from, log, from === 0 ? [...run.traces] : traces));
  }

  private sleep(run: Run): void {
    if (!run.awake) return;
    this.awake.remove(run);
    run.sleep();
    this.observer.dropped?.(run, false);
  }

  /** Keeps to the caps, at the cost of the runs least likely to see another span. */
  private trim(): void {
    const { runs, spans } = this.config.limits;
    const limit = this.all.size > runs ? 'runs' : this.spans > spans ? 'spans' : undefined;
    if (!limit) return;
    const { settling, active, closed } = this.queues;
    for (const queue of [closed, settling, active]) {
      for (const run of queue.keys()) {
        if (this.all.size <= Math.ceil(runs * EVICT_TO) && this.spans <= Math.ceil(spans * EVICT_TO)) return;
        if (queue !== closed) this.observer.closed?.(run);
        this.forget(run);
        this.observer.limited?.(limit);
      }
    }
  }

  private close(run: Run, at: number): void {
    this.queues.shelve(run, at);
    run.closed = true;
    this.observer.closed?.(run);
    this.save(run, []);
    this.sleep(run);
  }

  private forget(run: Run): void {
    // This may wake it, so it comes first.
    this.observer.dropped?.(run, true);
    this.queues.remove(run);
    this.awake.remove(run);
    this.all.delete(run.key);
    for (const id of run.ids) {
      const others = this.withId(id).filter((each) => each !== run);
      if (others.length > 0) this.byId.set(id, others);
      else this.byId.delete(id);
    }
    this.spans -= run.size;
    this.observer.changed?.(forgetting(run.key));
  }
}
