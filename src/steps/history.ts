// The whole history that a model call was given. Reading it is costly, so only calls that something hangs on do.
import { everyRule } from '../config/rules.js';
import { frequencies } from '../ml/collections.js';
import type { Span, Value } from '../otlp/span.js';
import { messagesOf } from './dialects/genai.js';
import { isNamedBy, isWrite } from './effects.js';
import type { Source } from './fact.js';
import { bounded } from './fingerprint.js';
import { allMessages } from './messages.js';
import { MAX_CALLS, type Message, type ModelReading } from './reading.js';
import type { Action } from './record.js';
import { flatMap, flatText, keysMatching, unflatten } from './values.js';

export interface History {
  /** How often the model has spoken since its user first did. A greeting before that often has no span. */
  replies: number;
  /** How often it has called each tool. Nothing, where the history could not be parsed. */
  calls: [tool: string, count: number][] | undefined;
}

const OWN_OUTPUT = /output|completion|response|choice/i;
const inputKeys = keysMatching(/(?:input|prompt|request|messages)s?(?:\.value)?$/i);

/** Everything on a model call's span but its reply: the history, the instructions and the tools' definitions. */
export function shownTo({ attributes, events }: Span): string {
  const parts = [{ name: '', attributes }, ...events].flatMap(({ name, attributes: own }) =>
    OWN_OUTPUT.test(name) ? [] : own.keys.flatMap((key, i) => (isOwnOutput(key) ? [] : flatText(own.at(i)))),
  );
  return parts.join('\n');
}

/** A flattened history has keys such as `llm.input_messages.3.message.tool_response`. */
const isOwnOutput = (key: string): boolean => OWN_OUTPUT.test(key.split(/\.\d/, 1)[0]!);

/** Where the dialects keep it, the most exact first. */
function* formsOf(span: Span): Generator<Value | undefined> {
  yield messagesOf(span, 'input');
  yield unflatten(span.attributes, 'llm.input_messages');
  for (const key of inputKeys(span.attributes)) yield span.attributes.get(key);
}

/** One reply may be listed as several messages, as the Responses API does with each call. */
function repliesAmong(messages: readonly Message[]): number {
  const first = messages.findIndex(({ role }) => role === 'user');
  const begins = ({ role, calls }: Message, i: number): boolean =>
    role === 'assistant' && messages[i - 1]?.role !== 'assistant' && (i > first || calls.length > 0);
  return messages.filter(begins).length;
}

function readHistory(span: Span): History {
  let replies = 0;
  for (const form of formsOf(span)) {
    const messages = allMessages(form);
    if (messages.some(({ role }) => role === 'user' || role === 'assistant')) {
      const calls = frequencies(flatMap(messages, ({ calls }) => calls).map(({ name }) => bounded(name)));
      return { replies: repliesAmong(messages), calls: calls.size > MAX_CALLS ? undefined : [...calls] };
    }
    // A list that was cut short still shows the replies before the cut.
    if (typeof form === 'string') replies ||= form.match(/"role": ?"(?:assistant|model)"/g)?.length ?? 0;
  }
  return { replies, calls: undefined };
}

/** Nothing, unless the call requests a write or a step that a rule is about, or is the only one to show it. */
export function historyOf(source: Source, { threaded }: ModelReading): History | undefined {
  const { record, config, span } = source;
  const ruled = (action: Action): boolean => everyRule(config).some(({ step }) => step && isNamedBy(step, action));
  const matters =
    (threaded && record.prompt) || record.actions.some((action) => isWrite(action, config) || ruled(action));
  if (matters) source.history ??= readHistory(span);
  return source.history;
}
