import { type Draft, FACT_LIST } from '../fact-table.js';
import { MAX_CALLS } from '../reading.js';
import type { SpanRecord } from '../record.js';
import { type Note, showsReply } from './read.js';

/** The pieces that a record remembers, so as to know a retry. */
const MAX_PIECES = 64;

const factsWith = (tags: readonly number[]): typeof FACT_LIST => FACT_LIST.filter(({ tag }) => tags.includes(tag));

const requestsTools = ({ actions }: SpanRecord): boolean => actions[0]?.kind === 'tool';

/** The record that a span would have given, had it held what a note says. The same one, if the note adds nothing. */
function withNote(record: SpanRecord, note: Note): SpanRecord {
  const piece = note.logged![0]!;
  const { side } = piece;
  const facts = factsWith(piece.tags);
  const others = record.logged?.filter((each) => each.side === side) ?? [];
  if (side !== 'evaluation' && record.kind !== 'model') return record;
  if (side === 'output' && note.empty && (record.failed || others.length > 0)) return record;
  // What a span says itself stands: some libraries repeat it in logs.
  const own = side === 'output' ? showsReply(record) && !record.failed : (record.prompt ?? record.results);
  if (side !== 'evaluation' && others.length === 0 && own) return record;
  if (others.some(({ at, replaces }) => replaces && at > piece.at)) return record;

  const joined: Draft = { ...record, logged: [...(record.logged ?? []), piece].slice(-MAX_PIECES) };
  const latest = others.every(({ at }) => at <= piece.at);
  if (piece.replaces || (side === 'output' && record.empty)) {
    const standing = others.flatMap(({ at, tags }) => (piece.replaces && at > piece.at ? tags : []));
    for (const { name, tag } of factsWith(others.flatMap(({ tags }) => tags)))
      if (!standing.includes(tag)) joined[name] = undefined;
  }
  const firstReply = side === 'output' && (others.length === 0 || record.empty);
  // A failed call stays one, whatever part of a reply it got.
  if (firstReply && !record.failed) for (const { name, mask } of FACT_LIST) if (mask) joined[name] = note[name];
  for (const { name, mask } of facts) {
    if (mask && (firstReply || record.failed)) continue;
    const [earlier, later] = latest ? [joined[name], note[name]] : [note[name], joined[name]];
    if (Array.isArray(earlier) && Array.isArray(later)) joined[name] = [...earlier, ...later].slice(-MAX_CALLS);
    else joined[name] = side === 'input' ? (later ?? earlier) : (earlier ?? later);
  }
  // Of a reply that was streamed in pieces, the text is no step beside the calls.
  if (side === 'output' && !firstReply && !(requestsTools(record) && requestsTools(note)))
    joined.actions = requestsTools(note) && !record.failed ? note.actions : record.actions;
  return joined as SpanRecord;
}

/**
 * Joins the notes of a trace to its records. It gives the records that this changes, by span id, and the notes whose
 * span is not there, or whose key is missing. An evaluation may be of a span that we keep no record of, and then counts for `standIn`.
 */
export function joinNotes(
  records: readonly SpanRecord[],
  notes: readonly Note[],
  standIn: SpanRecord | undefined,
): { joined: Map<string, SpanRecord>; left: Note[] } {
  const bySpan = new Map(records.map((record) => [record.span, record]));
  const seen = new Set(records.flatMap(({ logged }) => logged?.map(({ id }) => id) ?? []));
  const joined = new Map<string, SpanRecord>();
  const left: Note[] = [];
  for (const note of notes.toSorted((a, b) => a.end - b.end)) {
    if (seen.has(note.span)) continue;
    seen.add(note.span);
    const target = bySpan.get(note.parent) ?? (note.scores && standIn);
    if (!target || note.locked) left.push(note);
    else {
      const before = joined.get(target.span) ?? target;
      const after = withNote(before, note);
      if (after !== before) joined.set(target.span, after);
    }
  }
  return { joined, left };
}

export const lastToEnd = (records: readonly SpanRecord[]): SpanRecord | undefined =>
  records.reduce((last, record) => (record.end >= last!.end ? record : last), records[0]);
