import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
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

/** Undoes compression and UTF-16, which it knows by content, whatever the file's name. */
export async function plainBytes(source: Chunks): Promise<Chunks> {
  const [head, chunks] = await peek(source, 4);
  if (head[0] === 0x1f && head[1] === 0x8b) {
    // An error reaches the reader through the stream that pipeline returns.
    return plainBytes(pipeline(chunks, createGunzip({ chunkSize: 256 * 1024 }), () => {}));
  }
  const order = utf16Order(head);
  return order ? transcode(chunks, order) : chunks;
}
