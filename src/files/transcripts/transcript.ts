import { InputError } from '../../config/input-error.js';
import { outcomeOf } from '../../config/outcome.js';
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { PlainAttributes } from '../../otlp/plain-attributes.js';
import { BLANK_SPAN, type Span } from '../../otlp/span.js';
import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import {
  agentDraft,
  chatDraft,
  idFrom,
  inputMessage,
  nthSpanId,
  type Reply,
  type SpanDraft,
  serialised,
  toolDraft,
  toRequest,
  toSpan,
} from '../drafts.js';
import { usageIn } from '../usage.js';
import { Faults } from './faults.js';
import { paired } from './pairing.js';
import { statedTime, TICK, timesOf } from './times.js';
import { entriesOf, type Turn, turnsOf } from './turns.js';

export const ENVIRONMENT = 'deployment.environment.name';

interface Drafted {
  draft: SpanDraft;
  agent: string | undefined;
  /** The times of its own message and of the one before, where those are stated. */
  end: number | undefined;
  start: number | undefined;
}

function replyOf(turn: Turn, characters: number, usual: string): Reply {
  const { text: content, calls, source } = turn;
  const model = text(source.model ?? source.model_version ?? source.model_name) || usual;
  const tokens = usageIn(source.usage ?? source.usage_metadata, model);
  tokens.input ??= characters >> 2;
  tokens.output ??= (content + calls.map(({ args }) => JSON.stringify(args)).join('')).length >> 2;
  const finish = text(source.stop_reason ?? source.finish_reason ?? object(source.incomplete_details).reason);
  const error = source.error && !content && calls.length === 0 ? text(source.error) : undefined;
  return { ...turn, model, tokens, finish, error };
}

function draftSpans(transcript: JsonObject, faults: Faults): Drafted[] {
  const entries = entriesOf(transcript, faults);
  if (!entries) throw new DecodeError('expected a list of messages');
  const [turns, model] = [paired(turnsOf(entries, faults), faults), text(transcript.model ?? transcript.modelId)];
  const drafted: Drafted[] = [];
  const input: JsonObject[] = [];
  let characters = 0;
  let agent: string | undefined;
  let start: number | undefined;
  for (const turn of turns) {
    const end = statedTime(turn.source);
    if ('call' in turn) drafted.push({ draft: toolDraft(turn.call, turn.result), agent, start, end });
    else if (turn.role === 'assistant') {
      agent = turn.agent;
      drafted.push({ draft: chatDraft(replyOf(turn, characters, model), input.splice(0)), agent, start, end });
    } else input.push(inputMessage(turn.role, turn));
    characters += ('call' in turn ? turn.result.content : turn.text).length;
    start = end;
  }
  return drafted;
}

/** A chat in any provider's form, as one trace of GenAI spans. Token counts that it lacks are characters / 4. */
export function fromTranscript(transcript: JsonObject, ordinal: number, faults: Faults): JsonObject {
  const drafted = draftSpans(transcript, faults);
  const drafts = drafted.map(({ draft }) => serialised(draft));
  const { id, service, [ENVIRONMENT]: environment, outcome, success, ...rest } = transcript;
  const stated = outcome ?? success ?? undefined;
  if (stated !== undefined && stated !== '' && !outcomeOf(stated))
    throw new DecodeError('the outcome of this transcript is neither success nor failure');
  const traceId = idFrom([id ?? ordinal, drafts], 32);
  const { whole, times, real } = timesOf(drafted, statedTime(transcript), ordinal);
  const top = nthSpanId(drafts.length + 1);
  const spans = drafts.flatMap((draft, i): JsonObject[] => {
    const { agent } = drafted[i]!;
    const own = { traceId, spanId: nthSpanId(i + 1), parentSpanId: top };
    if (!agent) return [toSpan(draft, own, times[i]!)];
    // The agents of a group chat share one conversation, so only a span above each step names its agent.
    const above = { ...own, spanId: nthSpanId(drafts.length + 2 + i) };
    return [
      toSpan(draft, { ...own, parentSpanId: above.spanId }, times[i]!),
      toSpan(agentDraft({ 'gen_ai.agent.name': agent }), above, times[i]!),
    ];
  });
  const root = agentDraft({
    ...Object.fromEntries(Object.entries(rest).filter(([, value]) => typeof value !== 'object')),
    'task.id': rest.task,
    [TRANSCRIPT.id]: id,
    [TRANSCRIPT.outcome]: outcomeOf(stated),
  });
  spans.push(toSpan(root, { traceId, spanId: top, parentSpanId: '' }, whole));
  const resource = {
    'service.name': text(service) || TRANSCRIPT.service,
    [ENVIRONMENT]: text(environment) || undefined,
  };
  return toRequest(resource, real ? TRANSCRIPT.timedScope : TRANSCRIPT.scope, spans);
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
    return draftSpans(transcript, new Faults()).map(({ draft }, index) => {
      const { name, attributes, failed = false, error = '' } = draft;
      const [spanId, start] = [String(index), TICK * (index + 1)];
      const own = { traceId: 'messages', spanId, name, start, end: start + TICK, failed, statusMessage: error };
      return { ...BLANK_SPAN, ...own, attributes: new PlainAttributes(attributes) };
    });
  } catch (error) {
    if (error instanceof RangeError) throw new InputError('the messages are nested too deeply');
    throw error instanceof DecodeError ? new InputError(error.message) : error;
  }
}
