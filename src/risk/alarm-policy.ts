import type { Config } from '../config/schema.js';
import type { Annotations, Occurrence } from '../signals/attributes.js';
import { findingsOf, HARMS, modeOf } from '../signals/detect.js';
import type { Evidence, Finding, TurnEnd } from '../signals/finding.js';
import type { SignalState } from '../signals/state.js';
import type { Step } from '../steps/timeline/timeline.js';
import { AFTERMATH, causeOf, causesAfter, outageBehind } from './causes.js';
import { paperMonitor } from './monitor.js';
import type { Predictor } from './predictor.js';
import type { Progress } from './progress.js';
import { type Explanation, signOf, unusualAt } from './unusual.js';

/** What only a host knows of a run. A replay knows none of it. */
export interface RunContext {
  /** The run may be one turn of a conversation that is not known yet, which a model of whole ones cannot judge. */
  fragment?: boolean | undefined;
  /** The agent has changed, so surprise is no cause for alarm. */
  drifting?: boolean | undefined;
  /** The time of arrival, in milliseconds. */
  now?: number | undefined;
  muted?: boolean | undefined;
  /** Whether someone has muted the problem that this finding belongs to. */
  mutes?: ((found: Pick<Occurrence, 'name' | 'rule' | 'tool'>) => boolean) | undefined;
}

/** One agent's part in a run, as of a step. */
export interface Subject {
  state: SignalState;
  /** Of the agent's model, if it has one. */
  training: { meanSteps: number; conversations: boolean } | undefined;
  predictor: Predictor | undefined;
  context: RunContext;
}

type Explained = Finding & Evidence;

/** A step that breaks one of the user's rules. A limit is broken `once`, and stays so. */
export interface Breach extends Evidence, Pick<Occurrence, 'quiet'> {
  rule: string;
  step: Step;
  alarms: boolean;
  once?: true;
}

/** A rule's name cannot be that of a finding. */
export const keyOf = ({ name, rule }: Pick<Occurrence, 'name' | 'rule'>): string =>
  rule === undefined ? name : `rule ${rule}`;

/** The finding, and for `rule` the rule's name, that a key stands for. */
export const subjectOf = (key: string): { finding: string; rule?: string } =>
  key.startsWith('rule ') ? { finding: 'rule', rule: key.slice(5) } : { finding: key };

/** The config under which only what a model's budget answers for can raise the alarm. The gate tests a model under it. */
export const budgetedOnly = (config: Config): Config => ({
  ...config,
  alarm: { ...config.alarm, rule: 'budget' },
  findings: Object.fromEntries([
    ...HARMS.map((name) => [name, 'mark']),
    ...Object.entries(config.findings).filter(([, mode]) => mode !== 'alarm'),
  ]),
});

/** Whether a finding raises the alarm: by the config, else if it is harm, else by the model, else if it is rare in good runs. */
function raisesAlarm(finding: Explained, config: Config, predictor: Predictor | undefined): boolean {
  const mode = modeOf(finding.detector, config);
  if (mode) return mode === 'alarm';
  if (finding.detector.harm) return true;
  if (finding.marks) return false;
  return config.alarm.rule === 'budget' && (predictor?.fitsBudget(finding) ?? finding.detector.alarms);
}

/**
 * One run's findings and alarm. Only this turns findings, scores, mutes and drift into `found.*`, `alarm`, `risk_level`
 * and `reason`: for live scoring, the gate, evaluation and the report alike.
 */
export class AlarmPolicy {
  /** Why the alarm was raised. It stays raised. */
  reason: string | undefined;
  /** An alarm that is called for. The next span that is written raises it. */
  pending: string | undefined;
  /** The first showing of each finding and tool that a span has carried. */
  occurrences: readonly Occurrence[] = [];
  /** What made a score call for the alarm, whether or not that was muted. */
  unusual: Occurrence | undefined;
  /** While the alarm is up but nobody has been told: when the span that raised it began. */
  heldSince: number | undefined;
  /** For each finding that a span has carried: when its latest step began. */
  private reportedUntil: Map<string, number> | undefined;
  /** What the next span that is written is to carry. */
  private showing: Occurrence[] = [];
  private showingUnusual: Occurrence | undefined;

  /** Writes a step's risk and level, and notes its findings and whether it calls for the alarm. */
  assess(subject: Subject, out: Annotations): void {
    const { state, training, predictor, context } = subject;
    const { fragment, drifting = false, muted, mutes } = context;
    const learned = fragment && training?.conversations ? undefined : predictor?.assess(state, drifting);
    out.risk = learned?.risk;
    out.risk_level = learned?.elevated ? 'elevated' : training && 'low';
    this.notice(subject, findingsOf(state), state.count - 1);
    if (this.reason || this.pending || muted) return;
    // What makes a run with a muted problem stand out is most likely that problem.
    if (mutes && [...this.occurrences, ...this.showing, this.unusual].some((each) => each && this.isMuted(each, mutes)))
      return;
    const [marked] = this.showing;
    let why: Explanation | undefined;
    if (state.context.config.alarm.rule === 'cycle_rate') why = paperMonitor(state, training?.meanSteps ?? 0);
    else if (learned?.high && marked) why = { reason: marked.reason, sign: signOf(keyOf(marked), marked.tool) };
    else if (learned?.high) why = predictor!.explain(state, learned.risk, drifting);
    if (why) this.noteUnusual({ ...unusualAt(state, why), seen: context.now }, mutes);
  }

  /** Notes the breaches by these steps, and those that no span has told. Call it first, so that a rule gives the reason. */
  enforce(breaches: readonly Breach[], steps: readonly Step[], { muted, mutes, now }: RunContext): void {
    const shown = new Map<string, Breach>();
    for (const breach of breaches) {
      const { rule, step, once } = breach;
      if (this.isNew(keyOf({ name: 'rule', rule }), step, once) || (!once && steps.includes(step)))
        shown.set(rule, breach);
    }
    for (const { rule, tool, reason, step, alarms, quiet } of [...shown.values()].sort(
      (a, b) => +b.alarms - +a.alarms,
    )) {
      const found: Occurrence = {
        name: 'rule',
        rule,
        tool,
        reason,
        quiet,
        marks: !alarms || undefined,
        at: step.source.start,
        seen: now,
      };
      if (alarms && mutes?.(found)) found.muted = true;
      if (callsForAlarm(found) && !this.reason && !muted) this.pending ??= reason;
      this.showing.push(found);
    }
  }

  /** Whether no span has told of a finding or a rule at this step or a later one, or with `once` at any. */
  isNew(key: string, step: Step, once = false): boolean {
    const until = this.reportedUntil?.get(key);
    return until === undefined || (!once && step.source.start > until);
  }

  /** Drops what was noted for a span that is not written. The next span finds it again. */
  pass(): void {
    this.showing = [];
  }

  /** Notes what no span has told yet, for a span that reports on the run. Says whether there is anything. */
  conclude(subjects: readonly Subject[], ends: readonly TurnEnd[] | undefined): boolean {
    for (const [i, subject] of subjects.entries()) this.notice(subject, findingsOf(subject.state, ends?.[i]));
    return this.showing.length > 0;
  }

  /** Writes the findings that were noted and the alarm as it stands, and raises one that is pending. */
  write(out: Annotations): void {
    if (this.showing.length > 0) this.writeFindings(out);
    if (this.showingUnusual) [out.unusual, this.showingUnusual] = [this.showingUnusual, undefined];
    const raising = !this.reason && this.pending !== undefined;
    this.reason ??= this.pending;
    this.pending = undefined;
    out.alarm = this.reason !== undefined;
    if (!out.alarm) return;
    out.risk_level = 'high';
    // After the span that raised it, a finding in progress is the more useful reason.
    if (raising || !out.reason) out.reason = this.reason;
    if (raising) out.alarm_raised = true;
  }

  /**
   * Notes on a span whether news of the alarm is held back, or is due after all. While a run `awaitsId`, it may be a turn
   * of a conversation that has alarmed already, so the news waits for up to a minute.
   */
  hold(out: Annotations, start: number, awaitsId: boolean): void {
    if (out.alarm_raised && awaitsId) [out.held, this.heldSince] = [true, start];
    else if (this.heldSince !== undefined && !(awaitsId && start - this.heldSince < HOLD_MICROS))
      [out.held, this.heldSince] = [false, undefined];
  }

  /** The same, for a span that reports on the run. */
  report(out: Annotations): void {
    if (this.reason ?? this.pending ?? this.showing[0]) this.write(out);
    out['run.alarm'] = this.reason !== undefined;
    out['run.reason'] = this.reason;
    if (this.occurrences.length === 0) return;
    out['run.findings'] = [...new Set(this.occurrences.map(({ name }) => name))].sort().join();
    if (this.occurrences.some(({ quiet }) => !quiet)) out.risk_level ??= 'elevated';
  }

  /** Writes what a run's evaluation scores show. Neither sign keeps to a budget, so neither raises the alarm. */
  writeProgress({ stall, regression }: Progress, out: Annotations): void {
    Object.assign(out, { stall, regression });
    if ((stall || regression) && out.risk_level !== 'high') out.risk_level = 'elevated';
  }

  /** Takes up the findings and the alarm from what an earlier span was given. */
  restore({ alarm, reason, told, unusual, held }: Annotations, start: number): void {
    if (unusual && !(this.reason && this.unusual)) this.unusual = unusual;
    if (held === false || (held && !this.reason)) this.heldSince = held ? start : undefined;
    if (alarm) this.reason ??= reason;
    if (told) for (const each of told) this.remember(each);
  }

  /** Takes the findings that the step at `index` shows, and those that have come about since any span told of them. */
  private notice({ state, training, predictor, context }: Subject, findings: Finding[], index?: number): void {
    const partial = context.fragment && (training?.conversations ?? true);
    const noticed = this.showing.length;
    for (const finding of findings) {
      const { detector, step, count, end } = finding;
      if ((!this.isNew(detector.name, step) && step.index !== index) || (detector.absence && partial)) continue;
      const explained = { ...finding, ...detector.explain(state, step, count, end) };
      if (explained.absence && partial) continue;
      explained.reason += predictor?.howUsual(explained) ?? '';
      const alarms = raisesAlarm(explained, state.context.config, predictor);
      this.showing.push({
        name: detector.name,
        tool: explained.tool,
        reason: explained.reason,
        marks: !alarms || undefined,
        error: explained.error,
        at: step.source.start,
        from: explained.from?.source.start,
        after: AFTERMATH.includes(detector.name) ? causesAfter(state, explained.from ?? step) : undefined,
        seen: context.now,
      });
    }
    // A finding's cause may be one that is noticed after it.
    for (let i = noticed; i < this.showing.length; i++) {
      const found = this.showing[i]!;
      if (!found.marks && context.mutes && this.isMuted(found, context.mutes)) found.muted = true;
      if (callsForAlarm(found) && !this.reason && !context.muted) this.pending ??= found.reason;
    }
  }

  /** A muted one is kept too: it is still listed, and the run's next step would only alarm for another sign. */
  private noteUnusual(unusual: Occurrence, mutes: RunContext['mutes']): void {
    if (mutes && this.isMuted(unusual, mutes)) unusual.muted = true;
    else this.pending = unusual.reason;
    this.unusual = this.showingUnusual = unusual;
  }

  /** A mute covers what counts under its problem, and what will if the turn ends on that outage. */
  private isMuted(found: Occurrence, mutes: NonNullable<RunContext['mutes']>): boolean {
    const cause = causeOf(found, [...this.occurrences, ...this.showing]);
    return [found, cause, outageBehind(cause)].some((each) => each && mutes(each));
  }

  private writeFindings(out: Annotations): void {
    const reason = this.showing.find(({ quiet }) => !quiet)?.reason;
    if (reason) Object.assign(out, { risk_level: 'elevated', reason });
    if (this.showing[0]!.rule) out.rule = this.showing[0]!.rule;
    out.told = this.showing.splice(0);
    for (const finding of out.told) {
      Object.assign(out, { [`found.${finding.name}`]: true });
      this.remember(finding);
    }
  }

  private remember(finding: Occurrence): void {
    const { tool, at } = finding;
    const key = keyOf(finding);
    this.reportedUntil ??= new Map();
    this.reportedUntil.set(key, Math.max(at, this.reportedUntil.get(key) ?? at));
    const known = this.occurrences.find((each) => keyOf(each) === key && each.tool === tool);
    if (known) this.occurrences = this.occurrences.map((each) => (each === known ? shownAgain(known, finding) : each));
    else if (this.occurrences.length < MAX_OCCURRENCES) this.occurrences = [...this.occurrences, finding];
  }
}

/** Whether a finding calls for the alarm. */
export const callsForAlarm = ({ marks, muted }: Occurrence): boolean => !marks && !muted;

/** A finding may call for the alarm only at a later showing, as a loop does once it is long enough. */
export function shownAgain<Found extends Occurrence>(first: Found, next: Occurrence): Found {
  const again = next.at > (first.until ?? first.at) && { until: next.at, seenAgain: next.seen };
  const calling = callsForAlarm(next) &&
    !callsForAlarm(first) && { marks: undefined, muted: undefined, seen: next.seen };
  return { ...first, ...again, ...calling };
}

/** Tools' names come from spans, so a run's list is capped. */
export const MAX_OCCURRENCES = 50;
const HOLD_MICROS = 60e6;
