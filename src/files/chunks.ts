import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Decompress } from 'fzstd';
import { utf16Order } from '../config/text-file.js';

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

async function* transcode(chunks: Chunks, encoding: string): Chunks {
  const decoder = new TextDecoder(encoding);
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
}

const ZSTD_MAGIC = 0xfd2fb528;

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
  if (head[0] === 0x1f && head[1] === 0x8b) {
    // An error reaches the reader through the stream that pipeline returns.
    return plainBytes(pipeline(chunks, createGunzip({ chunkSize: 256 * 1024 }), () => {}));
  }
  if (head.length >= 4 && head.readUInt32LE() === ZSTD_MAGIC) return plainBytes(unzstd(chunks));
  const order = utf16Order(head);
  return order ? transcode(chunks, order) : chunks;
}
