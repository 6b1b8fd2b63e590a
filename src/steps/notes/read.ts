import { type Keyring, keyedId } from '../../config/keyring.js';
import type { LogEvent } from '../../otlp/span.js';
import type { Work } from '../../otlp/work.js';
import { scoresOf } from '../evaluations.js';
import { blankRecord, FACT_LIST } from '../fact-table.js';
import { boundedId } from '../hashing/fingerprint.js';
import type { SpanRecord } from '../record.js';
import type { Recorder } from '../recorder.js';
import { contentSpans, type EventSpan, evaluationSpans } from './events.js';

/**
 * What log records say of a span, reduced to facts. It has the form of a record, so that it is stored and sent like
 * one: `parent` is the span that it is about, `span` its own id, and `logged` has its one piece.
 */
export type Note = SpanRecord;

/** A fact with a `mask` rests partly on content, which for a model call is its reply. */
const FACTS_OF = {
  input: FACT_LIST.filter(({ content }) => content),
  // A reply is read apart from its history, so it cannot tell which ids the model was not shown.
  output: FACT_LIST.filter(({ name, content, mask }) => (content || mask) && name !== 'unseenIds'),
  evaluation: FACT_LIST.filter(({ name }) => name === 'scores'),
};

/** Nothing, for a reply whose content is off. */
export const showsReply = ({ actions, uncaptured, empty }: SpanRecord): boolean =>
  Boolean(empty) || (actions.length > 0 && !uncaptured);

function noteOf(span: EventSpan, facts: Partial<SpanRecord>, keyring: Keyring): Note | undefined {
  const { side, replaces, end: at } = span;
  const given = FACTS_OF[side].filter(({ name }) => facts[name] !== undefined);
  if (given.length === 0 && !replaces) return undefined;
  const note = { ...blankRecord(), trace: boundedId(span.traceId), parent: boundedId(span.spanId), start: at, end: at };
  for (const { name } of given) note[name] = facts[name];
  const id = keyedId(keyring, side + JSON.stringify(note));
  return { ...note, span: id, logged: [{ id, side, at, replaces, tags: given.map(({ tag }) => tag) }] } as Note;
}

/** The notes in the events of one request. */
export function* readingNotes(events: readonly LogEvent[], recorder: Recorder): Work<Note[]> {
  const { keyring } = recorder.config;
  const notes: (Note | undefined)[] = [];
  for (const span of contentSpans(events)) {
    const record = recorder.record(span);
    if (record && (span.side === 'input' || showsReply(record))) notes.push(noteOf(span, record, keyring));
    yield;
  }
  recorder.endRequest();
  for (const span of evaluationSpans(events)) {
    if (span.traceId) notes.push(noteOf(span, { scores: scoresOf(span) }, keyring));
    yield;
  }
  return notes.filter((note) => note !== undefined);
}
