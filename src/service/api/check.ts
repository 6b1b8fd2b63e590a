// Reads the body of `POST /v1/check`.
import { z } from 'zod';
import { agentsWithRules } from '../../config/agents.js';
import { InputError } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { check } from '../../engine/check/check.js';
import type { Decision } from '../../engine/check/decision.js';
import { snakeCased } from '../../files/exports/exported.js';
import { spansFromMessages } from '../../files/transcripts/transcript.js';
import { entriesOf, unwrapped } from '../../files/transcripts/turns.js';
import type { Access } from '../../insights/runs/views.js';
import type { Models } from '../../model/models.js';
import { isObject, type JsonObject, object } from '../../otlp/json-document.js';
import { PlainAttributes } from '../../otlp/plain-attributes.js';
import type { Span, SpanEvent } from '../../otlp/span.js';
import { bounded } from '../../steps/hashing/fingerprint.js';
import { Recorder } from '../../steps/recorder.js';
import { HttpError } from '../http-error.js';
import { FULL_ACCESS, requireService } from './access.js';
import { checked } from './checked.js';
import { jsonBody, type RouteSchema } from './operation.js';

/** A check takes the serving thread, so its work is bounded. */
const MAX_MESSAGES = 5000;
const MAX_STATED_LENGTH = 4 * 1024 * 1024;

const name = z.string().min(1).transform(bounded);
const bodySchema = z.strictObject({
  service: name,
  agent: name.nullish(),
  environment: name.nullish(),
  model: name.nullish(),
  messages: z.custom((given) => Array.isArray(given) || isObject(given), 'expected a list of messages'),
});

export const CHECK: RouteSchema = {
  about: 'Says whether the tool calls at the end of a conversation may go ahead. The `ingest_token` serves too.',
  input: bodySchema,
  answer: z.object({
    allow: z.boolean(),
    reason: z.string().optional(),
    rule: z.string().optional(),
    findings: z.array(z.string()),
  }) satisfies z.ZodType<Decision>,
};

function requireWithinLimits(request: JsonObject): void {
  const entries = (entriesOf(request) ?? []).flatMap(unwrapped);
  if (entries.length > MAX_MESSAGES) throw new HttpError(413, `there are more than ${MAX_MESSAGES} messages`);
  // A transcript's reader pads a message to the length that it states.
  const stated = entries.reduce((sum, entry) => sum + Math.max(0, Number(snakeCased(entry).length) || 0), 0);
  if (stated > MAX_STATED_LENGTH)
    throw new HttpError(413, `the messages state a length of more than ${MAX_STATED_LENGTH} characters`);
}

/** A conversation that names no agent must not slip past that agent's rules. */
function onlyAgent(config: Config, service: string, environment: string | undefined): string | undefined {
  const agents = agentsWithRules(config, service, environment);
  if (agents.length > 1)
    throw new InputError(`give "agent", since the config has rules for ${agents.join(' and for ')}`);
  return agents[0];
}

/** A transcript's model call holds only its new messages. The last is shown all that it was told, to be searched for its ids. */
function withFullContext(spans: Span[]): Span[] {
  const inputs = spans.map(
    ({ attributes }) => attributes.get('gen_ai.tool.call.result') ?? attributes.get('gen_ai.input.messages'),
  );
  const last = spans.findLastIndex(({ attributes }) => attributes.get('gen_ai.output.messages'));
  const events: SpanEvent[] = [{ name: 'told', attributes: new PlainAttributes({ text: inputs.slice(0, last) }) }];
  return spans.map((span, i) => (i === last ? { ...span, events } : span));
}

const recorders = new WeakMap<Config, Recorder>();

export function checkMessages(
  body: string,
  models: Models | undefined,
  config: Config,
  access: Access = FULL_ACCESS,
): Decision {
  const { service, messages, model, ...given } = checked(bodySchema, jsonBody(body));
  requireService(access, service);
  const request = Array.isArray(messages) ? { messages } : object(messages);
  try {
    requireWithinLimits(request);
  } catch (error) {
    throw error instanceof RangeError ? new InputError('the messages are nested too deeply') : error;
  }
  const environment = given.environment ?? undefined;
  const agent = given.agent ?? onlyAgent(config, service, environment);
  if (!recorders.has(config)) recorders.set(config, new Recorder(config, true));
  const recorder = recorders.get(config)!;
  try {
    const records = withFullContext(spansFromMessages({ model, ...request })).map((span) =>
      Object.assign(recorder.record(span)!, { service, environment, agent }),
    );
    return check(records, models, config);
  } finally {
    recorder.endRequest();
  }
}
