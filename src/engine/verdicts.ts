import type { AgentModel } from '../model/models.js';
import type { Standing } from '../risk/conformance.js';
import { describeLoop } from '../risk/loop.js';
import { paperMonitor } from '../risk/monitor.js';
import type { Progress } from '../risk/progress.js';
import type { Tally } from '../risk/tally.js';
import type { Verdict } from './attributes.js';
import type { Cursor, Moment } from './cursor.js';

export interface Judgement {
  verdict: Verdict;
  /** Why this step calls for an alarm, if it does. */
  trigger: string | undefined;
}

/** A larger prediction set says too little, so we abstain. */
export const LARGEST_SET = 6;

function addStanding(verdict: Verdict, { state, violation }: Standing): void {
  verdict['declared.state'] = violation?.kind === 'undeclared' ? undefined : state;
  verdict['declared.violation'] = Boolean(violation);
  verdict['declared.kind'] = violation?.kind;
  verdict['declared.reason'] = violation?.reason;
}

export interface Circumstances {
  /** The run may be one turn of a conversation that is not known yet, which a model of whole ones cannot judge. */
  fragment?: boolean | undefined;
  /** The agent has changed, so surprise is no cause for alarm. */
  drifting?: boolean | undefined;
  /** The run has its alarm, so no reason for one is needed. */
  alarmed?: boolean | undefined;
}

/** The attributes of a step, as of its place in the run. The alarm is the run's to add. */
export function judgeStep(
  cursor: Cursor<AgentModel>,
  { tally, loop }: Moment,
  { fragment, drifting, alarmed }: Circumstances,
): Judgement {
  const { model, config } = cursor;
  const predictor = model?.predictorFor(cursor.hasContent);
  const assessment = fragment && model?.data.conversations ? undefined : predictor?.assess(tally, Boolean(drifting));
  const reason = loop && describeLoop(loop);
  let trigger: string | undefined;
  if (alarmed) trigger = undefined;
  else if (config.alarm.rule === 'cycle_rate') trigger = paperMonitor(tally, model?.data.meanSteps ?? 0, config.alarm);
  else if (assessment?.high) trigger = reason ?? predictor!.explain(tally, assessment.risk, Boolean(drifting));
  else if (loop && (predictor?.alarmsOn(loop) ?? true)) trigger = reason;
  const { walk } = tally;
  const setBits = model?.data.setBits;
  const set = setBits === undefined ? undefined : walk!.context.likely(setBits);
  const verdict: Verdict = {
    activity: tally.symbol,
    step: tally.steps,
    cycle_rate: tally.cycleRate,
    loop: Boolean(loop),
    surprise: walk?.surprise,
    cross_entropy: walk?.crossEntropy,
    unseen_transition: walk?.unseen,
    next_activity: walk?.likeliest,
    next_set: set && set.symbols.length <= LARGEST_SET ? set.text : undefined,
    model: model?.label,
    'tracer.step_risk': tally.stepRisk,
    'tracer.trajectory_risk': tally.trajectoryRisk,
    risk: assessment?.risk,
    risk_level: loop || assessment?.elevated ? 'elevated' : model && 'low',
    alarm: undefined,
    reason,
  };
  if (tally.standing) addStanding(verdict, tally.standing);
  return { verdict, trigger };
}

/** How much of a run a reporting span stands for. */
export interface Extent {
  /** The run is one trace, and the span began at this time, so it closes the steps that began since. */
  closesFrom: number | undefined;
  fragment: boolean;
}

function riskOf(cursor: Cursor<AgentModel>, tally: Tally, { closesFrom, fragment }: Extent): number | undefined {
  const predictor = cursor.model?.predictorFor(cursor.hasContent);
  // No turn of a conversation knows that it is the last.
  if (cursor.model?.data.conversations) return fragment ? undefined : predictor?.risk(tally, 'prefix');
  return predictor?.risk(
    tally,
    closesFrom !== undefined && closesFrom <= cursor.records[0]!.start ? 'final' : 'prefix',
  );
}

/** The `run.*` attributes over some agents' cursors: means weighted by steps, and the highest risks. */
export function summarise(cursors: readonly Cursor<AgentModel>[], extent: Extent): Verdict {
  const parts = cursors.map((cursor) => ({ cursor, tally: cursor.total() })).filter(({ tally }) => tally.steps > 0);
  if (parts.length === 0) return {};
  const steps = parts.reduce((sum, { tally }) => sum + tally.steps, 0);
  const mean = (pick: (tally: Tally) => number): number =>
    parts.reduce((sum, { tally }) => sum + pick(tally) * (tally.steps / steps), 0);
  const highest = (values: (number | undefined)[]): number | undefined =>
    values.reduce((most, value) => (value === undefined ? most : Math.max(most ?? value, value)), undefined);
  const held = parts.filter(({ tally }) => tally.standing);
  const modelled = parts.every(({ tally }) => tally.walk);
  return {
    'run.steps': steps,
    'run.cycle_rate': mean((tally) => tally.cycleRate),
    'run.fitness': modelled ? mean(({ walk }) => walk!.fitness) : undefined,
    'run.cross_entropy': modelled ? mean(({ walk }) => walk!.crossEntropy) : undefined,
    'run.risk': highest(parts.map(({ cursor, tally }) => riskOf(cursor, tally, extent))),
    'run.violations':
      held.length > 0 ? held.reduce((sum, { tally }) => sum + tally.standing!.violations, 0) : undefined,
    'run.tracer_risk': highest(parts.map(({ tally }) => tally.trajectoryRisk)),
  };
}

/** Adds what a run's evaluation scores show. Neither sign keeps to a budget, so neither raises the alarm. */
export function addProgress(verdict: Verdict, { stall, regression }: Progress): void {
  Object.assign(verdict, { stall, regression });
  if ((stall || regression) && verdict.risk_level !== 'high') verdict.risk_level = 'elevated';
}
