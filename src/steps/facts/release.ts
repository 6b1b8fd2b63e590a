import type { Fact } from '../fact.js';
import { boundedName } from '../hashing/fingerprint.js';

/** The version of the service that made the span, or whatever else `releases.attribute` names. */
export const release: Fact<string> = {
  tag: 12,
  content: false,
  span: ({ span, config: { releases } }) =>
    boundedName(span.resource, releases.attribute) ?? boundedName(span.attributes, releases.attribute),
};
