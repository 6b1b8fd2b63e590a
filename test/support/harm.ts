// Plays a script to the engine and to the check, for the findings that do both.
import { parseConfig } from '../../src/config/parse.js';
import { statusIn } from '../../src/engine/runs/status.js';
import { checkMessages } from '../../src/service/api/check.js';
import { startEngine } from './engine.js';
import { findingsIn, messagesOf, play, SHAPES } from './scripts.js';

/** The shapes of trace in which a script shows a finding. */
export const shapesShowing = (name, script) =>
  Object.keys(SHAPES).filter((shape) => findingsIn(play(script, { shape: SHAPES[shape] })).includes(name));

/** What the check says of a script's last call, before that has its result. */
export function checked(script, settings = {}) {
  const messages = messagesOf(script.slice(0, script.findLastIndex(({ calls }) => calls?.length) + 1)).slice(0, -1);
  return checkMessages(JSON.stringify({ service: 'shop', messages }), undefined, parseConfig(settings));
}

/** The status of a run once it has closed, and its records. */
export function closed(spans, settings = {}) {
  const { engine, sendEach } = startEngine({ settings });
  const verdicts = sendEach(spans);
  const records = [...engine.runs.all.values()].flatMap(({ entries }) => [...entries.values()]);
  engine.expire(1_900_000);
  return { ...statusIn(engine.runs, 'talk'), verdicts, records };
}

export const toolSpansOf = (spans) => spans.filter(({ name }) => !name.startsWith('chat'));
