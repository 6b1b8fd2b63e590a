import type { TLSSocket } from 'node:tls';
import { CONTENT_TYPES, encodingOf } from '../otlp/batch.js';
import { encodeMessage } from '../otlp/convert.js';
import { Response } from '../otlp/schema.js';
import type { BodyReader } from './body.js';
import type { Route } from './http.js';
import type { Reception } from './reception.js';
import { Refusal } from './refusal.js';
import { statusBytes } from './rpc-status.js';

/** `POST /v1/traces`. It answers in the request's own encoding, as OTLP requires. */
export function tracesRoute(receive: Reception, bodies: BodyReader, needsCertificate: boolean): Route {
  return async (request) => {
    const given = encodingOf(request.headers['content-type']);
    const result = await receive(request.headers.authorization, async (lease) => {
      if (needsCertificate && !(request.socket as TLSSocket).authorized)
        throw new Refusal(403, 'this route needs a client certificate from an authority in tls.ca_file');
      if (!given) throw new Refusal(415, `unsupported Content-Type; use ${Object.values(CONTENT_TYPES).join(' or ')}`);
      return [await bodies.read(request, lease), given];
    });
    const encoding = given ?? 'json';
    const type = CONTENT_TYPES[encoding];
    if (!(result instanceof Refusal)) return { status: 200, type, body: encodeMessage(Response, result, encoding) };
    const { status, retryable, retryAfter } = result;
    const headers =
      retryable && retryAfter ? { 'retry-after': retryAfter } : status === 401 ? { 'www-authenticate': 'Bearer' } : {};
    return { status, type, body: statusBytes(result, encoding), headers };
  };
}
