import { inputMessages, outputMessages } from '../content/messages.js';
import { first, nameOf } from '../content/values.js';
import type { Dialect } from '../reading.js';
import { genai, messagesOf } from './genai.js';

/** Strands Agents: the GenAI conventions, with a tool's arguments and result in events. */
export const strands: Dialect = {
  name: 'Strands',

  mayKnow: (keys, scope) => scope.startsWith('strands') || keys.includes('gen_ai.tool.status'),

  roleOf(span) {
    const operation = nameOf(span.attributes, 'gen_ai.operation.name');
    return operation === 'invoke_graph' || operation === 'invoke_swarm' ? 'agent' : genai.roleOf(span);
  },

  model: genai.model,

  tool(span, role) {
    const standard = genai.tool(span, role);
    const event = (name: string, key: string) =>
      span.events.filter((each) => each.name === name).map(({ attributes }) => first(attributes, key))[0];
    return {
      ...standard,
      args:
        standard.args ??
        event('gen_ai.tool.message', 'content') ??
        outputMessages(messagesOf(span, 'input'))?.[0]?.calls[0]?.args,
      result:
        standard.result ??
        event('gen_ai.choice', 'message') ??
        inputMessages(messagesOf(span, 'output'))[0]?.results[0]?.content,
      // Older releases leave a failed tool's span with status OK.
      failed: span.attributes.get('gen_ai.tool.status') === 'error' || undefined,
    };
  },
};
