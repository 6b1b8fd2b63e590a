// What a transcript needs of a message's parts, beyond what the reader of spans' messages gives.
import { isObject, type JsonObject, object, text } from '../otlp/json-document.js';
import type { Value } from '../otlp/span.js';
import { inputMessages } from '../steps/messages.js';
import type { Call } from '../steps/reading.js';
import { jsonText, snakeCased, type Warn } from './exported.js';

export interface Result {
  id: string | undefined;
  name: string;
  content: string;
  failed: boolean;
}

export type Part = { text: string } | { call: Call } | { result: Result } | { media: true };

/** Reasoning and marks for the provider's cache, which are no action of the agent's. */
const ASIDE = /^(?:(?:redacted_)?thinking|reasoning(?:_content)?|thought(?:_signature)?|cache_point|text)$/;
const CALL = /(?:^|_)(?:call|tool_use|function)$|^tool-call$/;

/** A result as text. Blocks that are not text stay whole, so that two screenshots are two results. */
export function resultText(content: unknown): string {
  const blockText = (block: unknown): unknown => {
    const { type, text: words, json, ...rest } = object(block);
    return type || Object.keys(rest).length === 0 ? (words ?? json) : undefined;
  };
  if (!Array.isArray(content)) return jsonText(blockText(content) ?? content) ?? '';
  if (content.length > 0 && content.every((block) => blockText(block) === undefined)) return JSON.stringify(content);
  return content.map((block) => jsonText(blockText(block) ?? block)).join('\n');
}

export const flaggedFailed = ({ is_error, error, status }: JsonObject): boolean =>
  Boolean(is_error || error) || status === 'error' || status === 'failed';

/** Tools that the provider defines have parts of their own, which are rewritten as plain calls and results. */
function plainParts(part: JsonObject): JsonObject[] {
  const { type: given, id, call_id, status, error, output, outputs, result, results, ...rest } = part;
  const type = text(given);
  const answer = { type: 'tool_result', id: call_id ?? id, status, error };
  const content = output ?? outputs ?? result ?? results ?? error;
  if (type === 'refusal') return [{ text: part.refusal }];
  if (type === 'mcp_tool_use' || part.tool_use) return [{ ...object(part.tool_use), ...part, type: 'tool_use' }];
  if (part.tool_result) return [{ ...snakeCased(part.tool_result), type: 'tool_result' }];
  if (type.endsWith('_tool_result'))
    return [{ ...part, type: 'tool_result', error: text(object(part.content).type).endsWith('_error') }];
  if (type.endsWith('_call_output')) return [{ ...answer, content }];
  if (part.executable_code) return [{ type: 'tool_use', name: 'code_execution', input: part.executable_code }];
  if (part.code_execution_result) {
    const { outcome, output: printed } = object(part.code_execution_result);
    return [{ ...answer, name: 'code_execution', content: printed, error: outcome !== 'OUTCOME_OK' }];
  }
  if (!type.endsWith('_call') || /^(?:server_)?(?:function|tool)_call$/.test(type)) return [part];
  const name = rest.name ?? type.slice(0, -'_call'.length);
  const call = { type: 'tool_use', id: answer.id, name, input: rest.arguments ?? rest.input ?? rest.action ?? rest };
  // One that the provider runs itself has no call id, and holds its own result.
  return call_id || (content === undefined && status !== 'failed') ? [call] : [call, { ...answer, content }];
}

function readPlain(part: JsonObject, warn: Warn): Part[] {
  const { calls, results, text: words, media } = inputMessages([{ role: 'user', parts: [part] }] as Value)[0]!;
  if (calls[0]) return [{ call: calls[0] }];
  if (results[0]) {
    const answer = snakeCased(part.function_response ?? part);
    const name = text(answer.name ?? answer.tool_name);
    return [
      { result: { id: results[0].id, name, content: resultText(results[0].content), failed: flaggedFailed(answer) } },
    ];
  }
  if (words) return [{ text: words }];
  const kind = text(part.type) || (Object.keys(part).find((key) => !ASIDE.test(key)) ?? 'text');
  if (CALL.test(kind)) warn('a tool call has no name', true);
  else if (!ASIDE.test(kind.replace(/^(?:in|out)put_/, '')))
    warn(`a part of ${/^[\w.-]{1,40}$/.test(kind) ? `the kind "${kind}"` : 'an unknown kind'} is not read`);
  return media ? [{ media }] : [];
}

/** The text, calls and results in a message's content, in order. */
export function partsOf(content: unknown, warn: Warn): Part[] {
  return [content ?? []].flat().flatMap((part): Part[] => {
    if (!isObject(part)) return part === null ? [] : [{ text: jsonText(part) ?? '' }];
    return plainParts(snakeCased(part)).flatMap((plain) => readPlain(plain, warn));
  });
}
