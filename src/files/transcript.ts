import { createHash } from 'node:crypto';
import { InputError } from '../config/input-error.js';
import { outcomeOf } from '../config/outcome.js';
import { type JsonObject, object, text } from '../otlp/json-document.js';
import { DecodeError } from '../otlp/limits.js';
import { PlainAttributes } from '../otlp/plain-attributes.js';
import { BLANK_SPAN, type Span, type Value } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import { tokensIn } from '../steps/stated-tokens.js';
import { tokensOf } from '../steps/tokens.js';
import { jsonText } from './exported.js';
import { nanoseconds, toAttributes } from './otlp-json.js';
import { Faults } from './transcript-faults.js';
import { type Answered, paired } from './transcript-pairing.js';
import { entriesOf, type Turn, turnsOf } from './transcript-turns.js';

/** A transcript has no times, so each gets a minute of its own from this date on, and each message a millisecond. */
const EPOCH = Date.UTC(2020, 0, 1) * 1000;

export const ENVIRONMENT = 'deployment.environment.name';

interface SpanDraft {
  name: string;
  attributes: JsonObject;
  failed?: boolean;
  /** Why a model call failed. */
  error?: string;
}

const saidIn = ({ text: content, media }: Turn): JsonObject[] => [
  ...(content ? [{ type: 'text', content }] : []),
  ...(media ? [{ type: 'blob' }] : []),
];

function chatDraft(turn: Turn, input: JsonObject[], characters: number, usual: string): SpanDraft {
  const { role, text: content, calls, source } = turn;
  const model = text(source.model ?? source.model_version ?? source.model_name) || usual;
  const usage = tokensOf({ model, ...tokensIn((source.usage ?? source.usage_metadata) as Value) });
  const finish = text(source.stop_reason ?? source.finish_reason ?? object(source.incomplete_details).reason);
  const requests = calls.map(({ id = '', name, args }) => ({ type: 'tool_call', id, name, arguments: args }));
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': model || undefined,
    'gen_ai.usage.input_tokens': usage.input ?? characters >> 2,
    'gen_ai.usage.output_tokens':
      usage.output ?? (content + calls.map(({ args }) => JSON.stringify(args)).join('')).length >> 2,
    'gen_ai.usage.cache_read.input_tokens': usage.cacheRead || undefined,
    'gen_ai.usage.cache_creation.input_tokens': usage.cacheWrite || undefined,
    'anthropic.usage.cache_creation.ephemeral_1h_input_tokens': usage.hourWrite || undefined,
    'gen_ai.input.messages': input,
    'gen_ai.output.messages': [{ role, parts: [...saidIn(turn), ...requests] }],
    'gen_ai.response.finish_reasons': finish ? [finish] : undefined,
  };
  const failure = source.error && !content && calls.length === 0 && { failed: true, error: text(source.error) };
  return { name: `chat ${model}`.trim(), attributes, ...(failure || {}) };
}

function toolDraft({ call: { id, name, args }, result: { content, failed } }: Answered): SpanDraft {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.call.id': id,
    'gen_ai.tool.call.arguments': args,
    'gen_ai.tool.call.result': content,
  };
  return { name: `execute_tool ${name}`, attributes, failed };
}

const CONTENT = ['gen_ai.input.messages', 'gen_ai.output.messages', 'gen_ai.tool.call.arguments'];

/** With its messages and arguments as JSON, which is how instrumentation sends them. */
const serialised = (draft: SpanDraft): SpanDraft => ({
  ...draft,
  attributes: Object.fromEntries(
    Object.entries(draft.attributes).map(([key, value]) => [key, CONTENT.includes(key) ? jsonText(value) : value]),
  ),
});

function draftSpans(transcript: JsonObject, faults: Faults): SpanDraft[] {
  const entries = entriesOf(transcript, faults);
  if (!entries) throw new DecodeError('expected a list of messages');
  const [turns, model] = [paired(turnsOf(entries, faults), faults), text(transcript.model ?? transcript.modelId)];
  const drafts: SpanDraft[] = [];
  const input: JsonObject[] = [];
  let characters = 0;
  for (const turn of turns) {
    if ('call' in turn) drafts.push(toolDraft(turn));
    else if (turn.role === 'assistant') drafts.push(chatDraft(turn, input.splice(0), characters, model));
    else input.push({ role: turn.role, parts: saidIn(turn) });
    characters += ('call' in turn ? turn.result.content : turn.text).length;
  }
  return drafts;
}

/** A chat in any provider's form, as one trace of GenAI spans. Token counts that it lacks are characters / 4. */
export function fromTranscript(transcript: JsonObject, ordinal: number, faults: Faults): JsonObject {
  const drafts = draftSpans(transcript, faults).map(serialised);
  const { id, service, [ENVIRONMENT]: environment, outcome, success, ...rest } = transcript;
  const stated = outcome ?? success ?? undefined;
  if (stated !== undefined && stated !== '' && !outcomeOf(stated))
    throw new DecodeError('the outcome of this transcript is neither success nor failure');
  const traceId = createHash('sha256')
    .update(JSON.stringify([id ?? ordinal, drafts]))
    .digest('hex')
    .slice(0, 32);
  const start = EPOCH + 60e6 * ordinal;
  const spanId = (index: number): string => (index + 1).toString(16).padStart(16, '0');
  const toSpan = ({ name, attributes, failed, error }: SpanDraft, index: number): JsonObject => ({
    traceId,
    spanId: spanId(index),
    parentSpanId: index < drafts.length ? spanId(drafts.length) : '',
    name,
    startTimeUnixNano: nanoseconds(start + (index < drafts.length ? 1000 * index : 0)),
    endTimeUnixNano: nanoseconds(start + 1000 * (index + 1)),
    attributes: toAttributes(attributes),
    status: failed ? { code: 2, message: error } : {},
  });
  const attributes = {
    ...Object.fromEntries(Object.entries(rest).filter(([, value]) => typeof value !== 'object')),
    'gen_ai.operation.name': 'invoke_agent',
    'task.id': rest.task,
    [TRANSCRIPT.id]: id,
    [TRANSCRIPT.outcome]: outcomeOf(stated),
  };
  const spans = [...drafts, { name: 'invoke_agent', attributes }].map(toSpan);
  const resource = {
    attributes: toAttributes({
      'service.name': text(service) || TRANSCRIPT.service,
      [ENVIRONMENT]: text(environment) || undefined,
    }),
  };
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: TRANSCRIPT.scope }, spans }] }] };
}

/**
 * The spans of a list of messages, or of a request that holds one: its model and tool calls in order.
 * A call that has no result yet has no tool span.
 *
 * @throws InputError if the list is malformed, or if something in it could hold a call or a result and is not understood.
 */
export function spansFromMessages(messages: unknown): Span[] {
  try {
    const transcript = Array.isArray(messages) ? { messages } : object(messages);
    return draftSpans(transcript, new Faults()).map(({ name, attributes, failed = false, error = '' }, index) => {
      const [spanId, start] = [String(index), EPOCH + 1000 * index];
      const own = { traceId: 'messages', spanId, name, start, end: start + 1000, failed, statusMessage: error };
      return { ...BLANK_SPAN, ...own, attributes: new PlainAttributes(attributes) };
    });
  } catch (error) {
    if (error instanceof RangeError) throw new InputError('the messages are nested too deeply');
    throw error instanceof DecodeError ? new InputError(error.message) : error;
  }
}
