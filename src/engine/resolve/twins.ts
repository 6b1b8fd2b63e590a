import { hasContent, type SpanRecord } from '../../steps/record.js';
import { isUnique } from '../../steps/timeline/executions.js';
import { agree, contains, differ, overlap, sharedPart } from '../../steps/timeline/overlap.js';

function differInOutput(a: SpanRecord, b: SpanRecord): boolean {
  if (differ(a.outputTokens, b.outputTokens) || differ(a.reply?.hash, b.reply?.hash)) return true;
  if (!hasContent(a) || !hasContent(b)) return false;
  return (
    a.actions.length !== b.actions.length ||
    a.actions.some(({ tool, callId, content }, index) => {
      const other = b.actions[index]!;
      return tool !== other.tool || differ(callId, other.callId) || differ(content?.hash, other.content?.hash);
    })
  );
}

const differInInput = (a: SpanRecord, b: SpanRecord): boolean =>
  differ(a.inputTokens, b.inputTokens) ||
  differ(a.prompt?.hash, b.prompt?.hash) ||
  differ(a.results?.at(-1)?.hash, b.results?.at(-1)?.hash);

function shareId(a: SpanRecord, b: SpanRecord): boolean {
  const callId = a.actions[0]?.callId;
  return agree(a.response, b.response) || (isUnique(callId) && callId === b.actions[0]?.callId);
}

/** Two handlers of one callback start and stop together. Parallel calls start together, but seldom take equally long. */
export const inStep = (a: SpanRecord, b: SpanRecord): boolean =>
  a.handler === b.handler &&
  !differ(a.response, b.response) &&
  !differ(a.llm, b.llm) &&
  sharedPart(a, b) > (hasContent(a) && hasContent(b) ? 0.9 : 0.98);

/** Whether two model spans record one call, although neither need lie beneath the other in the tree. */
export function twins(a: SpanRecord, b: SpanRecord): boolean {
  if (overlap(a, b) <= 0 || differ(a.conversation, b.conversation)) return false;
  const foreign = differ(a.handler, b.handler);
  // Two instrumentations can write the same messages, and count the same tokens, in different ways.
  if (foreign && shareId(a, b)) return true;
  if (differ(a.agent, b.agent) || differ(a.instance, b.instance) || a.failed !== b.failed) return false;
  if (differInOutput(a, b) || (!foreign && differInInput(a, b))) return false;
  if (shareId(a, b) || inStep(a, b)) return true;
  // A framework and its provider each report the call, one within the other.
  const layered = (contains(a, b) || contains(b, a)) && sharedPart(a, b) > 0.25;
  const sameTokens = Boolean(a.inputTokens) && a.inputTokens === b.inputTokens;
  if (!foreign) return layered && sameTokens && a.parent !== b.parent && !differ(a.response, b.response);
  const alike = sameTokens || (hasContent(a) && hasContent(b));
  return alike ? layered || sharedPart(a, b) > 0.5 : sharedPart(a, b) > 0.9 && !differ(a.inputTokens, b.inputTokens);
}
