import { JsonBatch } from './json-batch.js';
import { parseJson } from './json-document.js';
import { scanJson } from './json-scan.js';
import { JsonStructure } from './json-structure.js';
import { scanSpans } from './proto-scan.js';
import { splice } from './proto-splice.js';
import type { Batch, Encoding } from './span.js';

export const CONTENT_TYPES: Record<Encoding, string> = {
  protobuf: 'application/x-protobuf',
  json: 'application/json',
};

export function encodingOf(contentType: string | undefined): Encoding | undefined {
  const type = contentType?.split(';')[0]?.trim().toLowerCase();
  if (type === CONTENT_TYPES.json) return 'json';
  return type === CONTENT_TYPES.protobuf || type === 'application/protobuf' ? 'protobuf' : undefined;
}

/** Opens an export request, or throws a DecodeError. */
export function decodeBatch(bytes: Buffer, encoding: Encoding): Batch {
  if (encoding === 'protobuf') {
    const spans = scanSpans(bytes);
    return { spans, encode: (additions) => splice(bytes, spans, additions) };
  }
  const scanned = scanJson(bytes);
  if (scanned) return scanned;
  new JsonStructure().findEnd(bytes, 0);
  return new JsonBatch(bytes.length ? parseJson(bytes) : {});
}
