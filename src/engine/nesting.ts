import { hasContent, type SpanRecord } from '../activity/record.js';

/** An SDK's clock can put a child's end this many microseconds after its parent's. */
const CLOCK_SLACK = 2000;
/** More layers than real instrumentation has. It also stops a cycle of parents. */
const MAX_DEPTH = 8;
const RECENT = 4;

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

/** A framework and its provider can each report one model call, one within the other in time but not in the tree. */
function twins(outer: SpanRecord, inner: SpanRecord): boolean {
  const reply = ({ said, actions, inputTokens, outputTokens }: SpanRecord): string =>
    `${inputTokens} ${outputTokens} ${said?.hash} ${actions.map(({ callId }) => callId)}`;
  const within =
    outer.start <= inner.start && inner.end <= outer.end && inner.end - inner.start > (outer.end - outer.start) / 4;
  return (
    within &&
    outer.agent === (inner.agent ?? outer.agent) &&
    Boolean(outer.inputTokens) &&
    reply(outer) === reply(inner)
  );
}

/** Among nested spans of one action, picks the one that counts, and marks the rest as echoes. */
export class Nesting {
  private readonly calls = new Map<string, SpanRecord>();
  /** Where one differs from the span's own parent. */
  private readonly parents = new Map<SpanRecord, string>();
  private readonly children = new Map<string, SpanRecord[]>();

  /** The last few model calls, the latest first. */
  private readonly recent: SpanRecord[] = [];

  add(record: SpanRecord): void {
    this.calls.set(record.span, record);
    this.adopt(record.parent, record);
    if (record.kind !== 'model') return;
    for (const other of this.recent) {
      if (other.parent === record.parent) continue;
      const [outer, inner] = other.start <= record.start && other.end >= record.end ? [other, record] : [record, other];
      if (!twins(outer, inner) || this.calls.has(inner.parent) || this.parents.has(inner)) continue;
      this.parents.set(inner, outer.span);
      this.adopt(outer.span, inner);
    }
    for (let i = Math.min(RECENT - 1, this.recent.length); i > 0; i--) this.recent[i] = this.recent[i - 1]!;
    this.recent[0] = record;
  }

  /** Settles the groups of newly added records, and returns every record that this changed. */
  settle(records: readonly SpanRecord[]): Set<SpanRecord> {
    const changed = new Set<SpanRecord>();
    for (const outermost of new Set(
      records.filter((record) => !this.alone(record)).map((record) => this.outermost(record)),
    )) {
      const members = new Set<SpanRecord>();
      const counted = new Set(this.choose(outermost, members, 0));
      for (const member of members) {
        const echo = !counted.has(member) || member.layer === 'part' || undefined;
        // A framework often reports success where the call beneath it failed.
        const fails =
          !echo &&
          member.kind === 'tool' &&
          !member.failed &&
          [...members].some(({ failed, layer }) => failed && layer);
        if (echo === member.echo && !fails) continue;
        Object.assign(member, { echo }, fails && { failed: true });
        changed.add(member);
      }
    }
    return changed;
  }

  /** Most calls neither lie within another nor hold one. */
  private alone({ span, parent, layer }: SpanRecord): boolean {
    return !layer && this.parents.size === 0 && !this.calls.has(parent) && !this.children.has(span);
  }

  private adopt(parent: string, child: SpanRecord): void {
    if (!this.children.get(parent)?.push(child)) this.children.set(parent, [child]);
  }

  private outermost(record: SpanRecord): SpanRecord {
    let outer = record;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      const parent = this.calls.get(this.parents.get(outer) ?? outer.parent);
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
      .filter((child) => !members.has(child) && sameAction(outer, child))
      .flatMap((child) => this.choose(child, members, depth + 1));
    const better =
      outer.kind === 'tool' ||
      inner.length === 0 ||
      (inner.length === 1 && hasContent(outer) && !hasContent(inner[0]!));
    return better ? [outer] : inner;
  }
}
