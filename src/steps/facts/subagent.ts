import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import type { Fact } from '../fact.js';
import { boundedName } from '../hashing/fingerprint.js';

/** The id of the sub-agent that a span belongs to. A session's log states it, and engine/resolve/trace.ts finds it for other spans. */
export const subagent: Fact<string> = {
  tag: 25,
  content: false,
  span: ({ span, record }) => (record.conversation ? boundedName(span.attributes, TRANSCRIPT.subagent) : undefined),
};
