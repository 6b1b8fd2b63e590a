import { makesSteps, recordId, type SpanRecord } from '../activity/record.js';
import type { Config } from '../config/schema.js';
import type { AgentModel, Models } from '../model/models.js';
import type { Verdict } from './attributes.js';
import { Cursor } from './cursor.js';
import { parseRunKey, type RunName } from './run-key.js';
import { type Judgement, judgeStep, summarise } from './verdicts.js';

/** A record with the attributes that its span was given, which a duplicate gets again. */
export interface Entry {
  record: SpanRecord;
  verdict: Verdict;
}

/** One conversation or trace of one service: its entries, and a cursor for each of its agents. */
export class Run {
  readonly name: RunName;
  /** In arrival order. */
  readonly entries = new Map<string, Entry>();
  lastSeen = 0;
  /** Its top span has arrived. */
  ended = false;
  /** Why the alarm was raised. */
  alarm: string | undefined;
  /** An alarm that merged steps called for. The next span raises it. */
  private pending: string | undefined;
  /** An agent's span has reported on every step so far. */
  private reported = false;
  /** Every step span so far names its agent. */
  private named = true;
  private cache: Map<string | undefined, Cursor<AgentModel>> | undefined;

  constructor(
    readonly key: string,
    readonly models: Models | undefined,
    private readonly config: Config,
  ) {
    this.name = parseRunKey(key);
  }

  /** By agent name, or one under no name. They are rebuilt from the entries when needed. */
  get cursors(): Map<string | undefined, Cursor<AgentModel>> {
    if (!this.cache) {
      this.cache = new Map();
      const records = [...this.entries.values()].map(({ record }) => record).filter(makesSteps);
      this.named = records.every(({ agent }) => agent);
      for (const record of records.sort((a, b) => a.start - b.start)) this.cursorOf(record).insert(record);
    }
    return this.cache;
  }

  modelOf(record: SpanRecord): AgentModel | undefined {
    return this.cursorOf(record).model;
  }

  dropCursors(): void {
    this.cache = undefined;
  }

  /** Scores a new span. */
  add(record: SpanRecord, silent = false): Entry {
    const reported = this.reported;
    const entry: Entry = { record, verdict: {} };
    this.restore(entry);
    if (silent || record.echo) return entry;
    if (makesSteps(record)) entry.verdict = this.scoreStep(record);
    else if (record.kind === 'agent' || !reported || this.pending) entry.verdict = this.report(record);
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
    const { record, verdict } = entry;
    this.entries.set(recordId(record), entry);
    this.ended ||= record.top;
    if (!record.echo) this.reported = !makesSteps(record);
    if (verdict.alarm) this.alarm ??= verdict.reason;
    if (!makesSteps(record)) return;
    if (this.named && !record.agent) {
      this.named = false;
      this.dropCursors();
    }
    if (this.cache) this.cursorOf(record).insert(record);
  }

  release(ids: readonly string[]): Entry[] {
    const released = ids.flatMap((id) => this.entries.get(id) ?? []);
    for (const id of ids) this.entries.delete(id);
    this.dropCursors();
    return released;
  }

  /** The attributes of a step that there is no room to remember. */
  overflow({ actions }: SpanRecord): Verdict {
    const activity = actions.at(-1)?.symbol;
    return activity ? { activity, ...this.alarmAttributes(undefined) } : {};
  }

  /** It may yet turn out to be part of a conversation. */
  private get fragment(): boolean {
    return this.name.unit === 'trace' && !this.ended && this.config.runs.by !== 'trace';
  }

  private cursorOf(record: SpanRecord): Cursor<AgentModel> {
    // Rebuilding the cursors settles whether agents are named, so it comes first.
    const { cursors } = this;
    const agent = this.named ? record.agent : undefined;
    let cursor = cursors.get(agent);
    if (!cursor) {
      cursor = new Cursor(this.models?.find({ ...this.name, agent }), this.config);
      cursors.set(agent, cursor);
    }
    return cursor;
  }

  private judge(record: SpanRecord): Judgement | undefined {
    const cursor = this.cursorOf(record);
    const moment = cursor.read(record);
    return moment && judgeStep(cursor, moment, this.fragment, this.config);
  }

  private scoreStep(record: SpanRecord): Verdict {
    const judgement = this.judge(record);
    if (!judgement) return {};
    const { verdict, trigger } = judgement;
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
