import { TRANSCRIPT } from '../../otlp/transcript-keys.js';
import type { Fact } from '../fact.js';
import { boundedName } from '../hashing/fingerprint.js';

/** Another name that labels may use for the run. */
export const alias: Fact<string> = {
  tag: 2,
  content: false,
  span: ({ span, record }) => (record.kind === 'agent' ? boundedName(span.attributes, TRANSCRIPT.id) : undefined),
};
