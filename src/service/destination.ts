import { causeOf, InputError } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { readTls } from '../config/tls.js';
import { convertRequest, decodeMessage } from '../otlp/convert.js';
import { type JsonObject, object, text } from '../otlp/json-document.js';
import { Response } from '../otlp/schema.js';
import type { Encoding } from '../otlp/span.js';
import { Refusal } from './refusal.js';

/** An ExportTraceServiceResponse. */
export type Receipt = { partialSuccess?: { rejectedSpans: string; errorMessage: string } };

/** Where spans go on to. `send` resolves once they are accepted, and otherwise throws a Refusal. */
export interface Destination {
  /** For the log. It holds no secret. */
  readonly name: string;
  send(request: Buffer, encoding: Encoding): Promise<Receipt>;
  close(): void;
}

/** The body of an answer, as far as it can be read: its status has said what matters. */
export function contentOf(type: typeof Response, body: Buffer, encoding: Encoding): JsonObject {
  try {
    return body.length > 0 ? decodeMessage(type, body, encoding) : {};
  } catch {
    return {};
  }
}

export function receiptIn(body: Buffer, encoding: Encoding): Receipt {
  const { rejectedSpans, errorMessage } = object(contentOf(Response, body, encoding).partialSuccess);
  const rejected = Math.max(0, Math.trunc(Number(rejectedSpans)) || 0);
  if (!rejected && !errorMessage) return {};
  return { partialSuccess: { rejectedSpans: String(rejected), errorMessage: text(errorMessage) } };
}

function standardOutput(): Destination {
  // The write's callback reports the error.
  process.stdout.on('error', () => {});
  return {
    name: 'standard output',
    send: (request, encoding) =>
      new Promise((resolve, reject) => {
        process.stdout.write(`${convertRequest(request, encoding, 'json')}\n`, (error) =>
          error ? reject(new Refusal(503, `cannot write to standard output: ${causeOf(error)}`)) : resolve({}),
        );
      }),
    close: () => {},
  };
}

const LOCAL = /^(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]|):/;

export async function createDestination({ export: settings, listen, listen_grpc }: Config): Promise<Destination> {
  if (!settings.url) return standardOutput();
  const url = new URL(settings.url);
  // An application's OTEL_EXPORTER_OTLP_ENDPOINT, meant to reach us, is easily inherited.
  if ([listen, listen_grpc].some((own) => own?.replace(LOCAL, ':') === url.host.replace(LOCAL, ':')))
    throw new InputError(
      `spans would be exported to ${url.origin}, which is this service; check --export and OTEL_EXPORTER_OTLP_ENDPOINT`,
    );
  const tls = readTls(settings.tls, 'export.tls');
  if (settings.protocol === 'grpc') return (await import('./grpc-destination.js')).grpcDestination(url, settings, tls);
  return new (await import('./http-destination.js')).HttpDestination(url, settings, tls);
}
