import http from 'node:http';
import https from 'node:https';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { causeOf } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import type { TlsMaterial } from '../config/tls.js';
import { CONTENT_TYPES, encodingOf } from '../otlp/batch.js';
import { convertRequest } from '../otlp/convert.js';
import { text } from '../otlp/json-document.js';
import { RpcStatus } from '../otlp/schema.js';
import type { Encoding } from '../otlp/span.js';
import { contentOf, type Destination, type Receipt, receiptIn } from './destination.js';
import { Refusal } from './refusal.js';

interface Answer {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

const MAX_ANSWER_BYTES = 64 * 1024;
const compress = promisify(gzip);

function interpret({ status, headers, body }: Answer): Receipt {
  const encoding = encodingOf(headers['content-type']) ?? 'json';
  if (status >= 200 && status < 300) return receiptIn(body, encoding);
  const detail = text(contentOf(RpcStatus, body, encoding).message).slice(0, 500);
  // A redirect is a fault in our export URL, so the sender should keep the spans until it is mended.
  const ours = status < 400 ? 502 : status;
  throw new Refusal(ours, `the destination answered ${status}${detail && `: ${detail}`}`, headers['retry-after']);
}

export class HttpDestination implements Destination {
  readonly name: string;
  private readonly client: typeof http | typeof https;
  private readonly agent: http.Agent;

  constructor(
    private readonly url: URL,
    private readonly settings: Config['export'],
    tls: TlsMaterial,
  ) {
    this.name = this.url.origin;
    this.url.pathname = settings.path ?? this.url.pathname.replace(/(?:\/v1\/traces)?\/*$/, '/v1/traces');
    this.client = this.url.protocol === 'https:' ? https : http;
    this.agent = new this.client.Agent({ keepAlive: true, ...tls });
  }

  async send(request: Buffer, from: Encoding): Promise<Receipt> {
    const { encoding, compression, timeout_seconds } = this.settings;
    const to = encoding === 'same' ? from : encoding;
    const plain = convertRequest(request, from, to);
    const body = compression === 'gzip' ? await compress(plain, { level: 1 }) : plain;
    const headers = {
      ...this.settings.headers,
      'content-type': CONTENT_TYPES[to],
      ...(compression === 'gzip' && { 'content-encoding': 'gzip' }),
    };
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), 1000 * timeout_seconds);
    const answer = await this.post(body, headers, deadline.signal)
      .catch((error: unknown) => {
        if (deadline.signal.aborted) throw new Refusal(504, `the destination did not answer in ${timeout_seconds} s`);
        throw new Refusal(503, `the destination cannot be reached: ${causeOf(error)}`);
      })
      .finally(() => clearTimeout(timer));
    return interpret(answer);
  }

  close(): void {
    this.agent.destroy();
  }

  private post(body: Buffer, headers: http.OutgoingHttpHeaders, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const request = this.client.request(
        this.url,
        { method: 'POST', agent: this.agent, headers, signal },
        (response) => {
          const chunks: Buffer[] = [];
          let size = 0;
          response.on('data', (chunk: Buffer) => {
            size += chunk.length;
            if (size <= MAX_ANSWER_BYTES) chunks.push(chunk);
          });
          response.on('error', reject);
          response.on('end', () =>
            resolve({ status: response.statusCode!, headers: response.headers, body: Buffer.concat(chunks) }),
          );
        },
      );
      request.on('error', reject).end(body);
    });
  }
}
