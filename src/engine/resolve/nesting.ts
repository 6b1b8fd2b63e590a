import { hasContent, type SpanRecord } from '../../steps/record.js';
import { CLOCK_SLACK, differ } from '../../steps/timeline/overlap.js';
import { Neighbours } from './neighbours.js';
import { inStep, twins } from './twins.js';

/** More layers than real instrumentation has. It also stops a cycle of parents. */
const MAX_DEPTH = 8;

/** What changes in the record of a span. */
export type Revision = Pick<SpanRecord, 'span'> & Partial<SpanRecord>;

/** Whether a child span describes the same action as its parent, rather than one of its own. */
function sameAction(outer: SpanRecord, inner: SpanRecord): boolean {
  if (outer.kind !== inner.kind || outer === inner) return false;
  if (outer.kind === 'model') return inner.end <= outer.end + CLOCK_SLACK;
  const [a, b] = [outer.actions[0], inner.actions[0]];
  if (inner.layer === 'part' || b?.kind === 'retrieval') return true;
  if (a?.callId && b?.callId) return a.callId === b.callId;
  // Anything else is a parallel call that a framework has parented to its neighbour.
  return inner.layer === 'mcp' && outer.layer !== 'mcp';
}

function append(lists: Map<string, string[]>, key: string, span: string): void {
  if (!lists.get(key)?.push(span)) lists.set(key, [span]);
}

/** Of twins, the one that counts has content, or else ended first, as it then usually arrives first. */
const byMerit = (a: SpanRecord, b: SpanRecord): number =>
  Number(hasContent(b)) - Number(hasContent(a)) || a.end - b.end || (a.span < b.span ? -1 : 1);

/** The span that counts for an action takes what only its other spans know. */
function completed(record: SpanRecord, others: readonly SpanRecord[], copies: number): Partial<SpanRecord> {
  // A framework often reports success where the call beneath it failed.
  if (record.kind === 'tool') return others.some(({ failed, layer }) => failed && layer) ? { failed: true } : {};
  return {
    inputTokens: record.inputTokens ?? others.find(({ inputTokens }) => inputTokens)?.inputTokens,
    outputTokens: record.outputTokens ?? others.find(({ outputTokens }) => outputTokens)?.outputTokens,
    copies: copies > 1 ? copies : undefined,
  };
}

/** Among the spans of one action, nested or side by side, picks the one that counts, and marks the rest as redundant. */
export class Nesting {
  private readonly calls = new Map<string, SpanRecord>();
  private readonly children = new Map<string, string[]>();
  private readonly twins = new Map<string, string[]>();
  private readonly models = new Neighbours();

  /** `parallel` hears of model calls that overlap and are not twins. */
  constructor(private readonly parallel: (a: SpanRecord, b: SpanRecord) => void) {}

  add(record: SpanRecord): void {
    this.calls.set(record.span, record);
    append(this.children, record.parent, record.span);
    if (record.kind !== 'model') return;
    for (const other of this.models.add(record)) {
      if (twins(other, record)) {
        append(this.twins, other.span, record.span);
        append(this.twins, record.span, other.span);
      } else this.parallel(other, record);
    }
  }

  /** Settles the groups of newly added records, and returns what this changes. */
  settle(records: readonly SpanRecord[]): Revision[] {
    const revisions: Revision[] = [];
    const seen = new Set<SpanRecord>();
    for (const record of records) {
      if (this.alone(record) || seen.has(record)) continue;
      const members = new Set<SpanRecord>();
      const counted = this.countedAmong(record, members);
      for (const member of members) {
        seen.add(member);
        const same = member.layer === 'part' ? undefined : counted.get(member);
        const copies = same?.filter((each) => each === member || inStep(each, member)).length ?? 0;
        // A layer that holds several calls has the sum of their tokens.
        const known = same && completed(member, counted.size === 1 ? [...members] : same, copies);
        const revision = { ...known, span: member.span, redundant: !same || undefined };
        if (Object.entries(revision).some(([name, value]) => member[name as keyof SpanRecord] !== value))
          revisions.push(revision);
      }
    }
    for (const revision of revisions) this.calls.set(revision.span, { ...this.calls.get(revision.span)!, ...revision });
    return revisions;
  }

  /** Gathers all that is nested with a record or twinned with it. Returns those that count, each with its twins. */
  private countedAmong(record: SpanRecord, members: Set<SpanRecord>): Map<SpanRecord, SpanRecord[]> {
    const chosen = this.choose(this.outermost(record), members, 0);
    for (const member of members) {
      for (const twin of this.twinsOf(member))
        if (!members.has(twin)) chosen.push(...this.choose(this.outermost(twin), members, 0));
    }
    const counted = new Map<SpanRecord, SpanRecord[]>();
    for (const call of new Set(chosen.sort(byMerit))) {
      // Each of two equal parallel calls has its own span from another instrumentation.
      const fits = (other: SpanRecord): boolean =>
        differ(other.handler, call.handler) || this.twinsOf(call).includes(other);
      const group = this.twinsOf(call)
        .map((twin) => counted.get(twin))
        .find((same) => same?.every(fits));
      if (!group?.push(call)) counted.set(call, [call]);
    }
    return counted;
  }

  private twinsOf({ span }: SpanRecord): SpanRecord[] {
    return this.twins.get(span)?.map((twin) => this.calls.get(twin)!) ?? [];
  }

  /** Most calls neither lie within another nor hold one. */
  private alone({ span, parent, layer }: SpanRecord): boolean {
    return !layer && !this.twins.has(span) && !this.calls.has(parent) && !this.children.has(span);
  }

  private outermost(record: SpanRecord): SpanRecord {
    let outer = record;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      const parent = this.calls.get(outer.parent);
      if (!parent || !sameAction(parent, outer)) break;
      outer = parent;
    }
    return outer;
  }

  /** A tool's outermost span has the name that the model asked for. Of a model's, the innermost that has content. */
  private choose(outer: SpanRecord, members: Set<SpanRecord>, depth: number): SpanRecord[] {
    members.add(outer);
    const within = depth < MAX_DEPTH ? (this.children.get(outer.span) ?? []) : [];
    const inner = within
      .map((span) => this.calls.get(span)!)
      .filter((child) => !members.has(child) && sameAction(outer, child))
      .flatMap((child) => this.choose(child, members, depth + 1));
    const better =
      outer.kind === 'tool' ||
      inner.length === 0 ||
      (inner.length === 1 && hasContent(outer) && !hasContent(inner[0]!));
    return better ? [outer] : inner;
  }
}
