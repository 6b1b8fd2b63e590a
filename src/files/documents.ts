import { JsonStructure } from '../otlp/json-structure.js';
import { DecodeError } from '../otlp/limits.js';
import type { Chunks } from './chunks.js';
import { parseLeniently } from './lenient-json.js';

/** A line, or a whole pretty-printed file, has to fit in memory several times over. */
export const MAX_DOCUMENT_BYTES = 256 * 1024 * 1024;

export const tooLarge = (): DecodeError =>
  new DecodeError(`one request is larger than ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB; write it as several JSON lines`);

/** White space, a byte order mark, the end-of-file mark of DOS, and the punctuation of a list of documents. */
const BETWEEN = new Set([0x20, 0x09, 0x0d, 0x0a, 0xef, 0xbb, 0xbf, 0x1a, 0x1e, 0x5b, 0x2c, 0x5d]);

/** Between documents, a comment or a Markdown fence runs to the end of its line. */
const REMARKS = Buffer.from('#/`');

export const END_OF_LIST = Symbol('end of list');

/** The file holds something other than spans. */
export class NotSpans extends DecodeError {}

function countLines(bytes: Buffer): number {
  let lines = 0;
  for (let at = bytes.indexOf(0x0a); at >= 0; at = bytes.indexOf(0x0a, at + 1)) lines++;
  return lines;
}

/** The JSON objects of a stream: one a line, pretty-printed, or in a list. `position.line` follows along. */
export async function* jsonDocuments(chunks: Chunks, position: { line: number }): AsyncGenerator<unknown> {
  const structure = new JsonStructure();
  let pieces: Buffer[] = [];
  let size = 0;
  let remark = false;
  position.line = 1;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      if (size === 0 && (remark || chunk[at] !== 0x7b)) {
        remark = chunk[at] !== 0x0a && (remark || REMARKS.includes(chunk[at]!));
        if (!remark && !BETWEEN.has(chunk[at]!))
          throw new NotSpans('expected a JSON object here, or a file of OTLP protobuf');
        if (!remark && chunk[at] === 0x5d) yield END_OF_LIST;
        if (chunk[at++] === 0x0a) position.line++;
        continue;
      }
      const end = structure.findEnd(chunk, at);
      const piece = chunk.subarray(at, end < 0 ? chunk.length : end);
      pieces.push(piece);
      size += piece.length;
      at += piece.length;
      if (size > MAX_DOCUMENT_BYTES) throw tooLarge();
      if (end < 0) continue;
      const document = pieces.length === 1 ? piece : Buffer.concat(pieces);
      pieces = [];
      size = 0;
      yield parseLeniently(document);
      position.line += countLines(document);
    }
  }
  if (size > 0) throw new DecodeError('not valid JSON: the object that begins here is truncated');
}
