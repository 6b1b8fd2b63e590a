import type { IncomingMessage } from 'node:http';
import { createGunzip } from 'node:zlib';
import type { Config } from '../config/schema.js';
import { Refusal } from './refusal.js';

/** One request's part of the in-flight budget. */
export interface Lease {
  bytes: number;
}

/** Reads request bodies within the limits on one request and on all together. */
export class BodyReader {
  inflight = 0;

  constructor(private readonly limits: Config['limits']) {}

  /** The body, decompressed. Release the lease once the request is answered, whatever happens here. */
  read(request: IncomingMessage, lease: Lease): Promise<Buffer> {
    const coding = request.headers['content-encoding']?.trim().toLowerCase() || 'identity';
    if (coding !== 'gzip' && coding !== 'identity')
      throw new Refusal(415, 'unsupported Content-Encoding; use gzip or none');
    // Reserving the stated length first keeps large requests from starving each other halfway.
    this.grow(lease, Number(request.headers['content-length'] ?? 0));
    return new Promise((resolve, reject) => {
      const gunzip = coding === 'gzip' ? createGunzip({ chunkSize: 64 * 1024 }) : undefined;
      const chunks: Buffer[] = [];
      let size = 0;
      const stream = gunzip ? request.pipe(gunzip) : request;
      const fail = (error: unknown): void => {
        stream.removeAllListeners('data').removeAllListeners('end');
        request.unpipe();
        gunzip?.destroy();
        chunks.length = 0;
        reject(error);
      };
      stream.on('data', (chunk: Buffer) => {
        size += chunk.length;
        chunks.push(chunk);
        try {
          this.grow(lease, size);
        } catch (error) {
          fail(error);
        }
      });
      stream.on('end', () => resolve(Buffer.concat(chunks.splice(0), size)));
      gunzip?.on('error', (error) => fail(new Refusal(400, `the body is not valid gzip: ${error.message}`)));
      request.on('error', () => fail(new Refusal(400, 'the body is truncated: the connection closed early')));
    });
  }

  release(lease: Lease): void {
    this.inflight -= lease.bytes;
    lease.bytes = 0;
  }

  /** Makes a lease cover this many bytes, or throws. */
  grow(lease: Lease, bytes: number): void {
    const { request_bytes, inflight_bytes } = this.limits;
    if (bytes <= lease.bytes) return;
    if (bytes > request_bytes) {
      throw new Refusal(
        413,
        `the request is larger than ${request_bytes} bytes, before or after gzip (limits.request_bytes)`,
      );
    }
    // A request that is alone is always let in: a retry could never do better.
    if (this.inflight > lease.bytes && this.inflight + bytes - lease.bytes > inflight_bytes) {
      throw new Refusal(503, 'overloaded: too many bytes in flight (limits.inflight_bytes)', '1');
    }
    this.inflight += bytes - lease.bytes;
    lease.bytes = bytes;
  }
}
