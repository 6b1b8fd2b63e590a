import { hashText } from '../../ml/random.js';
import type { SpanRecord } from '../../steps/record.js';
import { CLOCK_SLACK, contains, overlap, sharedPart } from '../../steps/timeline/overlap.js';
import { Neighbours } from './neighbours.js';

/** Finds copies of one agent that work side by side with no id to tell them apart. Each is known by its parent span. */
export class Instances {
  /** The spans whose children are the calls of one copy. */
  readonly parents = new Set<string>();
  private readonly agents = new Neighbours();
  private readonly pairs: [SpanRecord, SpanRecord][] = [];

  addAgent(record: SpanRecord): void {
    for (const other of this.agents.add(record)) {
      const nested = other.parent !== record.parent && (contains(other, record) || contains(record, other));
      // Spans that all but coincide may be two records of one agent.
      if (!nested && sharedPart(other, record) < 0.98) this.addPair(other, record);
    }
  }

  /** Takes two model calls, or two agent spans, that overlap. */
  addPair(a: SpanRecord, b: SpanRecord): void {
    const related = a.span === b.parent || b.span === a.parent || (a.kind === 'model' && a.parent === b.parent);
    if (!related && a.agent === b.agent && a.handler === b.handler && overlap(a, b) > CLOCK_SLACK)
      this.pairs.push([a, b]);
  }

  /** Says whether it has found more copies. A redundant span is no evidence of one. */
  settle(isRedundant: (span: string) => boolean): boolean {
    const before = this.parents.size;
    for (const pair of this.pairs.splice(0)) {
      if (pair.some(({ span }) => isRedundant(span))) continue;
      for (const { kind, span, parent } of pair) this.parents.add(kind === 'model' ? parent : span);
    }
    return this.parents.size > before;
  }

  instanceOf({ instance, parent }: SpanRecord): number | undefined {
    return instance ?? (this.parents.has(parent) ? hashText(parent) : undefined);
  }
}
