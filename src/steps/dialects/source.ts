import type { Span, Value } from '../../otlp/span.js';
import { fields, parsed, unlessHidden } from '../content/values.js';

type Reader = (span: Span) => Value | undefined;

function within(value: Value | undefined, path: string): Value | undefined {
  const whole = fields(value)[path];
  if (whole !== undefined) return whole;
  return path.split('.').reduce((node, step) => (Array.isArray(node) ? node[Number(step)] : fields(node)[step]), value);
}

function readerOf(source: string): Reader {
  if (source === '$name') return ({ name }) => name;
  const [place = '', path] = source.split('#');
  const [, event, key = place] = /^@([^/]+)\/(.+)$/.exec(place) ?? [];
  return ({ attributes, events }) => {
    const value = unlessHidden((event ? events.find(({ name }) => name === event)?.attributes : attributes)?.get(key));
    if (path) return unlessHidden(within(parsed(value), path));
    // Some libraries encode every value as JSON, strings included.
    return typeof value === 'string' && /^"[^"\\]*"$/.test(value) ? value.slice(1, -1) : value;
  };
}

/** Reads the first of a mapping's sources that is set: `key`, `key#path.in.json`, `@event/key` or `$name`. */
export function compileSources(sources: string | string[] = []): Reader {
  const readers = [sources].flat().map(readerOf);
  return (span) => {
    for (const read of readers) {
      const value = read(span);
      if (value !== undefined) return value;
    }
    return undefined;
  };
}
