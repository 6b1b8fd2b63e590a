// Who made a span, for whom, and which instrumentation recorded it.

import { keyedId } from '../../config/keyring.js';
import { hashText } from '../../ml/random.js';
import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import { nameOf } from '../content/values.js';
import { scoresOf } from '../evaluations.js';
import type { FactTable, Source } from '../fact.js';
import { boundedId, boundedName } from '../hashing/fingerprint.js';

const USER_KEYS = ['user.id', 'enduser.id'];

export const handlerOf = (scope: string): number => hashText(scope) & 0x3fff;

const readHandler = ({ span }: Source): number => handlerOf(span.scope);

export const ORIGIN = {
  alias: {
    tag: 2,
    content: false,
    span: ({ span, record }) => (record.kind === 'agent' ? boundedName(span.attributes, TRANSCRIPT.id) : undefined),
  },
  release: {
    tag: 12,
    content: false,
    span: ({ span, config: { releases } }) =>
      boundedName(span.resource, releases.attribute) ?? boundedName(span.attributes, releases.attribute),
  },
  user: {
    tag: 49,
    content: false,
    span({ span, config: { keyring } }) {
      const id = keyring.length > 0 && (nameOf(span.attributes, ...USER_KEYS) ?? nameOf(span.resource, ...USER_KEYS));
      return id ? keyedId(keyring, id) : undefined;
    },
  },
  subagent: {
    tag: 25,
    content: false,
    span: ({ span, record }) => (record.conversation ? boundedName(span.attributes, TRANSCRIPT.subagent) : undefined),
  },
  instance: {
    tag: 21,
    content: false,
    span({ span, digester }) {
      // Claude Code gives an id to every agent but the main one.
      const main = span.name.startsWith('claude_code.') ? 'main' : undefined;
      const id = nameOf(span.attributes, 'agent_id', 'gen_ai.agent.id') ?? main;
      return id === undefined ? undefined : digester.hash(id);
    },
  },
  response: {
    tag: 22,
    content: false,
    model({ span }) {
      const id = nameOf(span.attributes, 'gen_ai.response.id', 'ai.response.id');
      return id ? hashText(boundedId(id)) : undefined;
    },
  },
  handler: { tag: 23, content: false, model: readHandler, tool: readHandler },
  layer: {
    tag: 7,
    content: false,
    tool: ({ span, role }) =>
      role === 'part' ? 'part' : span.attributes.keys.includes('mcp.method.name') ? 'mcp' : undefined,
  },
  scores: {
    tag: 16,
    content: false,
    span: ({ span }) => scoresOf(span),
  },
  edition: { tag: 58, content: false, model: () => 2 },
} satisfies FactTable;
