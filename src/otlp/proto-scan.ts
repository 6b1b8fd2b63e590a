import { MAX_SPANS, tooMany } from './limits.js';
import { PartCounter, ProtoAttributes } from './proto-attributes.js';
import {
  type Attributes,
  hasRemoteParent,
  idOrEmpty,
  isOurs,
  SPAN_KIND_SERVER,
  type Span,
  type SpanEvent,
  STATUS_ERROR,
} from './span.js';
import { bytesTag, Fields, fixed32Tag, fixed64Tag, varintTag } from './wire.js';

// Field numbers from opentelemetry-proto's trace.proto. Resources and scopes share a layout.
export const RESOURCE_SPANS = bytesTag(1);
export const GROUP = { header: bytesTag(1), members: bytesTag(2) };
const RESOURCE_ATTRIBUTE = bytesTag(1);
const SCOPE = { name: bytesTag(1), attribute: bytesTag(3) };
const EVENT = { name: bytesTag(2), attribute: bytesTag(3) };
const LINK_ATTRIBUTE = bytesTag(4);
const STATUS = { message: bytesTag(2), code: varintTag(3) };
export const SPAN = {
  traceId: bytesTag(1),
  spanId: bytesTag(2),
  parentId: bytesTag(4),
  name: bytesTag(5),
  kind: varintTag(6),
  start: fixed64Tag(7),
  end: fixed64Tag(8),
  attribute: bytesTag(9),
  event: bytesTag(11),
  link: bytesTag(13),
  status: bytesTag(15),
  flags: fixed32Tag(16),
};

/** Where a message lies in the request: its tag, its payload, and the message around it. */
export interface Frame {
  readonly at: number;
  readonly from: number;
  readonly to: number;
  readonly outer: Frame | undefined;
}

interface Origin {
  resource: Attributes;
  scope: string;
}

const frameOf = ({ at, from, to }: Fields, outer?: Frame): Frame => ({ at, from, to, outer });

/** floor(nanoseconds / 1000) of a fixed64, without a BigInt: 2^32 = 4294967 * 1000 + 296. */
function microseconds({ bytes, from }: Fields): number {
  const high = bytes.readUInt32LE(from + 4);
  return high * 4294967 + Math.floor((high * 296 + bytes.readUInt32LE(from)) / 1000);
}

/** Reads a message of which only the attributes, and perhaps a name, matter. */
function described(fields: Fields, parts: PartCounter, attributeTag: number, nameTag?: number): SpanEvent {
  parts.count();
  const attributes = new ProtoAttributes(fields.bytes);
  let name = '';
  while (fields.next()) {
    if (fields.tag === attributeTag) attributes.add(fields, parts);
    else if (fields.tag === nameTag) name = fields.text();
  }
  return { name, attributes };
}

/** A span on the wire. Its ids and name are decoded on demand, since most spans are not an agent's. */
export class ProtoSpan implements Span {
  readonly attributes: ProtoAttributes;
  readonly events: SpanEvent[] = [];
  /** The incoming `agent_fsm.*` attributes. */
  readonly stale: Frame[] = [];
  server = false;
  start = 0;
  end = 0;
  failed = false;
  statusMessage = '';
  private remote = false;
  /** Start and end of the trace id, span id, parent id and name. */
  private readonly bounds = [0, 0, 0, 0, 0, 0, 0, 0];

  constructor(
    private readonly bytes: Buffer,
    readonly frame: Frame,
    private readonly origin: Origin,
    parts: PartCounter,
  ) {
    this.attributes = new ProtoAttributes(bytes);
    for (const field = new Fields(bytes, frame.from, frame.to); field.next(); ) this.read(field, parts);
  }

  get traceId(): string {
    return idOrEmpty(this.slice(0, 'hex'));
  }
  get spanId(): string {
    return idOrEmpty(this.slice(2, 'hex'));
  }
  get parentId(): string {
    return idOrEmpty(this.slice(4, 'hex'));
  }
  get name(): string {
    return this.slice(6, 'utf8');
  }
  get top(): boolean {
    for (let i = this.bounds[4]!; i < this.bounds[5]!; i++) if (this.bytes[i]) return this.remote;
    return true;
  }
  get resource(): Attributes {
    return this.origin.resource;
  }
  get scope(): string {
    return this.origin.scope;
  }

  private read(field: Fields, parts: PartCounter): void {
    const { tag } = field;
    if (tag === SPAN.attribute) {
      if (isOurs(this.attributes.add(field, parts))) this.stale.push(frameOf(field));
    } else if (tag === SPAN.traceId) this.mark(0, field);
    else if (tag === SPAN.spanId) this.mark(2, field);
    else if (tag === SPAN.parentId) this.mark(4, field);
    else if (tag === SPAN.name) this.mark(6, field);
    else if (tag === SPAN.kind) this.server = field.number === SPAN_KIND_SERVER;
    else if (tag === SPAN.start) this.start = microseconds(field);
    else if (tag === SPAN.end) this.end = microseconds(field);
    else if (tag === SPAN.flags) this.remote = hasRemoteParent(this.bytes.readUInt32LE(field.from));
    else if (tag === SPAN.event) this.events.push(described(field.enter(), parts, EVENT.attribute, EVENT.name));
    else if (tag === SPAN.link) described(field.enter(), parts, LINK_ATTRIBUTE);
    else if (tag === SPAN.status) {
      for (const status = field.enter(); status.next(); ) {
        if (status.tag === STATUS.code) this.failed = status.number === STATUS_ERROR;
        else if (status.tag === STATUS.message) this.statusMessage = status.text();
      }
    }
  }

  private mark(index: number, field: Fields): void {
    this.bounds[index] = field.from;
    this.bounds[index + 1] = field.to;
  }

  private slice(index: number, encoding: 'hex' | 'utf8'): string {
    return this.bytes.toString(encoding, this.bounds[index], this.bounds[index + 1]);
  }
}

/** The header of a ResourceSpans or ScopeSpans, which may lie before or after its members. */
function headerOf(group: Fields): Fields {
  for (const field = group.enter(); field.next(); ) if (field.tag === GROUP.header) return field.enter();
  return new Fields(group.bytes, 0, 0);
}

/** Finds the spans of an ExportTraceServiceRequest, in wire order. */
export function scanSpans(bytes: Buffer): ProtoSpan[] {
  const spans: ProtoSpan[] = [];
  const parts = new PartCounter();
  for (const resources = new Fields(bytes, 0, bytes.length); resources.next(); ) {
    if (resources.tag !== RESOURCE_SPANS) continue;
    const resourceFrame = frameOf(resources);
    const resource = described(headerOf(resources), parts, RESOURCE_ATTRIBUTE).attributes;
    for (const scopes = resources.enter(); scopes.next(); ) {
      if (scopes.tag !== GROUP.members) continue;
      const scopeFrame = frameOf(scopes, resourceFrame);
      const origin = { resource, scope: described(headerOf(scopes), parts, SCOPE.attribute, SCOPE.name).name };
      for (const field = scopes.enter(); field.next(); ) {
        if (field.tag !== GROUP.members) continue;
        if (spans.push(new ProtoSpan(bytes, frameOf(field, scopeFrame), origin, parts)) > MAX_SPANS) throw tooMany();
      }
    }
  }
  return spans;
}
