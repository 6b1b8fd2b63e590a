import type { Config } from '../config/schema.js';
import { Cursor, type CursorModel } from '../engine/score/cursor.js';
import { scoreRun, scoreStep, subjectOf } from '../engine/score/score.js';
import type { AgentModel } from '../model/models.js';
import { AlarmPolicy } from '../risk/alarm-policy.js';
import type { Annotations } from '../signals/attributes.js';
import type { SignalState } from '../signals/state.js';
import { type Episode, recordsOf } from './episodes.js';

/**
 * Feeds an episode to a cursor one span at a time, as the service would get it. `visit` sees the state at every span
 * that would be given attributes.
 */
export function replay<Model extends CursorModel>(
  episode: Episode,
  model: Model,
  config: Config,
  visit: (state: SignalState, cursor: Cursor<Model>) => void,
): Cursor<Model> {
  const cursor = new Cursor(model, config);
  for (const record of recordsOf(episode)) {
    cursor.insert(record);
    const state = cursor.read(record);
    if (state) visit(state, cursor);
  }
  return cursor;
}

/** Scores an episode as the service would. `last` has the attributes that its last top span would get. */
export function replayScored(
  episode: Episode,
  model: AgentModel,
  config: Config,
  visit?: (annotations: Annotations, state: SignalState) => void,
): { cursor: Cursor<AgentModel>; last: Annotations; occurrences: AlarmPolicy['occurrences'] } {
  const alarm = new AlarmPolicy();
  const cursor = replay(episode, model, config, (state, cursor) => {
    const annotations = scoreStep(cursor, state, alarm);
    alarm.write(annotations);
    visit?.(annotations, state);
  });
  const last = scoreRun([cursor], { closesFrom: episode.conversation ? undefined : 0, fragment: false });
  alarm.conclude([subjectOf(cursor, cursor.total(), {})], [{ of: 'run' }]);
  alarm.report(last);
  return { cursor, last, occurrences: alarm.occurrences };
}
