import { ANY } from './proto-attributes.js';
import { type Frame, type ProtoSpan, SPAN } from './proto-scan.js';
import type { Addition, Additions } from './span.js';
import { bytesTag, varintSize, writeVarint } from './wire.js';

/** Replaces the bytes between two offsets with a new message header, with attributes, or with nothing. */
interface Edit {
  from: number;
  to: number;
  length?: number;
  attributes?: readonly Addition[];
}

const framedSize = (payload: number): number => 1 + varintSize(payload) + payload;

function valueSize({ type, value }: Addition): number {
  if (type === 'string') return framedSize(Buffer.byteLength(value as string));
  return type === 'double' ? 9 : 1 + varintSize(Number(value));
}

// Our keys are ASCII, so their length is their size.
const pairSize = (key: string, value: number): number => framedSize(key.length) + framedSize(value);

function writeHeader(out: Buffer, at: number, tag: number, length: number): number {
  out[at] = tag;
  return writeVarint(out, at + 1, length);
}

function writeAttribute(out: Buffer, offset: number, attribute: Addition): number {
  const { key, type, value } = attribute;
  const size = valueSize(attribute);
  let at = writeHeader(out, offset, SPAN.attribute, pairSize(key, size));
  at = writeHeader(out, at, bytesTag(1), key.length);
  for (let i = 0; i < key.length; i++) out[at++] = key.charCodeAt(i);
  at = writeHeader(out, at, bytesTag(2), size);
  out[at++] = ANY[type];
  if (type === 'double') return out.writeDoubleLE(value as number, at);
  if (type !== 'string') return writeVarint(out, at, Number(value));
  at = writeVarint(out, at, Buffer.byteLength(value as string));
  return at + out.write(value as string, at);
}

/** The edits in wire order, and how much they grow the request. */
function plan(spans: readonly ProtoSpan[], additions: Additions): { edits: Edit[]; growth: number } {
  const edits: Edit[] = [];
  const headers = new Map<Frame, Edit>();
  let growth = 0;

  const headerOf = (frame: Frame): Edit => {
    let edit = headers.get(frame);
    if (!edit) {
      if (frame.outer) headerOf(frame.outer);
      edit = { from: frame.at, to: frame.from, length: frame.to - frame.from };
      headers.set(frame, edit);
      edits.push(edit);
      // A sender may pad a tag or a length, and ours are as short as can be.
      grow(frame.outer, 1 + varintSize(frame.to - frame.from) - (frame.from - frame.at));
    }
    return edit;
  };
  const grow = (frame: Frame | undefined, bytes: number): void => {
    if (!frame) {
      growth += bytes;
      return;
    }
    const edit = headerOf(frame);
    const before = framedSize(edit.length!);
    edit.length! += bytes;
    grow(frame.outer, framedSize(edit.length!) - before);
  };

  spans.forEach(({ frame, stale }, index) => {
    const attributes = additions[index];
    if (!attributes) return;
    let bytes = 0;
    for (const attribute of attributes) bytes += framedSize(pairSize(attribute.key, valueSize(attribute)));
    for (const old of stale) bytes -= old.to - old.at;
    grow(frame, bytes);
    for (const old of stale) edits.push({ from: old.at, to: old.to });
    edits.push({ from: frame.to, to: frame.to, attributes });
  });
  return { edits, growth };
}

/** Appends attributes to spans and mends the lengths around them. Every other byte is copied as it came. */
export function splice(bytes: Buffer, spans: readonly ProtoSpan[], additions: Additions): Buffer {
  const { edits, growth } = plan(spans, additions);
  if (edits.length === 0) return bytes;
  const out = Buffer.allocUnsafe(bytes.length + growth);
  let read = 0;
  let at = 0;
  for (const edit of edits) {
    at += bytes.copy(out, at, read, edit.from);
    read = edit.to;
    if (edit.length !== undefined) at = writeHeader(out, at, bytes[edit.from]! & 0x7f, edit.length);
    for (const attribute of edit.attributes ?? []) at = writeAttribute(out, at, attribute);
  }
  bytes.copy(out, at, read);
  return out;
}
