// What a step's spans do not show. Each gives the reason, or nothing if the evidence is there.
import { sum } from '../ml/data.js';
import type { SpanRecord } from '../steps/record.js';
import { fitsTool, isHandOff } from '../steps/symbols/effects.js';
import type { Step } from '../steps/timeline/timeline.js';
import type { Reason } from './reasons.js';
import { awaited, isReply } from './sameness.js';

/** How a span has lost some of its content, if it has. */
export const lossIn = ({ cutAt, crowded }: SpanRecord): Reason | undefined =>
  cutAt !== undefined ? 'content_cut' : crowded && 'attributes_dropped';

/** Why some content that a span should have is not there. */
export const unread = (record: SpanRecord): Reason => lossIn(record) ?? 'no_content';

export function lacksArguments(step: Step): Reason | undefined {
  const { action, source } = step;
  if (isReply(step) || isHandOff(action)) return undefined;
  if (!action.content) return unread(source);
  // Arguments that were cut are no object any more, and two that begin alike look the same.
  return source.kind === 'tool' && action.keys === undefined && action.content.size === source.cutAt
    ? 'content_cut'
    : undefined;
}

/** Where the request and its arguments were captured, a call that ran and left no result returned nothing. */
export function lacksResult(step: Step): Reason | undefined {
  if (isReply(step) || step.result || isHandOff(step.action)) return undefined;
  if (awaited(step)) return 'spans_missing';
  return step.source.kind === 'model' && step.action.content && !step.failed ? undefined : unread(step.source);
}

/** Whether a model call's reply was not captured, or is sealed under a key that is missing. */
export const hidesReply = ({ kind, uncaptured, locked }: SpanRecord): boolean =>
  Boolean(uncaptured || (locked && kind === 'model'));

export const lacksReply = (step: Step): Reason | undefined =>
  isReply(step) && !step.passive && hidesReply(step.source) && !step.source.empty ? unread(step.source) : undefined;

/** Whether a model call goes on from more of a conversation than the run has, with this many model calls so far. */
export const hasUnseenPast = ({ earlierReplies = 0, resumes }: SpanRecord, modelCalls: number): boolean =>
  earlierReplies >= Math.max(1, modelCalls) || (modelCalls === 1 && resumes === true);

/** What a run has seen before one of its steps. */
export interface Seen {
  /** The calls of the kind in question. */
  calls: number;
  /** The model calls, the step's own included. */
  modelCalls: number;
  /** Something shows that spans before it are missing. */
  gap: boolean;
}

/**
 * Whether steps that fit a pattern may have come before this one, beyond those that the run has seen. The history that
 * its model call was given shows that by the tools' names. For any other symbol, any missing span may have been one.
 */
export function missesCalls({ source }: Step, pattern: string, { calls, modelCalls, gap }: Seen): boolean {
  const named = source.earlierCalls?.filter(([tool]) => fitsTool(pattern, tool));
  if (named && (named.length > 0 || pattern.startsWith('tool:'))) return sum(named.map(([, count]) => count)) > calls;
  return gap || hasUnseenPast(source, modelCalls);
}

/** Whether a model call came between a step and the one before it, and made no step. */
export const followsGap = (step: Step, previous: Step | undefined): boolean =>
  step.modelCalls - (previous?.modelCalls ?? 0) > 1;

/** As `missesCalls`, for an agent's own steps of one symbol. */
export function missesSymbol(steps: readonly Step[], step: Step, symbol: string): boolean {
  const seen = { calls: 0, modelCalls: step.modelCalls, gap: false };
  for (let i = 0; i <= step.index; i++) {
    if (steps[i]!.action.symbol === symbol && steps[i]!.source !== step.source) seen.calls++;
    // A model call that names its tools hides none, and one that made no step then only had its calls refused.
    const hidden = step.source.kind === 'tool' && followsGap(steps[i]!, steps[i - 1]);
    seen.gap ||= hidden || hasUnseenPast(steps[i]!.source, steps[i]!.modelCalls);
  }
  return missesCalls(step, symbol, seen);
}
