import type { Config } from '../../config/schema.js';
import type { Models } from '../../model/models.js';
import type { Entry } from '../../runlog/lines.js';
import type { Annotations } from '../../signals/attributes.js';
import { recordId, type SpanRecord, weightOf } from '../../steps/record.js';
import { type Change, forgetting } from '../change.js';
import type { Observer } from '../observer.js';
import { hiddenRequests } from '../resolve/order.js';
import { EVICT_TO, WorkingSet } from '../working-set.js';
import { Queues } from './queues.js';
import { showLateAlarm, toRescore, writtenOn } from './revise.js';
import { type Arrival, changeOf, firstTime, Run, type RunHooks } from './run.js';

/** Runs that came in one burst are due together, and closing one takes a write to the archive. */
const EXPIRED_AT_ONCE = 256;
const MAX_SERVICES = 1000;

/**
 * The second stage, keyed by run: scores spans, and closes and forgets runs. It never reads a trace.
 * Call `settle` after each request.
 */
export class Runs {
  /** The models that new runs begin with. */
  models: Models | undefined;
  readonly awake: WorkingSet<Run>;
  readonly all = new Map<string, Run>();
  /** The spans that they hold. One whose log is larger than that counts as a span for each kilobyte. */
  spans = 0;
  /** By conversation id and by trace id, either of which several runs can share. */
  private readonly byId = new Map<string, Run[]>();
  private readonly queues: Queues;
  /** Since the last `settle`, with the traces that are new to each. */
  private readonly touched = new Map<Run, string[]>();
  private readonly hooks: RunHooks;

  constructor(
    private readonly config: Config,
    private readonly observer: Observer,
  ) {
    this.queues = new Queues(config.runs);
    this.awake = new WorkingSet(config.limits.awake_spans, (run) => {
      run.sleep();
      this.count(run);
    });
    this.hooks = {
      drifting: observer.drifting,
      mutes: observer.mutes,
      lateIds: observer.lateIds,
      woke: (run) => this.awake.touch(run),
      overspent: () => observer.limited?.('replay'),
    };
  }

  get open(): number {
    return this.all.size - this.queues.closed.size;
  }

  /** The runs that have this conversation id, or that have had spans of this trace. */
  withId(id: string): readonly Run[] {
    return this.byId.get(id) ?? [];
  }

  /** For each run, the ids of the storage keys that it needs and we lack. */
  missingKeys(): Set<string>[] {
    return [...this.all.values()].map(({ log }) => log.missingKeys);
  }

  advance(key: string, record: SpanRecord, silent: boolean, now: number, whole = false): Annotations {
    const run = this.obtain(key, this.models);
    const seen = run.find(record);
    if (seen) {
      this.observer.duplicate?.();
      return writtenOn(seen);
    }
    this.touch(run, now, record.trace);
    if (record.subagent) this.touch(run, now, record.subagent);
    if (!this.hasRoom(run, 0)) return run.overflow(record);
    return this.add(run, record, { silent, whole }, (entry) => {
      this.observer.scored?.(entry, run);
      showLateAlarm(run, entry);
    });
  }

  /** Replaces records with ones that have taken in late content, and scores them again. */
  revise(key: string, records: readonly SpanRecord[], now: number): void {
    const run = this.all.get(key);
    const entries = run && this.hasRoom(run, 0) ? toRescore(run, records) : [];
    if (!run || entries.length === 0) return;
    this.touch(run, now, records[0]!.trace);
    const hidden = new Set(hiddenRequests(entries.map(({ record }) => record)));
    run.release(entries.map(({ record }) => recordId(record)));
    try {
      for (const { record, annotations } of entries)
        this.add(run, record, { silent: hidden.has(record) }, (entry) =>
          this.observer.rescored?.(entry, run, annotations),
        );
    } catch (error) {
      for (const entry of entries.filter(({ record }) => !run.find(record)).slice(1)) run.restore(entry);
      throw error;
    }
  }

  /** Takes records out of a run. They come back as given, since they may have been revised, with their attributes. */
  release(key: string, records: readonly SpanRecord[]): Entry[] {
    const run = this.all.get(key);
    if (!run) return [];
    const released = records.flatMap((record) => {
      const held = run.find(record);
      const written = held?.record.written;
      return held ? [{ record: written ? { ...record, written } : record, annotations: held.annotations }] : [];
    });
    run.release(records.map(recordId));
    const { lateIds } = this.hooks;
    if (run.name.unit === 'trace' && lateIds && lateIds.size < MAX_SERVICES) lateIds.add(run.name.service);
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
      this.observer.touched?.(run);
      if (run.size === 0) {
        this.forget(run);
        continue;
      }
      if (!run.closed) this.queues.open(run);
      this.save(run, traces);
      this.count(run);
      // One that goes on after its top span is likely to go on further.
      if (this.queues.settles(run) && firstTime(run, 'settled')) this.awake.evict(run);
      else this.awake.touch(run);
    }
    this.touched.clear();
    this.awake.trim();
    this.trim();
    this.observer.settled?.();
  }

  /** Closes and forgets some of the runs whose time has come, and says whether more are due. */
  expire(now: number): boolean {
    const { settling, active, closed } = this.queues;
    let left = EXPIRED_AT_ONCE;
    for (const queue of [settling, active, closed]) {
      for (const [run, due] of queue) {
        if (due > now) break;
        if (left-- === 0) return true;
        if (queue === closed) this.forget(run);
        else this.close(run, due);
      }
    }
    this.awake.expire(now);
    return false;
  }

  /** Forgets some runs at once, unjudged and unarchived, and gives them. */
  erase(isDeleted: (run: Run) => boolean): Run[] {
    const erased = [...this.all.values()].filter(isDeleted);
    for (const run of erased) this.forget(run);
    return erased;
  }

  /** Rebuilds the state from stored changes. `versionOf` finds the models that a run began with. */
  restore(changes: Iterable<Change>, versionOf: (version: string) => Models | undefined): void {
    for (const change of changes) {
      const { run: key, model } = change;
      if (change.from === 0) this.all.delete(key);
      const run = this.all.get(key) ?? new Run(key, model ? versionOf(model) : undefined, this.config, this.hooks);
      run.load(change);
      run.lastSeen = change.at;
      run.closed = Boolean(change.closed);
      if (run.size > 0) this.all.set(key, run);
      else this.all.delete(key);
    }
    const { queues } = this;
    const due = (run: Run): number => queues.closingTime(run);
    for (const run of [...this.all.values()].sort((a, b) => due(a) - due(b))) {
      for (const id of run.ids) this.index(id, run);
      if (run.closed) queues.retire(run, due(run));
      else queues.open(run);
      this.awake.evict(run);
    }
  }

  private add(run: Run, record: SpanRecord, arrival: Arrival, tell: (entry: Entry) => void): Annotations {
    try {
      const entry = run.add(record, arrival);
      tell(entry);
      return entry.annotations;
    } catch (error) {
      // Left in place, the record would fail every later span of its run.
      run.release([recordId(record)]);
      run.recount();
      throw error;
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
    for (const { record } of entries) this.touch(run, now, record.trace);
    for (const { record } of entries) if (record.subagent) this.touch(run, now, record.subagent);
    const taken: Entry[] = [];
    let queued = 0;
    for (const entry of entries) {
      if (run.find(entry.record) || !this.hasRoom(run, queued)) continue;
      taken.push(entry);
      queued += weightOf(entry.record);
    }
    take(run, taken);
  }

  private hasRoom(run: Run, queued: number): boolean {
    if (run.weight + queued < this.config.limits.run_spans) return true;
    this.observer.limited?.('run_spans');
    return false;
  }

  private count(run: Run): void {
    const counted = Math.max(run.size, run.log.bytes >> 10);
    this.spans += counted - run.counted;
    run.counted = counted;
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
    if (run.lastSeen === 0) run.firstSeen = now;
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
    const { from, log } = run.log.takeNew();
    this.observer.changed(changeOf(run, from, log, from === 0 ? [...run.traces] : traces));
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
        if (queue !== closed) this.judge(run, true);
        this.forget(run);
        this.observer.limited?.(limit);
      }
    }
  }

  private close(run: Run, at: number): void {
    this.queues.retire(run, at);
    this.judge(run);
    this.save(run, []);
    this.awake.evict(run);
  }

  private judge(run: Run, cutShort = false): void {
    let news: Entry | undefined;
    try {
      news = run.close(cutShort);
    } catch (error) {
      // The run must reach the archive all the same.
      this.observer.failed?.(error);
    }
    this.observer.closed?.(run, news);
  }

  private forget(run: Run): void {
    this.queues.remove(run);
    this.awake.remove(run);
    this.all.delete(run.key);
    for (const id of run.ids) {
      const others = this.withId(id).filter((each) => each !== run);
      if (others.length > 0) this.byId.set(id, others);
      else this.byId.delete(id);
    }
    this.spans -= run.counted;
    this.observer.changed?.(forgetting(run.key));
  }
}
