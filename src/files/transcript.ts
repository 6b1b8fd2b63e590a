import { createHash } from 'node:crypto';
import { InputError } from '../config/input-error.js';
import { outcomeOf } from '../config/outcome.js';
import { JsonBatch } from '../otlp/json-batch.js';
import { type JsonObject, object, text } from '../otlp/json-document.js';
import { DecodeError } from '../otlp/limits.js';
import type { Span, Value } from '../otlp/span.js';
import { TRANSCRIPT } from '../otlp/transcript-keys.js';
import type { Call } from '../steps/reading.js';
import { tokensIn } from '../steps/stated-tokens.js';
import { tokensOf } from '../steps/tokens.js';
import { jsonText, type Warn } from './exported.js';
import { nanoseconds, toAttributes } from './otlp-json.js';
import type { Result } from './transcript-parts.js';
import { entriesOf, type Turn, turnsOf } from './transcript-turns.js';

/** A transcript has no times, so each gets a minute of its own from this date on, and each message a millisecond. */
const EPOCH = Date.UTC(2020, 0, 1) * 1000;

/** Calls that await their results. */
class OpenCalls {
  private readonly open = new Set<Call>();
  /** The latest reply's calls under each id, each name and '', oldest last. */
  private latest = new Map<string, Call[]>();
  private readonly byId = new Map<string | undefined, Call>();

  add(calls: Call[]): void {
    this.latest = new Map();
    for (const call of calls.toReversed()) {
      this.open.add(call);
      if (call.id) this.byId.set(call.id, call);
      for (const key of [`id ${call.id ?? ''}`, `name ${call.name}`, '']) {
        if (!this.latest.has(key)) this.latest.set(key, []);
        this.latest.get(key)!.push(call);
      }
    }
  }

  /** Hands out each call once: by id, else the latest reply's oldest of that name, else its oldest. */
  answer({ id, name }: Result): Call | undefined {
    const identified = id ? (this.oldest(`id ${id}`) ?? this.byId.get(id)) : undefined;
    if (identified && this.open.delete(identified)) return identified;
    const call = this.oldest(`name ${name}`) ?? this.oldest('');
    return call && this.open.delete(call) ? call : undefined;
  }

  private oldest(key: string): Call | undefined {
    const calls = this.latest.get(key) ?? [];
    while (calls.length > 0 && !this.open.has(calls.at(-1)!)) calls.pop();
    return calls.at(-1);
  }
}

interface SpanDraft {
  name: string;
  attributes: JsonObject;
  failed?: boolean;
}

const saidIn = ({ text: content, media }: Turn): JsonObject[] => [
  ...(content ? [{ type: 'text', content }] : []),
  ...(media ? [{ type: 'blob' }] : []),
];

function chatDraft(turn: Turn, input: JsonObject[], characters: number, usual: string): SpanDraft {
  const { role, text: content, calls, source } = turn;
  const model = text(source.model ?? source.model_version) || usual;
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
    'gen_ai.input.messages': JSON.stringify(input),
    'gen_ai.output.messages': JSON.stringify([{ role, parts: [...saidIn(turn), ...requests] }]),
    'gen_ai.response.finish_reasons': finish ? [finish] : undefined,
  };
  return { name: `chat ${model}`.trim(), attributes };
}

function toolDraft({ id, name, args }: Call, { content, failed }: Result): SpanDraft {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.call.id': id,
    'gen_ai.tool.call.arguments': jsonText(args),
    'gen_ai.tool.call.result': content,
  };
  return { name: `execute_tool ${name}`, attributes, failed };
}

function draftSpans(turns: (Turn | Result)[], model: string, warn: Warn): SpanDraft[] {
  const drafts: SpanDraft[] = [];
  const calls = new OpenCalls();
  const input: JsonObject[] = [];
  let characters = 0;
  for (const turn of turns) {
    if (!('role' in turn)) {
      const call = calls.answer(turn);
      if (call) drafts.push(toolDraft(call, turn));
      else warn('a tool result answers no call', true);
    } else if (turn.role === 'assistant') {
      calls.add(turn.calls);
      drafts.push(chatDraft(turn, input.splice(0), characters, model));
    } else input.push({ role: turn.role, parts: saidIn(turn) });
    characters += ('role' in turn ? turn.text : turn.content).length;
  }
  return drafts;
}

/** A chat in any provider's form, as one trace of GenAI spans. Token counts that it lacks are characters / 4. */
export function fromTranscript(transcript: JsonObject, ordinal: number, warn: Warn): JsonObject {
  const entries = entriesOf(transcript);
  if (!entries) throw new DecodeError('expected a list of messages');
  const { id, service, outcome, success, ...rest } = transcript;
  const stated = outcome ?? success ?? undefined;
  if (stated !== undefined && stated !== '' && !outcomeOf(stated))
    throw new DecodeError('the outcome of this transcript is neither success nor failure');
  const drafts = draftSpans(turnsOf(entries, warn), text(rest.model ?? rest.modelId), warn);
  const traceId = createHash('sha256')
    .update(JSON.stringify([id ?? ordinal, drafts]))
    .digest('hex')
    .slice(0, 32);
  const start = EPOCH + 60e6 * ordinal;
  const spanId = (index: number): string => (index + 1).toString(16).padStart(16, '0');
  const toSpan = ({ name, attributes, failed }: SpanDraft, index: number): JsonObject => ({
    traceId,
    spanId: spanId(index),
    parentSpanId: index < drafts.length ? spanId(drafts.length) : '',
    name,
    startTimeUnixNano: nanoseconds(start + (index < drafts.length ? 1000 * index : 0)),
    endTimeUnixNano: nanoseconds(start + 1000 * (index + 1)),
    attributes: toAttributes(attributes),
    status: failed ? { code: 2 } : {},
  });
  const attributes = {
    ...Object.fromEntries(Object.entries(rest).filter(([, value]) => typeof value !== 'object')),
    'gen_ai.operation.name': 'invoke_agent',
    'task.id': rest.task,
    [TRANSCRIPT.id]: id,
    [TRANSCRIPT.outcome]: outcomeOf(stated),
  };
  const spans = [...drafts, { name: 'invoke_agent', attributes }].map(toSpan);
  const resource = { attributes: toAttributes({ 'service.name': text(service) || TRANSCRIPT.service }) };
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: 'agent-fsm.transcript' }, spans }] }] };
}

/**
 * The spans of a list of messages, or of a request that holds one: its model and tool calls in order, then the agent's
 * span. Calls that have no result yet are in the last model call's output. `warn` hears of parts that are not read.
 *
 * @throws InputError if the list is malformed.
 */
export function spansFromMessages(messages: unknown, warn?: (message: string) => void): Span[] {
  const strictly: Warn = (message, malformed) => {
    if (malformed) throw new InputError(message);
    warn?.(message);
  };
  try {
    return new JsonBatch(fromTranscript(Array.isArray(messages) ? { messages } : object(messages), 0, strictly)).spans;
  } catch (error) {
    if (error instanceof RangeError) throw new InputError('the messages are nested too deeply');
    throw error instanceof DecodeError ? new InputError(error.message) : error;
  }
}
