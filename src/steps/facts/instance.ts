import { nameOf } from '../content/values.js';
import type { Fact } from '../fact.js';

/** Tells apart copies of one agent that work side by side, as a hash of the id that their spans give. */
export const instance: Fact<number> = {
  tag: 21,
  content: false,
  span({ span, digester }) {
    // Claude Code gives an id to every agent but the main one.
    const main = span.name.startsWith('claude_code.') ? 'main' : undefined;
    const id = nameOf(span.attributes, 'agent_id', 'gen_ai.agent.id') ?? main;
    return id === undefined ? undefined : digester.hash(id);
  },
};
