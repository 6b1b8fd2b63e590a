import type { IncomingMessage } from 'node:http';
import { CONTENT_TYPES, encodingOf } from '../otlp/batch.js';
import { encodeMessage } from '../otlp/convert.js';
import { DecodeError } from '../otlp/limits.js';
import { Response, RpcStatus } from '../otlp/schema.js';
import type { BodyReader } from './body.js';
import type { Reply, Route } from './http.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';
import { Refusal } from './refusal.js';
import type { Relay } from './relay.js';

const RPC = { invalidArgument: 3, internal: 13, unavailable: 14 };

/** `POST /v1/traces`. It answers in the request's own encoding, as OTLP requires. */
export function tracesRoute(relay: Relay, bodies: BodyReader, metrics: Metrics, log: Log): Route {
  function toRefusal(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (error instanceof DecodeError) return new Refusal(400, error.message);
    log.error({ err: error }, 'a request failed unexpectedly');
    return new Refusal(503, 'internal error; see the log');
  }

  async function answer(request: IncomingMessage): Promise<Reply> {
    const encoding = encodingOf(request.headers['content-type']);
    const type = CONTENT_TYPES[encoding ?? 'json'];
    const lease = { bytes: 0 };
    try {
      if (!encoding)
        throw new Refusal(415, `unsupported Content-Type; use ${Object.values(CONTENT_TYPES).join(' or ')}`);
      const receipt = await relay(await bodies.read(request, lease), encoding);
      return { status: 200, type, body: encodeMessage(Response, receipt, encoding) };
    } catch (error) {
      const { status, message, retryable, retryAfter, forLog } = toRefusal(error);
      log.recurring({ cause: forLog }, `answered a request with ${status}`);
      const code = retryable ? RPC.unavailable : status < 500 ? RPC.invalidArgument : RPC.internal;
      const body = encodeMessage(RpcStatus, { code, message }, encoding ?? 'json');
      return { status, type, body, headers: retryable && retryAfter ? { 'retry-after': retryAfter } : {} };
    } finally {
      bodies.release(lease);
    }
  }

  return async (request) => {
    const stop = metrics.request_seconds.startTimer();
    const reply = await answer(request);
    metrics.requests_total.inc({ code: reply.status });
    stop();
    return reply;
  };
}
