import { makesSteps, type SpanRecord } from '../../steps/record.js';
import { revealsRequest } from '../../steps/timeline/timeline.js';

/**
 * The order in which the records of one request are scored, as indexes: steps by start time, and each wrapper
 * straight after the last step of its trace that it could hold.
 */
export function scoringOrder(records: readonly SpanRecord[]): number[] {
  const byStart = records.map((_, index) => index).sort((a, b) => records[a]!.start - records[b]!.start || a - b);
  const wrappers = byStart.filter((index) => !makesSteps(records[index]!));
  if (wrappers.length === 0 || wrappers.length === records.length) return byStart;

  const steps = new Map<string, number[]>();
  for (const index of wrappers) steps.set(records[index]!.trace, []);
  for (const index of byStart) if (makesSteps(records[index]!)) steps.get(records[index]!.trace)?.push(index);
  const followers = new Array<number[] | undefined>(records.length).fill(undefined);
  const follows = new Set<number>();
  for (const index of wrappers) {
    const anchor = anchorOf(records[index]!, steps.get(records[index]!.trace)!, records);
    if (anchor === undefined) continue;
    if (!followers[anchor]?.push(index)) followers[anchor] = [index];
    follows.add(index);
  }
  const inwardOut = (a: number, b: number): number =>
    Number(records[a]!.top) - Number(records[b]!.top) || records[a]!.end - records[b]!.end || a - b;
  const order: number[] = [];
  for (const index of byStart) {
    if (!makesSteps(records[index]!) && follows.has(index)) continue;
    order.push(index);
    const after = followers[index];
    if (after) for (const follower of after.sort(inwardOut)) order.push(follower);
  }
  return order;
}

/** The last of a trace's steps, given by start time, that a wrapper could hold. */
function anchorOf(wrapper: SpanRecord, steps: readonly number[], records: readonly SpanRecord[]): number | undefined {
  let low = wrapper.top ? steps.length : 0;
  let high = steps.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (records[steps[middle]!]!.start <= wrapper.end) low = middle + 1;
    else high = middle;
  }
  return low > 0 ? steps[low - 1] : undefined;
}

/** The uncaptured replies that a tool span among the same records shows to be requests. */
export function hiddenRequests(records: readonly SpanRecord[]): SpanRecord[] {
  if (records.length < 2 || !records.some(({ uncaptured }) => uncaptured)) return [];
  const steps = records.filter(makesSteps).sort((a, b) => a.start - b.start);
  return steps.filter((record, index) => index + 1 < steps.length && revealsRequest(record, steps[index + 1]!));
}
