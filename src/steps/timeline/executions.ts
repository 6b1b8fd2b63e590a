import type { Action, SpanRecord } from '../record.js';
import { agree, CLOCK_SLACK, differ, overlap, sharedPart } from './overlap.js';

/** The tool spans that have reported on one step. */
export interface Execution {
  readonly step: number;
  /** The first to start comes first. */
  readonly spans: readonly SpanRecord[];
  /** The call as the model asked for it, if a model call named it. */
  readonly request: Action | undefined;
}

/** The most that a tool's clock is taken to run behind the model's, in microseconds. */
const MAX_SKEW = 10_000_000;

/** A shorter call id, such as `call_0`, may be a counter that parallel calls share. */
export const isUnique = (callId = ''): boolean => callId.length >= 12;

export const sameArguments = (a: Action, b: Action): boolean => agree(a.content?.hash, b.content?.hash);

/**
 * Whether a tool span may be one more record of an execution. `copies` is how often the latest model call was recorded.
 * A parallel call with equal arguments can look the same, so the caller first gives the span any request that fits it.
 */
export function repeats({ spans, request }: Execution, record: SpanRecord, copies: number): boolean {
  const first = spans[0]!;
  const [a, b] = [first.actions[0]!, record.actions[0]!];
  if (a.tool !== b.tool || spans.some(({ actions }) => differ(actions[0]!.callId, b.callId))) return false;
  const sameId = agree(a.callId, b.callId);
  const foreign = spans.every(({ handler }) => differ(handler, record.handler));
  // Two instrumentations can write the same arguments or result in different ways.
  if (differ(a.content?.hash, b.content?.hash) && !(foreign && sameId)) return false;
  if (!foreign && (differ(first.result?.hash, record.result?.hash) || first.failed !== record.failed)) return false;
  const expected = foreign || spans.length < copies;
  // One handler can be done with a quick call before the next begins.
  if (expected && Math.abs(record.start - first.start) + Math.abs(record.end - first.end) <= CLOCK_SLACK) return true;
  if (sameId && (expected || isUnique(a.callId) || sameArguments(a, b))) return overlap(first, record) > 0;
  const nested = spans.some(({ span }) => span === record.parent) && sameArguments(a, b);
  return (expected || nested || request !== undefined) && sharedPart(first, record) > (foreign ? 0.25 : 0.5);
}

/** Whether a tool span that nothing had asked for can be the execution of a later model call's request. */
export function ranEarly(tool: SpanRecord, model: SpanRecord, request: Action): boolean {
  const action = tool.actions[0]!;
  if (action.tool !== request.tool || tool.trace !== model.trace || differ(action.callId, request.callId)) return false;
  if (tool.span === model.parent || model.start - tool.end > MAX_SKEW) return false;
  return !differ(action.content?.hash, request.content?.hash) || overlap(tool, model) > CLOCK_SLACK;
}

/** The same for a reply that was not captured. An agent cannot call its model while it waits for a tool. */
export const ranDuring = (tool: SpanRecord, model: SpanRecord): boolean =>
  tool.parent === model.parent && tool.actions[0]!.kind !== 'retrieval' && overlap(tool, model) > CLOCK_SLACK;
