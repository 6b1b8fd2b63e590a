// The thread behind `Decompressor`. Each decoder gives undefined for a body that is larger than the limit.
import { parentPort } from 'node:worker_threads';
import { init as loadZstd, decompress as zstdDecompress } from '@bokuweb/zstd-wasm';
import { snappyUncompressor } from 'hysnappy';
import lz4 from 'lz4js';
import protobuf from 'protobufjs/minimal.js';
import type { Job, Outcome, ThreadCoding } from './decompressor.js';

type Decoder = (bytes: Buffer, limit: number) => Uint8Array | undefined;

// Files and Kafka use fzstd, which can stream. It would not do here: it takes four to eight times as long, and it
// allocates whatever window a frame asks for.
/** The library allocates whatever size the first frame states. This empty frame states none, so our limit holds. */
const ZSTD_UNSIZED_FRAME = Buffer.from('28b52ffd0000010000', 'hex');
const ZSTD_OUTPUT_FULL = '-70';

const unzstd: Decoder = (bytes, limit) => {
  try {
    return zstdDecompress(Buffer.concat([ZSTD_UNSIZED_FRAME, bytes]), { defaultHeapSize: limit });
  } catch (error) {
    const code = (error as Error).message.split(' ').at(-1);
    if (code === ZSTD_OUTPUT_FULL) return undefined;
    throw new Error(`it is damaged or truncated (error ${code})`);
  }
};

const SNAPPY_STREAM = Buffer.from('\xff\x06\0\0sNaPpY', 'latin1');
const SNAPPY_CHUNK = { compressed: 0, plain: 1, firstSkippable: 0x80 };

/** One bare block, or the framing format, which gRPC and older Collectors also call `snappy`. */
const unsnappy: Decoder = (bytes, limit) => {
  // A new instance, so that its memory is freed, and one body can never show in the next.
  const uncompress = snappyUncompressor();
  const block: Decoder = (data, room) => {
    const length = protobuf.Reader.create(data).uint32();
    return length > room ? undefined : uncompress(data, length);
  };
  if (!bytes.subarray(0, SNAPPY_STREAM.length).equals(SNAPPY_STREAM)) return block(bytes, limit);

  // No element of a block expands by more than 64 bytes for 3.
  const body = new Uint8Array(Math.min(limit, 22 * bytes.length));
  let size = 0;
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    // A chunk is a type, three bytes of length, and for data a checksum of four.
    end = at + 4 + bytes.readUIntLE(at + 1, 3);
    if (end > bytes.length) throw new Error('it is truncated');
    const type = bytes[at]!;
    if (type >= SNAPPY_CHUNK.firstSkippable) continue;
    if (type > SNAPPY_CHUNK.plain) throw new Error(`it has a chunk of the unknown type ${type}`);
    const data = bytes.subarray(at + 8, end);
    const part = type === SNAPPY_CHUNK.compressed ? block(data, limit - size) : data;
    if (!part || size + part.length > limit) return undefined;
    body.set(part, size);
    size += part.length;
  }
  return body.slice(0, size);
};

const LZ4_HAS_CHECKSUM = 4;

const unlz4: Decoder = (bytes, limit) => {
  // The library reads past the end of a frame that lacks its end mark.
  if (bytes.readUInt32LE(bytes.length - (bytes[4]! & LZ4_HAS_CHECKSUM ? 8 : 4)) !== 0)
    throw new Error('it is truncated');
  const body = new Uint8Array(Math.min(limit, 255 * bytes.length));
  const size = lz4.decompressFrame(bytes, body);
  return size > limit ? undefined : body.slice(0, size);
};

const DECODERS: Record<ThreadCoding, Decoder> = {
  zstd: unzstd,
  snappy: unsnappy,
  'x-snappy-framed': unsnappy,
  lz4: unlz4,
};

await loadZstd();
parentPort!.on('message', ({ coding, bytes, limit }: Job) => {
  try {
    const body = DECODERS[coding](Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), limit);
    parentPort!.postMessage({ body } satisfies Outcome, body && [body.buffer as ArrayBuffer]);
  } catch (error) {
    parentPort!.postMessage({ error: error as Error } satisfies Outcome);
  }
});
