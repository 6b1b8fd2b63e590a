import type { Step } from '../activity/timeline.js';
import type { Config } from '../config/schema.js';
import { describeLoop, findLoop } from '../risk/loop.js';
import type { Verdict } from './attributes.js';
import type { Cursor } from './cursor.js';

export interface Judgement {
  verdict: Verdict;
  /** Why this step calls for an alarm, if it does. */
  trigger: string | undefined;
}

/** The attributes of a step, as of its place in the run. The alarm is the run's to add. */
export function judgeStep(cursor: Cursor, step: Step, config: Config): Judgement {
  const { model } = cursor;
  const tally = cursor.tally(step.index + 1);
  const loop = findLoop(cursor.steps, tally.steps, config.loops);
  const reason = loop && describeLoop(loop);
  const verdict: Verdict = {
    activity: step.action.symbol,
    step: tally.steps,
    cycle_rate: tally.cycleRate,
    loop: Boolean(loop),
    risk_level: loop ? 'elevated' : model && 'low',
    reason,
  };
  if (model) {
    verdict.surprise = tally.surprise;
    verdict.cross_entropy = tally.crossEntropy;
    verdict.unseen_transition = tally.unseen;
    verdict.next_activity = model.automaton.likeliest(tally.state);
    verdict.model = model.label;
  }
  return { verdict, trigger: reason };
}

/** The `run.*` attributes over some agents' cursors; means are weighted by steps. Empty before the first step. */
export function summarise(cursors: readonly Cursor[]): Verdict {
  const parts = cursors
    .map((cursor) => ({ model: cursor.model, tally: cursor.tally(cursor.seekEnd().length) }))
    .filter(({ tally }) => tally.steps > 0);
  if (parts.length === 0) return {};
  const steps = parts.reduce((sum, { tally }) => sum + tally.steps, 0);
  const mean = (name: 'cycleRate' | 'fitness' | 'crossEntropy'): number =>
    parts.reduce((sum, { tally }) => sum + tally[name] * (tally.steps / steps), 0);
  const verdict: Verdict = { 'run.steps': steps, 'run.cycle_rate': mean('cycleRate') };
  if (parts.every(({ model }) => model)) {
    verdict['run.fitness'] = mean('fitness');
    verdict['run.cross_entropy'] = mean('crossEntropy');
  }
  return verdict;
}
