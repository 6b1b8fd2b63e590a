import { makesSteps, type SpanRecord } from '../activity/record.js';
import { revealsRequest } from '../activity/timeline.js';

/**
 * The order in which the records of one request are scored, as indexes: steps by start time, and each wrapper
 * straight after the last step of its trace that it could hold.
 */
export function scoringOrder(records: readonly SpanRecord[]): number[] {
  const steps = new Map<string, number[]>();
  const byStart = (a: number, b: number): number => records[a]!.start - records[b]!.start || a - b;
  const indexes = [...records.keys()];
  for (const index of indexes.filter((i) => makesSteps(records[i]!)).sort(byStart)) {
    const { trace } = records[index]!;
    if (!steps.get(trace)?.push(index)) steps.set(trace, [index]);
  }
  const anchors = records.map((record, index) => {
    const candidates = makesSteps(record) ? [] : (steps.get(record.trace) ?? []);
    if (record.top) return candidates.at(-1) ?? index;
    let [low, high] = [0, candidates.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (records[candidates[middle]!]!.start <= record.end) low = middle + 1;
      else high = middle;
    }
    return candidates[low - 1] ?? index;
  });
  const rank = (index: number): number => (anchors[index] === index ? 0 : records[index]!.top ? 2 : 1);
  return indexes.sort(
    (a, b) => byStart(anchors[a]!, anchors[b]!) || rank(a) - rank(b) || records[a]!.end - records[b]!.end,
  );
}

/** The uncaptured replies that a tool span among the same records shows to be requests. */
export function hiddenRequests(records: readonly SpanRecord[]): SpanRecord[] {
  const steps = records.filter(makesSteps).sort((a, b) => a.start - b.start);
  return steps.filter((record, index) => index + 1 < steps.length && revealsRequest(record, steps[index + 1]!));
}
