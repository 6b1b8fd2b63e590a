import type { TLSSocket } from 'node:tls';
import { CONTENT_TYPES, encodingOf } from '../../otlp/batch.js';
import type { OtlpSignal } from '../../otlp/signals.js';
import { type Route, withToken } from '../api/server.js';
import { encodeExportResponse } from '../export/destination.js';
import { statusBytes } from '../export/rpc-status.js';
import { HttpError } from '../http-error.js';
import type { BodyReader } from './body.js';
import type { Receiver } from './receiver.js';

/** `POST /v1/SIGNAL`. It answers in the request's own encoding, as OTLP requires. */
export function otlpRoute(signal: OtlpSignal, receive: Receiver, bodies: BodyReader, needsCertificate: boolean): Route {
  return withToken('ingest_token', async (request) => {
    const given = encodingOf(request.headers['content-type']);
    const result = await receive(signal, request.headers.authorization, async (lease) => {
      if (needsCertificate && !(request.socket as TLSSocket).authorized)
        throw new HttpError(403, 'this route needs a client certificate from an authority in tls.ca_file');
      if (!given)
        throw new HttpError(415, `unsupported Content-Type; use ${Object.values(CONTENT_TYPES).join(' or ')}`);
      return [await bodies.read(request, lease), given];
    });
    const encoding = given ?? 'json';
    const type = CONTENT_TYPES[encoding];
    if (!(result instanceof HttpError))
      return { status: 200, type, body: encodeExportResponse(result, encoding, signal) };
    const { status, retryable, retryAfter } = result;
    const headers =
      retryable && retryAfter ? { 'retry-after': retryAfter } : status === 401 ? { 'www-authenticate': 'Bearer' } : {};
    return { status, type, body: statusBytes(result, encoding), headers };
  });
}
