import { configFor, isMuted } from '../../config/agents.js';
import type { Config } from '../../config/schema.js';
import type { AgentModel, Models } from '../../model/models.js';
import { AlarmPolicy, type RunContext } from '../../risk/alarm-policy.js';
import { Progress } from '../../risk/progress.js';
import type { Entry } from '../../runlog/lines.js';
import { parseRunKey, type RunName } from '../../runlog/run-key.js';
import { RunLog } from '../../runlog/run-log.js';
import type { Annotations } from '../../signals/attributes.js';
import type { TurnEnd } from '../../signals/finding.js';
import { makesSteps, recordId, type SpanRecord, weightOf } from '../../steps/record.js';
import type { Change } from '../change.js';
import { hasRules, RunRules, stepsOfSpan } from '../rules/run-rules.js';
import { Cursor } from '../score/cursor.js';
import { scoreRun, scoreStep, subjectOf } from '../score/score.js';
import { checksOf } from './checks.js';
import { type CursorKey, cursorKey, ownerOf } from './cursor-key.js';
import { ReplayBudget } from './replay-budget.js';
import { type RunSummary, summarise } from './summary.js';
import { TurnEnds } from './turn-ends.js';

/** What only a host knows, and a run asks it. */
export interface HostState {
  /** Whether this model's agent has changed, so that surprise alone must not raise an alarm. */
  drifting?(model: AgentModel): boolean;
  /** If any problem is muted: whether a finding of this span belongs to one that is. */
  mutes?(record: SpanRecord, now: number): RunContext['mutes'];
  /** The services whose conversation ids have come after their steps. The engine adds to it, and holds back news of their alarms. */
  lateIds?: Set<string>;
}

/** What a run needs of the collection that holds it. */
export interface RunHooks extends HostState {
  woke?(run: Run): void;
  /** A span got no scores, because its run had spent its budget for folding again. */
  overspent?(): void;
}

/** What the rest of a span's request shows: that it is no step, or that its trace is over. */
export interface Arrival {
  silent?: boolean;
  whole?: boolean;
}

/** With more names than this, they are ids rather than agents, and the run has one cursor. */
const MAX_AGENTS = 50;

/**
 * One conversation or trace of one service: its entries, and a cursor for each of its agents. Asleep, it keeps only its
 * packed log, and whatever needs an entry wakes it.
 */
export class Run {
  readonly name: RunName;
  readonly log: RunLog;
  /** Every trace that it has had a span of, and the conversation id of each of its sub-agents. */
  readonly traces = new Set<string>();
  /** What its host has noted of it, so as to do each thing once. They are not stored. */
  readonly marks: string[] = [];
  /** How many entries it has. */
  size = 0;
  /** Their weight, while it is awake. */
  weight = 0;
  /** What it has been counted as, towards `limits.spans`. */
  counted = 0;
  /** When its first and last spans arrived. An earlier release did not store the first, which is then 0. */
  firstSeen = 0;
  lastSeen = 0;
  /** Its top span has arrived. */
  ended = false;
  closed = false;
  /** It has been needed again after a sleep. */
  woken = false;
  /** A span above its steps has ended since the last of them. */
  reported = false;
  private readonly alarm = new AlarmPolicy();
  private budget: ReplayBudget | undefined;
  private latestStart = 0;
  private ends = new TurnEnds();
  private progress: Progress | undefined;
  /** The agent names of its step spans, as of its cursors. */
  private agents = new Set<string | undefined>();
  private held: Map<string, Entry> | undefined = new Map();
  private summarised: RunSummary | undefined;
  private cache: Map<CursorKey, Cursor<AgentModel>> | undefined;
  private ruled: RunRules | undefined;

  constructor(
    readonly key: string,
    readonly models: Models | undefined,
    private readonly config: Config,
    private readonly hooks: RunHooks = {},
  ) {
    this.name = parseRunKey(key);
    this.log = new RunLog(config.keyring);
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

  get summary(): RunSummary {
    this.summarised ??= this.held
      ? summarise(this.heading, this.held, this.cursors, this.alarm, this.judged())
      : this.copy().summary;
    return this.summarised;
  }

  /** Whether it probably failed. Nothing until it is over: a trace with its top span, and a conversation when it closes. */
  get suspect(): boolean | undefined {
    return this.closed || (this.name.unit === 'trace' && this.ended) ? this.summary.suspect : undefined;
  }

  /** Its alarm is up, and nobody has been told yet. */
  get holdsAlarm(): boolean {
    return this.alarm.heldSince !== undefined;
  }

  /** The part of it that one sub-agent has, with the whole run's alarm. */
  summaryOf(subagent: string): RunSummary {
    const entries = new Map([...this.entries].filter(([, { record }]) => record.subagent === subagent));
    const starts = new Set([...entries.values()].map(({ record }) => record.start));
    const occurrences = this.alarm.occurrences.filter(({ at }) => starts.has(at));
    const alarm = { reason: this.alarm.reason, occurrences, unusual: undefined };
    return summarise({ ...this.heading, id: subagent }, entries, this.cursorsOf(subagent), alarm, this.summary);
  }

  /** The entry of a span that it has seen. */
  find(record: SpanRecord): Entry | undefined {
    return this.entries.get(this.keyOf(record));
  }

  recordsOf(trace: string): SpanRecord[] {
    return this.records.filter((record) => record.trace === trace);
  }

  /** One for each agent and sub-agent. They are rebuilt from the entries when needed. */
  get cursors(): Map<CursorKey, Cursor<AgentModel>> {
    if (!this.cache) {
      const records = this.records.filter(makesSteps);
      this.cache = new Map();
      this.agents = new Set(records.map(({ agent }) => agent));
      for (const record of records.sort((a, b) => a.start - b.start)) this.cursorOf(record).insert(record);
    }
    return this.cache;
  }

  modelOf(record: SpanRecord): AgentModel | undefined {
    return this.cursorOf(record).model;
  }

  sleep(): void {
    // While it has its cursors, a summary costs little.
    if (this.cache) this.summarised = this.summary;
    this.log.close();
    this.held = this.cache = this.ruled = this.progress = this.budget = undefined;
  }

  /** Takes in a stored change, and stays asleep. */
  load({ from, log, size, since = 0, at, ended, reported, traces = [] }: Change): void {
    this.held = undefined;
    [this.firstSeen, this.lastSeen] = [since, at];
    if (!this.log.restore(from, log)) return;
    this.size = size;
    this.ended = Boolean(ended);
    this.reported = Boolean(reported);
    for (const trace of traces) this.traces.add(trace);
  }

  /** Scores a new span. */
  add(record: SpanRecord, { silent, whole }: Arrival = {}): Entry {
    const reported = this.reported;
    const entry: Entry = { record, annotations: {} };
    if (!reported && !silent && makesSteps(record)) this.concludeLateTurn(record);
    this.restore(entry);
    if (silent || record.redundant) return entry;
    if (makesSteps(record)) entry.annotations = this.score(record, true, whole);
    else if (record.kind === 'agent' || record.top || (!reported && this.reported) || this.alarm.pending)
      entry.annotations = this.report(record, record.kind === 'wrapper' && reported && !this.alarm.pending);
    if (this.progress && (record.scores || Object.keys(entry.annotations).length > 0))
      this.alarm.writeProgress(this.progress, entry.annotations);
    if (this.alarm.reason)
      this.alarm.hold(
        entry.annotations,
        record.start,
        this.fragment && Boolean(this.hooks.lateIds?.has(record.service)),
      );
    return entry;
  }

  /**
   * Judges it once more, since late spans may have shown something that no later span could carry. Gives what is new,
   * on the record that shows it. It is stored with the last entry, whose span has left without it. A run that is
   * `cutShort`, by a cap or by the end of its input, may still go on.
   */
  close(cutShort = false): Entry | undefined {
    this.closed = true;
    if (!this.summary.unreported) return undefined;
    const entries = [...this.entries.values()];
    this.summarised = undefined;
    const cursors = [...this.cursors.values()];
    const ends = this.ends.for(cursors, 'run', { cutShort: cutShort && !this.reported });
    if (!this.conclude(cursors, ends, this.fragment ? 'conversation' : 'turn')) return undefined;
    const news: Annotations = {};
    this.alarm.write(news);
    const { record, annotations } = entries.at(-1)!;
    const told = [...(annotations.told ?? []), ...news.told!];
    this.restore({
      record: { ...record, written: record.written ?? annotations },
      annotations: { ...annotations, ...news, told },
    });
    this.recount();
    return {
      record: entries.find((each) => each.record.start === news.told![0]!.at)?.record ?? record,
      annotations: news,
    };
  }

  /** Takes over steps that were scored before their conversation was known, and sees whether they call for an alarm. */
  adopt(entries: Entry[]): void {
    for (const entry of entries.toSorted((a, b) => a.record.start - b.record.start)) {
      this.restore(entry);
      if (!this.alarm.reason && !this.alarm.pending && makesSteps(entry.record)) this.score(entry.record, false);
    }
  }

  /** Takes in an entry as it was scored before. */
  restore(entry: Entry): void {
    this.take(entry);
    this.log.append(entry);
    this.summarised = undefined;
  }

  release(ids: readonly string[]): void {
    let intact = true;
    for (const id of ids) {
      const record = this.entries.get(this.shortened(id))?.record;
      if (!record) continue;
      this.entries.delete(this.shortened(id));
      this.log.append(id);
      this.weight -= weightOf(record);
      intact &&= !record.scores && this.withdraw(record);
    }
    this.size = this.entries.size;
    this.summarised = undefined;
    if (!intact) this.recount();
  }

  /** The attributes of a step that there is no room to remember, or no time to score. */
  overflow({ actions }: SpanRecord): Annotations {
    const activity = actions.at(-1)?.symbol;
    this.summarised = undefined;
    const annotations: Annotations = activity ? { activity } : {};
    if (activity) this.alarm.write(annotations);
    return annotations;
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
    const cursor = this.cache?.get(this.cursorKeyOf(record));
    return !cursor || (cursor.remove(record) && (this.named || cursor.records.some(({ agent }) => !agent)));
  }

  private wake(): Map<string, Entry> {
    const held = new Map<string, Entry>();
    this.held = held;
    this.woken = true;
    this.ends = new TurnEnds();
    for (const line of this.log.open()) {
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
    this.weight = 0;
    for (const { record } of this.entries.values()) this.follow(record);
  }

  private take(entry: Entry): void {
    const { record, annotations } = entry;
    this.size = this.entries.set(this.keyOf(record), entry).size;
    this.ended ||= record.top;
    // A plain span that is only there for its scores says nothing of whether the agent is done.
    if (!record.redundant && !(record.scores && record.kind === 'wrapper' && !record.top))
      this.reported = record.top || !makesSteps(record);
    this.follow(record);
    this.alarm.restore(annotations, record.start);
    // A span that late content had scored again has only kept this among what it left with.
    this.alarm.unusual ??= (record.written as Annotations | undefined)?.unusual;
    this.ends.take(record);
    if (!makesSteps(record)) return;
    if (this.named) {
      this.agents.add(record.agent);
      if (!this.named) this.cache = undefined;
    }
    if (this.cache) this.cursorOf(record).insert(record);
  }

  private get heading(): Parameters<typeof summarise>[0] {
    const { service, environment, unit, id } = this.name;
    return { key: this.key, service, environment, unit, id, since: this.firstSeen, at: this.lastSeen };
  }

  /** It lasts as long as the cursors do. */
  private get rules(): RunRules {
    if (this.ruled?.cursors !== this.cursors) this.ruled = new RunRules(this.cursors);
    return this.ruled;
  }

  /** Every step span so far names its agent. */
  private get named(): boolean {
    return !this.agents.has(undefined) && this.agents.size <= MAX_AGENTS;
  }

  /** It may be only a part of a conversation. Once it has closed, an agent's span that named none will do for a top span. */
  private get fragment(): boolean {
    const whole = this.ended || (this.closed && this.reported);
    return this.name.unit === 'trace' && !whole && this.config.runs.by !== 'trace';
  }

  private follow(record: SpanRecord): void {
    this.weight += weightOf(record);
    this.latestStart = Math.max(this.latestStart, record.start);
    if (!record.scores) return;
    for (const [name, score] of record.scores) {
      this.progress ??= new Progress();
      this.progress.add(name, score);
    }
  }

  private cursorKeyOf({ agent, subagent }: SpanRecord): CursorKey {
    return cursorKey(this.named ? agent : undefined, subagent);
  }

  private cursorsOf(subagent: string): Map<CursorKey, Cursor<AgentModel>> {
    return new Map([...this.cursors].filter(([key]) => ownerOf(key).subagent === subagent));
  }

  cursorOf(record: SpanRecord): Cursor<AgentModel> {
    // Rebuilding the cursors settles whether agents are named, so it comes first.
    const { cursors } = this;
    const key = this.cursorKeyOf(record);
    let cursor = cursors.get(key);
    if (!cursor) {
      const identity = { service: this.name.service, environment: this.name.environment, agent: ownerOf(key).agent };
      cursor = new Cursor(this.models?.find(identity), configFor(this.config, identity));
      cursors.set(key, cursor);
    }
    return cursor;
  }

  /** A run that was restored asleep is summarised once, from a copy that is then thrown away. */
  private copy(): Run {
    const copy = new Run(this.key, this.models, this.config);
    copy.load(changeOf(this, 0, this.log.text, []));
    copy.closed = this.closed;
    copy.wake();
    return copy;
  }

  /** Reads some cursors, unless late spans have already cost this run too much. */
  private withinBudget(record: SpanRecord, cursors: Cursor[], read: () => Annotations): Annotations | undefined {
    const late = record.end < this.latestStart;
    const work = (): number => cursors.reduce((sum, cursor) => sum + cursor.work, this.ruled?.work ?? 0);
    this.budget ??= new ReplayBudget();
    this.budget.earn();
    if (!this.budget.allows(late)) return void this.hooks.overspent?.();
    const before = work();
    const annotations = read();
    this.budget.charge(late, work() - before);
    return annotations;
  }

  /** The attributes of a record's step, if it has one. Unless they are `written`, an alarm stays pending. */
  private score(record: SpanRecord, written: boolean, whole = false): Annotations {
    const cursor = this.cursorOf(record);
    const scored = this.withinBudget(record, [cursor], () => {
      const context = this.contextOf(record);
      let state = cursor.read(record);
      if (!state) return {};
      if (hasRules(cursor)) {
        const { count } = state;
        const own = stepsOfSpan(cursor.steps, count - 1, record);
        const certainty = whole ? 'turn' : this.fragment ? 'none' : 'conversation';
        const late = cursor.records.at(-1) !== record;
        this.alarm.enforce(this.rules.judge(certainty, own[0]!, own).breaches, own, context);
        // Rules look at the whole run, which takes the cursor past this step.
        state = late ? cursor.read(record)! : cursor.stateAt(count);
      }
      context.drifting = cursor.model && this.hooks.drifting?.(cursor.model);
      const annotations = scoreStep(cursor, state, this.alarm, context);
      if (written) this.alarm.write(annotations);
      else this.alarm.pass();
      return annotations;
    });
    return scored ?? (written ? this.overflow(record) : {});
  }

  /** A top span above an agent span that has reported speaks `onlyIfNew`: if its arrival lets a finding be told. */
  private report(record: SpanRecord, onlyIfNew: boolean): Annotations {
    const own = record.agent && !record.top ? this.cursors.get(cursorKey(record.agent, record.subagent)) : undefined;
    const cursors = own ? [own] : [...(record.subagent ? this.cursorsOf(record.subagent) : this.cursors).values()];
    const closesFrom = this.name.unit === 'trace' ? (record.top ? 0 : record.start) : undefined;
    const { fragment } = this;
    const scored = this.withinBudget(record, cursors, () => {
      // An agent span around a single model call may be followed by another that continues its reply.
      const several = cursors.some(({ records }) => (records.at(-2)?.start ?? -1) >= record.start);
      const whole = this.name.unit === 'trace' ? 'run' : 'trace';
      const of = record.top ? whole : several ? 'agent' : undefined;
      const ends = of && this.ends.for(cursors, of, { trace: record.trace });
      return this.conclude(cursors, ends, fragment ? undefined : 'turn') || !onlyIfNew
        ? scoreRun(cursors, { closesFrom, fragment })
        : {};
    });
    const annotations = scored ?? {};
    if (scored ? scored['run.steps'] : !onlyIfNew) this.alarm.report(annotations);
    return annotations;
  }

  /** A turn whose top span came before its last steps is judged as the next begins, and that step carries the news. */
  private concludeLateTurn(next: SpanRecord): void {
    const cursors = this.ends.precedes(next) ? [...this.cursors.values()] : [];
    if (cursors.length > 0) this.conclude(cursors, this.ends.for(cursors, 'trace'));
  }

  /** Notes what no span has told yet, and says whether there is anything. Rules wait for some `certainty`. */
  private conclude(
    cursors: Cursor<AgentModel>[],
    ends: TurnEnd[] | undefined,
    certainty?: 'turn' | 'conversation',
  ): boolean {
    const latest = cursors.find(hasRules)?.seekEnd().at(-1);
    if (latest && certainty) {
      const { breaches } = this.rules.judge(certainty, latest);
      this.alarm.enforce(breaches, [], this.contextOf(latest.source));
    }
    const subjects = cursors.map((cursor) => subjectOf(cursor, cursor.total(), this.contextOf(cursor.records[0]!)));
    return this.alarm.conclude(subjects, ends);
  }

  private judged(): ReturnType<typeof checksOf> {
    const { closed } = this;
    // An open trace is judged as it would be if it closed now.
    const fragment = this.fragment && !this.reported;
    const full = this.weight >= this.config.limits.run_spans;
    return checksOf(this.rules, this.alarm, { closed, fragment, full, ends: this.ends });
  }

  private contextOf(record: SpanRecord): RunContext {
    const [muted, mutes] = [isMuted(this.config, record, this.lastSeen), this.hooks.mutes?.(record, this.lastSeen)];
    return { fragment: this.fragment, muted, mutes, now: this.lastSeen, drifting: undefined };
  }
}

/** Marks a run, and says whether the mark is new. */
export const firstTime = ({ marks }: Run, mark: string): boolean => !marks.includes(mark) && marks.push(mark) > 0;

export const changeOf = (run: Run, from: number, log: string, traces: string[]): Change => ({
  run: run.key,
  since: run.firstSeen,
  at: run.lastSeen,
  model: run.models?.version,
  closed: run.closed || undefined,
  ended: run.ended || undefined,
  reported: run.reported || undefined,
  size: run.size,
  traces: traces.length ? traces : undefined,
  from,
  log,
});
