import { makesSteps, recordId, type SpanRecord } from '../activity/record.js';
import { configFor, isMuted } from '../config/agents.js';
import type { Config } from '../config/schema.js';
import type { AgentModel, Models } from '../model/models.js';
import { Progress } from '../risk/progress.js';
import type { Verdict } from './attributes.js';
import { Cursor } from './cursor.js';
import { Ledger } from './ledger.js';
import type { Entry } from './log.js';
import type { Change } from './observer.js';
import { type Outline, outlineOf } from './outline.js';
import { parseRunKey, type RunName } from './run-key.js';
import { addProgress, type Judgement, judgeStep, summarise } from './verdicts.js';

/** What a run needs of its keeper. */
export interface RunHooks {
  drifting?: ((model: AgentModel) => boolean) | undefined;
  woke?(run: Run): void;
}

/** With more names than this, they are ids rather than agents, and the run has one cursor. */
const MAX_AGENTS = 50;

/**
 * One conversation or trace of one service: its entries, and a cursor for each of its agents. Asleep, it keeps only its
 * packed log, and whatever needs an entry wakes it.
 */
export class Run {
  readonly name: RunName;
  readonly ledger = new Ledger();
  /** Every trace that it has had a span of. */
  readonly traces = new Set<string>();
  /** What its host has noted of it, so as to do each thing once. They are not stored. */
  readonly marks: string[] = [];
  /** How many entries it has. */
  size = 0;
  lastSeen = 0;
  /** Its top span has arrived. */
  ended = false;
  closed = false;
  /** It has been needed again after a sleep. */
  woken = false;
  /** A span above its steps has ended since the last of them. */
  reported = false;
  /** Why the alarm was raised. */
  alarm: string | undefined;
  /** An alarm that merged steps called for. The next span raises it. */
  private pending: string | undefined;
  private progress: Progress | undefined;
  /** Every step span so far names its agent. */
  private named = true;
  private held: Map<string, Entry> | undefined = new Map();
  private outlined: Outline | undefined;
  private cache: Map<string | undefined, Cursor<AgentModel>> | undefined;

  constructor(
    readonly key: string,
    readonly models: Models | undefined,
    private readonly config: Config,
    private readonly hooks: RunHooks = {},
  ) {
    this.name = parseRunKey(key);
  }

  get awake(): boolean {
    return this.held !== undefined;
  }

  /** In arrival order. */
  get entries(): Map<string, Entry> {
    return this.held ?? this.wake();
  }

  get records(): SpanRecord[] {
    const records: SpanRecord[] = [];
    for (const { record } of this.entries.values()) records.push(record);
    return records;
  }

  /** The ids that it may be looked up by. */
  get ids(): string[] {
    return this.name.unit === 'conversation' ? [this.name.id, ...this.traces] : [...this.traces];
  }

  get outline(): Outline {
    return this.outlined ?? outlineOf(this.records);
  }

  /** The entry of a span that it has seen. */
  find(record: SpanRecord): Entry | undefined {
    return this.entries.get(this.keyOf(record));
  }

  recordsOf(trace: string): SpanRecord[] {
    return this.records.filter((record) => record.trace === trace);
  }

  /** By agent name, or one under no name. They are rebuilt from the entries when needed. */
  get cursors(): Map<string | undefined, Cursor<AgentModel>> {
    if (!this.cache) {
      const records = this.records.filter(makesSteps);
      this.cache = new Map();
      const agents = new Set(records.map(({ agent }) => agent));
      this.named = !agents.has(undefined) && agents.size <= MAX_AGENTS;
      for (const record of records.sort((a, b) => a.start - b.start)) this.cursorOf(record).insert(record);
    }
    return this.cache;
  }

  modelOf(record: SpanRecord): AgentModel | undefined {
    return this.cursorOf(record).model;
  }

  sleep(): void {
    this.outlined = this.outline;
    this.ledger.shut();
    this.held = this.cache = this.progress = undefined;
  }

  /** Takes in a stored change, and stays asleep. */
  load({ from, log, size, ended, reported, traces = [] }: Change): void {
    this.held = undefined;
    if (!this.ledger.restore(from, log)) return;
    this.size = size;
    this.ended = Boolean(ended);
    this.reported = Boolean(reported);
    for (const trace of traces) this.traces.add(trace);
  }

  /** Scores a new span. */
  add(record: SpanRecord, silent = false): Entry {
    const reported = this.reported;
    const entry: Entry = { record, verdict: {} };
    this.restore(entry);
    if (silent || record.echo) return entry;
    if (makesSteps(record)) entry.verdict = this.scoreStep(record);
    else if (record.kind === 'agent' || (!reported && this.reported) || this.pending)
      entry.verdict = this.report(record);
    if (this.progress && (record.scores || Object.keys(entry.verdict).length > 0))
      addProgress(entry.verdict, this.progress);
    return entry;
  }

  /** Takes over steps that were scored before their conversation was known, and sees whether they call for an alarm. */
  adopt(entries: Entry[]): void {
    for (const entry of entries.toSorted((a, b) => a.record.start - b.record.start)) {
      this.restore(entry);
      if (!this.alarm && makesSteps(entry.record)) this.pending ??= this.judge(entry.record)?.trigger;
    }
  }

  /** Takes in an entry as it was scored before. */
  restore(entry: Entry): void {
    this.take(entry);
    this.ledger.append(entry);
  }

  release(ids: readonly string[]): void {
    let intact = true;
    for (const id of ids) {
      const record = this.entries.get(this.shortened(id))?.record;
      if (!record) continue;
      this.entries.delete(this.shortened(id));
      this.ledger.append(id);
      intact &&= !record.scores && this.withdraw(record);
    }
    this.size = this.entries.size;
    if (!intact) this.recount();
  }

  /** The attributes of a step that there is no room to remember. */
  overflow({ actions }: SpanRecord): Verdict {
    const activity = actions.at(-1)?.symbol;
    return activity ? { activity, ...this.alarmAttributes(undefined) } : {};
  }

  /** Within one trace, a span's own id is enough, and is cheaper to look up. */
  private keyOf(record: SpanRecord): string {
    return this.name.unit === 'trace' ? record.span : recordId(record);
  }

  private shortened(id: string): string {
    return this.name.unit === 'trace' ? id.slice(this.name.id.length) : id;
  }

  /** Takes a record out of its cursor, and says whether that is all it takes. It may have been why no agent was named. */
  private withdraw(record: SpanRecord): boolean {
    const cursor = this.cache?.get(this.named ? record.agent : undefined);
    return !cursor || (cursor.remove(record) && (this.named || cursor.records.some(({ agent }) => !agent)));
  }

  private wake(): Map<string, Entry> {
    const held = new Map<string, Entry>();
    this.held = held;
    this.woken = true;
    this.outlined = undefined;
    for (const line of this.ledger.open()) {
      if (typeof line === 'string') held.delete(this.shortened(line));
      else this.take(line);
    }
    this.recount();
    this.hooks.woke?.(this);
    return held;
  }

  /** Works out again all that follows from its entries. */
  recount(): void {
    this.size = this.entries.size;
    this.cache = this.progress = undefined;
    for (const { record } of this.entries.values()) this.follow(record);
  }

  private take(entry: Entry): void {
    const { record, verdict } = entry;
    this.size = this.entries.set(this.keyOf(record), entry).size;
    this.ended ||= record.top;
    // A plain span that is only there for its scores says nothing of whether the agent is done.
    if (!record.echo && !(record.scores && record.kind === 'wrapper' && !record.top))
      this.reported = record.top || !makesSteps(record);
    this.follow(record);
    if (verdict.alarm) this.alarm ??= verdict.reason;
    if (!makesSteps(record)) return;
    if (this.named && (!record.agent || (this.cache?.size === MAX_AGENTS && !this.cache.has(record.agent))))
      this.cache = undefined;
    if (this.cache) this.cursorOf(record).insert(record);
  }

  /** It may yet turn out to be part of a conversation. */
  private get fragment(): boolean {
    return this.name.unit === 'trace' && !this.ended && this.config.runs.by !== 'trace';
  }

  private follow({ scores }: SpanRecord): void {
    if (!scores) return;
    for (const [name, score] of scores) {
      this.progress ??= new Progress();
      this.progress.add(name, score);
    }
  }

  private cursorOf(record: SpanRecord): Cursor<AgentModel> {
    // Rebuilding the cursors settles whether agents are named, so it comes first.
    const { cursors } = this;
    const agent = this.named ? record.agent : undefined;
    let cursor = cursors.get(agent);
    if (!cursor) {
      const identity = { ...this.name, agent };
      cursor = new Cursor(this.models?.find(identity), configFor(this.config, identity));
      cursors.set(agent, cursor);
    }
    return cursor;
  }

  private judge(record: SpanRecord): Judgement | undefined {
    const cursor = this.cursorOf(record);
    const moment = cursor.read(record);
    if (!moment) return undefined;
    const judgement = judgeStep(cursor, moment, {
      fragment: this.fragment,
      alarmed: this.alarm !== undefined,
      drifting: cursor.model && this.hooks.drifting?.(cursor.model),
    });
    return judgement.trigger && isMuted(this.config, record, this.lastSeen)
      ? { ...judgement, trigger: undefined }
      : judgement;
  }

  private scoreStep(record: SpanRecord): Verdict {
    const judgement = this.judge(record);
    if (!judgement) return {};
    const { verdict, trigger } = judgement;
    if (!this.alarm && !this.pending && !trigger) {
      verdict.alarm = false;
      return verdict;
    }
    const alarm = this.alarmAttributes(trigger);
    // After the span that raised it, a loop in progress is the more useful reason.
    if (verdict.loop && !alarm.alarm_raised) alarm.reason = verdict.reason;
    return Object.assign(verdict, alarm);
  }

  private report(record: SpanRecord): Verdict {
    const own = record.agent && !record.top ? this.cursors.get(record.agent) : undefined;
    const verdict = summarise(own ? [own] : [...this.cursors.values()], {
      closesFrom: this.name.unit === 'trace' ? (record.top ? 0 : record.start) : undefined,
      fragment: this.fragment,
    });
    if (!verdict['run.steps']) return verdict;
    const alarm = this.alarmAttributes(undefined);
    return { ...verdict, ...(this.alarm && alarm), 'run.alarm': alarm.alarm, 'run.reason': this.alarm };
  }

  private alarmAttributes(trigger: string | undefined): Verdict {
    const before = this.alarm;
    this.alarm ??= this.pending ?? trigger;
    this.pending = undefined;
    if (!this.alarm) return { alarm: false };
    return { alarm: true, risk_level: 'high', reason: this.alarm, alarm_raised: before ? undefined : true };
  }
}

/** Marks a run, and says whether the mark is new. */
export const firstTime = ({ marks }: Run, mark: string): boolean => !marks.includes(mark) && marks.push(mark) > 0;
