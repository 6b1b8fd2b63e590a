// Reads the body of `POST /v1/check`.
import { z } from 'zod';
import type { Identity } from '../../config/agents.js';
import { InputError } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { check, type Decision } from '../../engine/check.js';
import { snakeCased } from '../../files/exported.js';
import { spansFromMessages } from '../../files/transcript.js';
import { entriesOf, unwrapped } from '../../files/transcript-turns.js';
import type { Models } from '../../model/models.js';
import { isObject, object } from '../../otlp/json-document.js';
import { bounded } from '../../steps/fingerprint.js';
import { Recorder } from '../../steps/recorder.js';
import { HttpError } from '../http-error.js';
import { checked, type Described } from './operation.js';

/** A check takes the serving thread, so its work is bounded. */
const MAX_MESSAGES = 5000;
const MAX_STATED_LENGTH = 4 * 1024 * 1024;

const name = z.string().min(1).transform(bounded);
const bodySchema = z.strictObject({
  service: name,
  agent: name.nullish(),
  environment: name.nullish(),
  messages: z.custom((given) => Array.isArray(given) || isObject(given), 'expected a list of messages'),
});

export const CHECK: Described = {
  about: 'Says whether the tool calls at the end of a conversation may go ahead. The `ingest_token` serves too.',
  input: bodySchema,
  answer: z.object({
    allow: z.boolean(),
    reason: z.string().optional(),
    rule: z.string().optional(),
    findings: z.array(z.string()),
  }) satisfies z.ZodType<Decision>,
};

function parseBody(body: string): z.output<typeof bodySchema> {
  let content: unknown;
  try {
    content = JSON.parse(body);
  } catch {
    // The parser's own message would quote the conversation.
    throw new InputError('the body is not valid JSON');
  }
  return checked(bodySchema, content);
}

function requireWithinLimits(messages: unknown): void {
  const entries = (entriesOf(Array.isArray(messages) ? { messages } : object(messages)) ?? []).flatMap(unwrapped);
  if (entries.length > MAX_MESSAGES) throw new HttpError(413, `there are more than ${MAX_MESSAGES} messages`);
  // A transcript's reader pads a message to the length that it states.
  const stated = entries.reduce((sum, entry) => sum + Math.max(0, Number(snakeCased(entry).length) || 0), 0);
  if (stated > MAX_STATED_LENGTH)
    throw new HttpError(413, `the messages state a length of more than ${MAX_STATED_LENGTH} characters`);
}

/** The agent that a service's models are all of, if there is such a one. */
function onlyAgent({ service, environment }: Identity, models: Models | undefined): string | undefined {
  const own = models?.all.filter(
    ({ data }) => data.service === service && [environment, undefined].includes(data.environment),
  );
  const agents = new Set(own?.map(({ data }) => data.agent));
  return agents.size === 1 ? [...agents][0] : undefined;
}

export function checkMessages(body: string, models: Models | undefined, config: Config): Decision {
  const { service, messages, ...given } = parseBody(body);
  try {
    requireWithinLimits(messages);
  } catch (error) {
    throw error instanceof RangeError ? new InputError('the messages are nested too deeply') : error;
  }
  const environment = given.environment ?? undefined;
  const agent = given.agent ?? onlyAgent({ service, environment }, models);
  const recorder = new Recorder(config);
  const records = spansFromMessages(messages).flatMap((span) => {
    const record = recorder.record(span);
    // The conversation is whole, so no words in it may suggest that it has earlier turns.
    return record ? { ...record, service, environment, agent, earlierCalls: undefined, earlierReplies: undefined } : [];
  });
  return check(records, models, config);
}
