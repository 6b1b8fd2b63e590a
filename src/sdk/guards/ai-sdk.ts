// The guard for the Vercel AI SDK, versions 6 and 7.
import { type GuardOptions, refusalOf, unchecked } from './client.js';

interface Part {
  type: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
}
interface Message {
  role: string;
  content: string | Part[];
}
interface Execution {
  toolCallId?: string;
  messages?: Message[];
}
type Execute = (input: unknown, execution?: Execution) => unknown;

/** The AI SDK gives the model an error's text, which would open with "Error:" twice. */
class Refusal extends Error {
  override toString(): string {
    return this.message;
  }
}

/** A tool is given the messages before the model's reply, so the calls of that reply are gathered as they start. */
const replies = new WeakMap<Message[], Map<Execution, Part>>();

/** The conversation with this call among the unanswered ones. */
function conversation(messages: Message[], call: Part, execution: Execution): Message[] {
  const partsOf = ({ content }: Message): Part[] => (Array.isArray(content) ? content : []);
  const earlier = messages
    .flatMap(partsOf)
    .findLast(({ type, toolCallId }) => toolCallId === call.toolCallId && /^tool-(?:call|result)$/.test(type));
  // A call that waited for approval is in the messages already.
  if (earlier?.type === 'tool-call')
    return messages.map((message) =>
      partsOf(message).includes(earlier)
        ? { ...message, content: partsOf(message).map((part) => (part === earlier ? call : part)) }
        : message,
    );
  const reply = (replies.get(messages) ?? new Map()).set(execution, call);
  replies.set(messages, reply);
  return [...messages, { role: 'assistant', content: [...reply.values()] }];
}

const streams = (value: unknown): value is AsyncIterable<unknown> => Symbol.asyncIterator in Object(value);

function guarded(execute: Execute, check: (input: unknown, execution?: Execution) => Promise<void>): Execute {
  // The AI SDK must get a stream at once, and whatever is a stream shows its values as preliminary results.
  if (Object.prototype.toString.call(execute) === '[object AsyncGeneratorFunction]')
    return async function* (input, execution) {
      await check(input, execution);
      yield* execute(input, execution) as AsyncIterable<unknown>;
    };
  return async (input, execution) => {
    await check(input, execution);
    let result = execute(input, execution);
    if (streams(result)) for await (const value of result) result = value;
    return result;
  };
}

/**
 * The same tools, each of which asks the service before it runs. The AI SDK does not show a tool the system prompt, so
 * give it as `instructions` if it holds ids that tools are called with.
 *
 * @example
 * await generateText({ model, prompt, tools: guardTools(tools, { service: 'shop' }) });
 */
export function guardTools<Tools extends Record<string, object>>(
  tools: Tools,
  options: GuardOptions & { instructions?: string },
): Tools {
  const system = options.instructions ? [{ role: 'system', content: options.instructions }] : [];
  const guard = (toolName: string, tool: { execute?: Execute }): object => {
    if (typeof tool.execute !== 'function') return tool;
    const execute = guarded(tool.execute.bind(tool), async (input, execution = {}) => {
      const { messages, toolCallId } = execution;
      if (!toolCallId || !messages?.length) throw new Refusal(unchecked(toolName, 'the guard was given no messages'));
      const call = { type: 'tool-call', toolCallId, toolName, input };
      const refusal = await refusalOf(toolName, [...system, ...conversation(messages, call, execution)], options);
      if (refusal) throw new Refusal(refusal);
    });
    return { ...tool, execute };
  };
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guard(name, tool)])) as Tools;
}
