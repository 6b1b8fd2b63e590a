import { finishIn, inputMessages, latestMessages, outputMessages } from '../content/messages.js';
import { fields, first, parsed } from '../content/values.js';
import type { Dialect } from '../reading.js';
import { tokensIn } from '../usage/stated-tokens.js';
import { genai } from './genai.js';

const KEY = 'gcp.vertex.agent.';
/** It holds an object that ends with the history. */
const REQUEST = `${KEY}llm_request`;
const OWN_KEYS = [REQUEST, `${KEY}event_id`];

const AWAITS_APPROVAL = /^\{"error": ?"This tool call requires confirmation/;

/** Google's Agent Development Kit: the GenAI conventions, and its older keys, which hold `{}` when content is off. */
export const adk: Dialect = {
  name: 'Google ADK',
  conversationKeys: [`${KEY}session_id`],

  mayKnow: (keys, scope) =>
    scope === 'gcp.vertex.agent' || keys.some((key) => key === 'gen_ai.tool.name' || key.startsWith(KEY)),

  roleOf(span) {
    const { attributes, scope } = span;
    const tool = attributes.get('gen_ai.tool.name');
    // After parallel calls it adds a span that stands for all of them.
    if (tool === '(merged tools)' || (tool && span.name === 'execute_tool (merged)')) return 'copy';
    const ours = scope === 'gcp.vertex.agent' || OWN_KEYS.some((key) => attributes.keys.includes(key));
    if (!ours) return undefined;
    const { name } = span;
    if (name === 'call_llm') return 'model';
    if (name === 'invocation' || name.startsWith('agent_run ')) return 'agent';
    return genai.roleOf(span) ?? (name.startsWith('execute_tool ') ? 'tool' : 'wrapper');
  },

  model(span) {
    const standard = genai.model(span);
    // The releases that wrote this key left thoughts out of the output.
    standard.reasoningApart = span.attributes.keys.includes('gen_ai.usage.experimental.reasoning_tokens');
    if (standard.output) return standard;
    const response = parsed(span.attributes.get(`${KEY}llm_response`));
    const { content, finish_reason, usage_metadata } = fields(response);
    return {
      ...standard,
      input: latestMessages(span.attributes, REQUEST, true) ?? inputMessages(span.attributes.get(REQUEST)),
      // It leaves out the parts of an empty reply.
      output: finish_reason && !fields(content).parts ? [] : outputMessages(response),
      finish: standard.finish ?? finishIn(response),
      ...tokensIn(usage_metadata),
    };
  },

  tool(span, role) {
    const standard = genai.tool(span, role);
    const [args, result] = ['tool_call_args', 'tool_response'].map((key) => first(span.attributes, KEY + key));
    const off = args === '{}' && (result ?? '{}') === '{}';
    const call = off ? standard : { ...standard, args: standard.args ?? args, result: standard.result ?? result };
    return typeof call.result === 'string' && AWAITS_APPROVAL.test(call.result) ? { ...call, paused: true } : call;
  },
};
