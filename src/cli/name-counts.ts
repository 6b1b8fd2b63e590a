import type { Span } from '../otlp/span.js';
import { nameOf } from '../steps/content/values.js';
import { bounded } from '../steps/hashing/fingerprint.js';

const SAMPLED = 2000;
const SHOWN = 8;

/** The commonest names among the first spans of an input. It holds no attribute's value. */
export class NameCounts {
  private seen = 0;
  private readonly byKind = {
    services: new Map<string, number>(),
    scopes: new Map<string, number>(),
    'span names': new Map<string, number>(),
    attributes: new Map<string, number>(),
  };

  add(spans: readonly Span[]): void {
    for (const { resource, scope, name, attributes } of spans.slice(0, SAMPLED - this.seen)) {
      this.seen++;
      this.count('services', nameOf(resource, 'service.name'));
      this.count('scopes', scope);
      this.count('span names', name);
      for (const key of attributes.keys.slice(0, 128)) this.count('attributes', key);
    }
  }

  toString(): string {
    return Object.entries(this.byKind)
      .map(([title, counts]) => {
        const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, SHOWN);
        return `  ${title}: ${commonest.map(([name, count]) => `${name} (${count})`).join(', ') || 'none'}`;
      })
      .join('\n');
  }

  private count(what: keyof NameCounts['byKind'], name: string | undefined): void {
    const counts = this.byKind[what];
    if (name && (counts.has(name) || counts.size < SAMPLED)) counts.set(bounded(name), (counts.get(name) ?? 0) + 1);
  }
}
