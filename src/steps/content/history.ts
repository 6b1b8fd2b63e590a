import { frequencies } from '../../ml/collections.js';
import type { Span, Value } from '../../otlp/span.js';
import { bounded } from '../hashing/fingerprint.js';
import { type Call, MAX_CALLS, type Message, withoutArguments } from '../reading.js';
import { formsOf } from './input-forms.js';
import { allMessages } from './messages.js';
import { flatMap, flatText, keysMatching } from './values.js';

export interface History {
  /** How often the model has spoken since its user first did. A greeting before that often has no span. */
  replies: number;
  /** How often it has called each tool. Nothing, where the history could not be parsed. */
  calls: [tool: string, count: number][] | undefined;
  /** Whether a text in lower case stands in the model's own earlier words and calls, and nowhere else. */
  onlyOwn(text: string): boolean;
  /** All that its tools have returned, in lower case. */
  returned(): string;
}

const OWN_OUTPUT = /output|completion|response|choice/i;
const instructionKeys = keysMatching(/instructions|definitions|\.tools\b|parameters|functions/);

/** Everything on a model call's span but its reply: the history, the instructions and the tools' definitions. */
export function shownTo({ attributes, events }: Span): string {
  const parts = [{ name: '', attributes }, ...events].flatMap(({ name, attributes: own }) =>
    OWN_OUTPUT.test(name) ? [] : own.keys.flatMap((key, i) => (isOwnOutput(key) ? [] : flatText(own.at(i)))),
  );
  return parts.join('\n');
}

/** A flattened history has keys such as `llm.input_messages.3.message.tool_response`. */
const isOwnOutput = (key: string): boolean => OWN_OUTPUT.test(key.split(/\.\d/, 1)[0]!);

const occurrences = (part: string, text: string): number => text.split(part).length - 1;

function parsedHistory(span: Span, form: Value | undefined, messages: readonly Message[]): History {
  const first = messages.findIndex(({ role }) => role === 'user');
  const isOwn = ({ role, calls }: Message, i: number): boolean =>
    role === 'assistant' && (i > first || calls.length > 0);
  const own = messages.filter(isOwn);
  const calls = frequencies(flatMap(own, ({ calls }) => calls).map(({ name }) => bounded(withoutArguments(name))));
  let texts: [own: string, all: string] | undefined;
  return {
    // One reply may be listed as several messages, as the Responses API does with each call.
    replies: messages.filter((each, i) => isOwn(each, i) && messages[i - 1]?.role !== 'assistant').length,
    calls: calls.size > MAX_CALLS ? undefined : [...calls],
    returned: () =>
      flatText(flatMap(messages, ({ results }) => results.map(({ content }) => content ?? ''))).toLowerCase(),
    onlyOwn(text) {
      texts ??= [
        flatText(own.map(({ text, calls }) => [text, ...calls.map(({ args }) => args ?? '')])).toLowerCase(),
        flatText([
          form ?? '',
          ...instructionKeys(span.attributes).map((key) => span.attributes.get(key) ?? ''),
        ]).toLowerCase(),
      ];
      const count = occurrences(text, texts[0]);
      return count > 0 && count >= occurrences(text, texts[1]);
    },
  };
}

export function readHistory(span: Span): History {
  let replies = 0;
  for (const form of formsOf(span)) {
    const messages = allMessages(form);
    if (messages.some(({ role }) => role === 'user' || role === 'assistant'))
      return parsedHistory(span, form, messages);
    // A list that was cut short still shows the replies before the cut.
    if (typeof form === 'string') replies ||= form.match(/"role": ?"(?:assistant|model)"/g)?.length ?? 0;
  }
  return { replies, calls: undefined, onlyOwn: () => false, returned: () => '' };
}

/** The calls of the model's last reply in a history, which the results after it answer. */
export function latestCalls(span: Span): Call[] {
  for (const form of formsOf(span)) {
    const messages = allMessages(form);
    const last = messages.findLastIndex(({ role }) => role === 'assistant');
    const before = messages.findLastIndex(({ role }, i) => i < last && role !== 'assistant');
    if (last >= 0) return flatMap(messages.slice(before + 1, last + 1), ({ calls }) => calls);
  }
  return [];
}
