import type { Action, SpanRecord } from '../activity/record.js';
import { RANK, REPLY } from '../activity/symbols.js';

/** A command's category and an `[ACTION]` tag are read from content. */
function maskAction({ symbol, rank, kind, tool, callId }: Action): Action {
  if (kind === 'command' || symbol.startsWith('action:')) return { symbol: REPLY, rank: RANK.plain, kind: 'reply' };
  if (rank === RANK.command) return { symbol: `tool:${tool}`, rank: RANK.plain, kind, tool, callId };
  return { symbol, rank, kind, tool, callId };
}

/** The records that the same spans would have given with content capture off. */
export function withoutContent(records: readonly SpanRecord[]): SpanRecord[] {
  return records.map(({ said: _, heard: __, results: ___, result: ____, uncertainty: _____, inferred, ...record }) => {
    const request = record.kind === 'model' && record.actions[0]?.kind === 'tool';
    const actions = request ? [] : record.actions.map(maskAction);
    const blind = record.kind === 'model' && actions.length > 0 && !record.failed;
    return { ...record, actions, blind, failed: record.failed && !inferred };
  });
}
