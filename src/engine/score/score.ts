import type { AgentModel } from '../../model/models.js';
import type { AlarmPolicy, RunContext, Subject } from '../../risk/alarm-policy.js';
import type { Predictor } from '../../risk/predictor.js';
import type { Annotations } from '../../signals/attributes.js';
import { annotateRun, annotateStep } from '../../signals/fold.js';
import { highest } from '../../signals/numbers.js';
import type { SignalState } from '../../signals/state.js';
import type { Cursor } from './cursor.js';
import { Usage } from './usage.js';

export const subjectOf = (
  { model, hasContent }: Cursor<AgentModel>,
  state: SignalState,
  context: RunContext,
): Subject => ({
  state,
  training: model?.data,
  predictor: model?.predictorFor(hasContent)?.for(state),
  context,
});

/** The attributes of the step that a state has reached, but for its findings and the alarm, which `alarm.write` adds. */
export function scoreStep(
  cursor: Cursor<AgentModel>,
  state: SignalState,
  alarm: AlarmPolicy,
  context: RunContext = {},
): Annotations {
  const out: Annotations = {};
  annotateStep(state, out);
  out.model = cursor.model?.label;
  alarm.assess(subjectOf(cursor, state, context), out);
  return out;
}

/** How much of a run a reporting span stands for. */
export interface Extent {
  /** The run is one trace, and the span began at this time, so it closes the steps that began since. */
  closesFrom: number | undefined;
  fragment: boolean;
}

const judgeOf = (cursor: Cursor<AgentModel>): Predictor | undefined =>
  cursor.model?.predictorFor(cursor.hasContent)?.for(cursor.total());

const closes = ({ records }: Cursor, { closesFrom }: Extent): boolean =>
  closesFrom !== undefined && closesFrom <= records[0]!.start;

function riskOf(cursor: Cursor<AgentModel>, extent: Extent): number | undefined {
  const predictor = judgeOf(cursor);
  // No turn of a conversation knows that it is the last.
  if (cursor.model?.data.conversations) return extent.fragment ? undefined : predictor?.risk(cursor.total(), 'prefix');
  return predictor?.risk(cursor.total(), closes(cursor, extent) ? 'final' : 'prefix');
}

/** Whether a run that ended here probably failed, by any of its agents' models. */
export function suspects(cursors: Iterable<Cursor<AgentModel>>): boolean | undefined {
  let suspect: boolean | undefined;
  for (const cursor of cursors)
    if (cursor.model?.predictorFor(cursor.hasContent)?.data.suspect && cursor.seekEnd().length > 0)
      suspect ||= judgeOf(cursor)!.suspects(cursor.total());
  return suspect;
}

/** The `run.*` attributes over some agents' cursors, but for the alarm. */
export function scoreRun(all: readonly Cursor<AgentModel>[], extent: Extent): Annotations {
  const out: Annotations = {};
  const cursors = all.filter((cursor) => cursor.seekEnd().length > 0);
  const states = cursors.map((cursor) => cursor.total());
  annotateRun(states, out);
  Usage.report(cursors, out);
  if (cursors.length > 0) out['run.risk'] = highest(cursors.map((cursor) => riskOf(cursor, extent)));
  const whole = (cursor: Cursor<AgentModel>): boolean =>
    closes(cursor, extent) && !(extent.fragment && cursor.model?.data.conversations);
  if (cursors.every(whole)) out['run.suspect'] = suspects(cursors);
  return out;
}
