import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Decompress } from 'fzstd';
import iconv from 'iconv-lite';
import { isUtf16 } from '../config/text-file.js';

export type Chunks = AsyncIterable<Buffer>;

/** The first bytes of a stream, and the whole stream again. */
export async function peek(chunks: Chunks, size: number): Promise<[head: Buffer, all: Chunks]> {
  const iterator = chunks[Symbol.asyncIterator]();
  let head: Buffer = Buffer.alloc(0);
  while (head.length < size) {
    const { done, value } = await iterator.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* all(): Chunks {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return [head, all()];
}

/** Text has no such control characters, and a protobuf request soon has the tag of a scope or a value. */
export const looksBinary = (head: Buffer): boolean =>
  head.subarray(0, 512).some((byte) => byte < 0x09 || byte === 0x12);

const GZIP_MAGIC = '1f8b';
const ZSTD_MAGIC = '28b52ffd';

async function* unzstd(chunks: Chunks): Chunks {
  const out: Buffer[] = [];
  const stream = new Decompress((data) => out.push(Buffer.from(data)));
  for await (const chunk of chunks) {
    // A kilobyte can unpack to 32 MB, so the reader gets its turn, and its chance to refuse, after each.
    for (let at = 0; at < chunk.length; at += 1024) {
      stream.push(chunk.subarray(at, at + 1024));
      yield* out.splice(0);
    }
  }
  stream.push(new Uint8Array(0), true);
  yield* out;
}

/** Undoes compression and UTF-16, which it knows by content, whatever the file's name. */
export async function plainBytes(source: Chunks): Promise<Chunks> {
  const [head, chunks] = await peek(source, 6);
  const magic = head.toString('hex', 0, 4);
  // An error reaches the reader through the stream that pipeline returns.
  if (magic.startsWith(GZIP_MAGIC))
    return plainBytes(pipeline(chunks, createGunzip({ chunkSize: 256 * 1024 }), () => {}));
  if (magic === ZSTD_MAGIC) return plainBytes(unzstd(chunks));
  if (!isUtf16(head)) return chunks;
  return pipeline(chunks, iconv.decodeStream('utf-16'), iconv.encodeStream('utf-8'), () => {}) as Chunks;
}
