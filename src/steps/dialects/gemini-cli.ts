import { fields, flatMap, list, parsed } from '../content/values.js';
import type { Dialect, Message } from '../reading.js';
import { mappedDialect } from './mapped.js';

const OUTPUT = 'gen_ai.output.messages';

const mapped = mappedDialect({
  name: 'Gemini CLI',
  detect: ['gemini-cli', 'gen_ai.agent.name'],
  kind: 'gen_ai.operation.name',
  model: 'llm_call',
  tool: 'tool_call',
  agent: 'agent_call',
  call_id: 'gen_ai.tool.call_id',
  arguments: 'gen_ai.input.messages#args',
  result: `${OUTPUT}#response.responseParts.0.functionResponse.response`,
  failed_when: { [`${OUTPUT}#status`]: 'error' },
});

/** A streamed reply is a list of its chunks, and different replies often open with the same one. */
const joined = (chunks: Message[]): Message => ({
  role: 'assistant',
  text: chunks.map(({ text }) => text).join(''),
  calls: flatMap(chunks, ({ calls }) => calls),
  results: [],
});

/**
 * A call that is refused, as for its arguments, gets no span, so its error shows only in the next input. The CLI made
 * up the id that it has there, so errors go by their order.
 */
const withErrorsInOrder = (message: Message): Message => ({
  ...message,
  results: message.results.map((result) => (fields(result.content).error ? { content: result.content } : result)),
});

/** Gemini CLI: operations of its own, with its internal objects under the keys for messages. */
export const geminiCli: Dialect = {
  ...mapped,

  // Some exports lose the scope.
  roleOf: (span) =>
    span.scope === 'gemini-cli' || span.attributes.get('gen_ai.agent.name') === 'gemini-cli'
      ? mapped.roleOf(span)
      : undefined,

  model(span) {
    const reading = mapped.model(span);
    const input = reading.input?.map(withErrorsInOrder);
    if (reading.output?.length) return { ...reading, input, output: [joined(reading.output)] };
    const given = span.attributes.get(OUTPUT);
    const chunks = list(parsed(given));
    // It writes null for a response without content.
    const empty = given === 'null' || (chunks.length > 0 && chunks.every((chunk) => !fields(chunk).parts));
    return { ...reading, input, output: empty ? [] : reading.output };
  },
};
