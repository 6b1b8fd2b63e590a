import { isOurs, type Span } from '../../otlp/span.js';
import type { Fact } from '../fact.js';

const DEFAULT_ATTRIBUTE_COUNT_LIMIT = 128;

export const isCrowded = ({ attributes: { keys } }: Span): boolean =>
  keys.length >= DEFAULT_ATTRIBUTE_COUNT_LIMIT &&
  keys.filter((key) => !isOurs(key)).length === DEFAULT_ATTRIBUTE_COUNT_LIMIT;

/** A model call has as many attributes as an SDK keeps, so others were probably dropped. */
export const crowded: Fact<true> = { tag: 44, content: true, model: ({ span }) => isCrowded(span) || undefined };
