import type { Config } from '../config/schema.js';
import type { Verdict } from '../engine/attributes.js';
import { Cursor, type Guide, type Moment } from '../engine/cursor.js';
import { summarise } from '../engine/verdicts.js';
import type { AgentModel } from '../model/models.js';
import { type Episode, recordsOf } from './episodes.js';

/**
 * Feeds an episode to a cursor one span at a time, as the service would get it. `visit` sees every moment at which a
 * span would be given attributes.
 */
export function replay<Model extends Guide>(
  episode: Episode,
  guide: Model,
  config: Config,
  visit: (moment: Moment, cursor: Cursor<Model>) => void,
): Cursor<Model> {
  const cursor = new Cursor(guide, config);
  for (const record of recordsOf(episode)) {
    cursor.insert(record);
    const moment = cursor.read(record);
    if (moment) visit(moment, cursor);
  }
  return cursor;
}

/** The `run.*` attributes that the last top span of a replayed episode would get. */
export const finalVerdict = ({ conversation }: Episode, cursor: Cursor<AgentModel>): Verdict =>
  summarise([cursor], { closesFrom: conversation ? undefined : 0, fragment: false });
