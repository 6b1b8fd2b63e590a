import type { Attributes } from '../../otlp/span.js';
import { asCount, first, nameOf } from '../content/values.js';
import type { Dialect } from '../reading.js';
import { genai } from './genai.js';

const STOP_REASON = 'anthropic.message.stop_reason';
const RESULT = 'anthropic.tool_result.content';

/** Over its limit on content, the SDK drops whole parts and leaves valid JSON, which may be an empty list. */
const lostContent = (attributes: Attributes): boolean =>
  String(attributes.get('anthropic.content.truncated')) === 'true';

/** The spans of Anthropic's own SDKs: the GenAI conventions, with keys of their own for how a call ended. */
export const anthropic: Dialect = {
  name: 'Anthropic SDK',

  // Some exports lose the scope.
  mayKnow: (keys, scope) =>
    scope.startsWith('com.anthropic.sdk.') || keys.includes(STOP_REASON) || keys.includes(RESULT),

  roleOf: genai.roleOf,

  model(span) {
    const { attributes } = span;
    const reading = genai.model(span);
    reading.finish = nameOf(attributes, STOP_REASON) ?? reading.finish;
    reading.threaded = true;
    reading.cut = lostContent(attributes);
    // A stream that broke, or that the application left, records what had come so far.
    if (span.failed || (!reading.output?.length && (!reading.finish || reading.cut))) reading.output = undefined;
    // Summarising a long history is billed with the call, and counted apart.
    for (const side of ['input', 'output'] as const) {
      const tokens = asCount(attributes.get(`anthropic.usage.compaction.${side}_tokens`));
      if (tokens) reading[`${side}Tokens`] = (reading[`${side}Tokens`] ?? 0) + tokens;
    }
    return reading;
  },

  tool(span, role) {
    const standard = genai.tool(span, role);
    return lostContent(span.attributes)
      ? standard
      : { ...standard, result: standard.result ?? first(span.attributes, RESULT) };
  },
};
