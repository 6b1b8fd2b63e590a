// The GenAI spans that stand for what a transcript or a session log says.
import { createHash } from 'node:crypto';
import type { JsonObject } from '../otlp/json-document.js';
import type { Call } from '../steps/reading.js';
import type { Interval } from '../steps/timeline/overlap.js';
import { jsonText } from './exports/exported.js';
import { nanoseconds, toAttributes } from './otlp-json.js';
import type { Outcome } from './transcripts/results.js';
import type { Usage } from './usage.js';

export interface SpanDraft {
  name: string;
  attributes: JsonObject;
  failed?: boolean;
  /** Why it failed, where no result says so. */
  error?: string;
}

export interface MessageContent {
  text: string;
  /** It holds a picture, a sound or a file. */
  media?: true | undefined;
}

export interface Reply extends MessageContent {
  calls: Call[];
  model: string;
  tokens: Usage;
  finish: string;
  /** In US dollars, where it is stated. */
  cost?: unknown;
  /** Why the model call failed. */
  error?: string | undefined;
}

const partsIn = ({ text: content, media }: MessageContent): JsonObject[] => [
  ...(content ? [{ type: 'text', content }] : []),
  ...(media ? [{ type: 'blob' }] : []),
];

export const inputMessage = (role: string, said: MessageContent): JsonObject => ({ role, parts: partsIn(said) });

/** `input` holds only the messages that are new since the last reply. */
export function chatDraft(reply: Reply, input: JsonObject[]): SpanDraft {
  const { calls, model, tokens, finish, error } = reply;
  const requests = calls.map(({ id = '', name, args }) => ({ type: 'tool_call', id, name, arguments: args }));
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': model || undefined,
    'gen_ai.usage.input_tokens': tokens.input,
    'gen_ai.usage.output_tokens': tokens.output,
    'gen_ai.usage.cache_read.input_tokens': tokens.cacheRead || undefined,
    'gen_ai.usage.cache_creation.input_tokens': tokens.cacheWrite || undefined,
    'anthropic.usage.cache_creation.ephemeral_1h_input_tokens': tokens.hourWrite || undefined,
    'gen_ai.usage.cost': reply.cost,
    'gen_ai.input.messages': input,
    'gen_ai.output.messages': [{ role: 'assistant', parts: [...partsIn(reply), ...requests] }],
    'gen_ai.response.finish_reasons': finish ? [finish] : undefined,
  };
  return { name: `chat ${model}`.trim(), attributes, ...(error !== undefined && { failed: true, error }) };
}

export function toolDraft({ id, name, args }: Call, { content, failed }: Outcome): SpanDraft {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.call.id': id,
    'gen_ai.tool.call.arguments': args,
    'gen_ai.tool.call.result': content,
  };
  return { name: `execute_tool ${name}`, attributes, failed };
}

export const agentDraft = (attributes: JsonObject): SpanDraft => ({
  name: `invoke_agent ${attributes['gen_ai.agent.name'] ?? ''}`.trim(),
  attributes: { ...attributes, 'gen_ai.operation.name': 'invoke_agent' },
});

const CONTENT = ['gen_ai.input.messages', 'gen_ai.output.messages', 'gen_ai.tool.call.arguments'];

/** With its messages and arguments as JSON, which is how instrumentation sends them. */
export const serialised = (draft: SpanDraft): SpanDraft => ({
  ...draft,
  attributes: Object.fromEntries(
    Object.entries(draft.attributes).map(([key, value]) => [key, CONTENT.includes(key) ? jsonText(value) : value]),
  ),
});

/** An id that is the same whenever the same thing is read. */
export const idFrom = (source: unknown, digits: 16 | 32): string =>
  createHash('sha256').update(JSON.stringify(source)).digest('hex').slice(0, digits);

/** The id of a trace's nth span, from 1. */
export const nthSpanId = (n: number): string => n.toString(16).padStart(16, '0');

export const toSpan = (
  { name, attributes, failed, error }: SpanDraft,
  ids: { traceId: string; spanId: string; parentSpanId: string },
  { start, end }: Interval,
): JsonObject => ({
  ...ids,
  name,
  startTimeUnixNano: nanoseconds(start),
  endTimeUnixNano: nanoseconds(end),
  attributes: toAttributes(attributes),
  status: failed ? { code: 2, message: error } : {},
});

export const toRequest = (resource: JsonObject, scope: string, spans: JsonObject[]): JsonObject => ({
  resourceSpans: [
    { resource: { attributes: toAttributes(resource) }, scopeSpans: [{ scope: { name: scope }, spans }] },
  ],
});
