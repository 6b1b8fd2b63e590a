import type { SpanRecord } from '../../steps/record.js';
import { CLOCK_SLACK, contains } from '../../steps/timeline/overlap.js';

/** Sub-agents within sub-agents. It also stops a cycle of parents. */
const MAX_DEPTH = 16;

/**
 * The innermost named span around one whose ancestors are not all kept: a plain span, such as a framework's "turn", is
 * not. Time stands in for the tree there, and cannot tell between agents that work side by side.
 */
function agentAround(inner: SpanRecord, records: readonly SpanRecord[]): string | undefined {
  const around = records
    .filter((each) => each !== inner && each.kind !== 'model' && !each.redundant && each.trace === inner.trace)
    .filter((each) => each.start <= inner.start && contains(each, inner, CLOCK_SLACK))
    .sort((a, b) => a.start - b.start || b.end - a.end);
  const parents = new Set<string>();
  let agent: string | undefined;
  for (const each of around) {
    // It ran beside the span, and so did all that lies within it.
    if (each.parent === inner.parent) break;
    if (parents.has(each.parent)) return undefined;
    parents.add(each.parent);
    agent = each.agent ?? agent;
  }
  return agent;
}

/** Given a run's records, gives the agent that made a call. Nothing in a run of one agent, where that says nothing. */
export function agentsIn(records: readonly SpanRecord[]): (call: SpanRecord) => string | undefined {
  if (new Set(records.flatMap(({ agent }) => agent ?? [])).size < 2) return () => undefined;
  const byId = new Map(records.map((record) => [record.trace + record.span, record]));
  return (call) => {
    let record = call;
    for (let depth = 0; depth < MAX_DEPTH && !record.agent; depth++) {
      const parent = byId.get(record.trace + record.parent);
      if (!parent) return agentAround(record, records);
      record = parent;
    }
    return record.agent;
  };
}
