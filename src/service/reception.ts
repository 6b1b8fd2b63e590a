import { DecodeError } from '../otlp/limits.js';
import type { Encoding } from '../otlp/span.js';
import type { BodyReader, Lease } from './body.js';
import type { Context } from './context.js';
import type { Receipt } from './destination.js';
import { Refusal } from './refusal.js';
import type { Relay } from './relay.js';
import { requireToken } from './token.js';
import { Turnstile } from './turnstile.js';

/** Takes an export request from either port. `read` gives its body within a lease, once the sender is let in. */
export type Reception = (
  authorization: string | undefined,
  read: (lease: Lease) => Promise<[Buffer, Encoding]>,
) => Promise<Receipt | Refusal>;

export function createReception({ config, metrics, log }: Context, relay: Relay, bodies: BodyReader): Reception {
  const turnstile = new Turnstile(config.limits.queue_seconds);

  function toRefusal(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (error instanceof DecodeError) return new Refusal(400, error.message);
    log.error({ err: error }, 'a request failed unexpectedly');
    return new Refusal(503, 'internal error; see the log');
  }

  return async (authorization, read) => {
    const stop = metrics.request_seconds.startTimer();
    const lease = { bytes: 0 };
    try {
      if (config.ingest_token) requireToken(authorization, config.ingest_token, 'ingest_token');
      turnstile.check();
      const request = await read(lease);
      await turnstile.turn();
      const receipt = await relay(...request);
      metrics.requests_total.inc({ code: 200 });
      return receipt;
    } catch (error) {
      const refusal = toRefusal(error);
      log.recurring({ cause: refusal.forLog }, `answered a request with ${refusal.status}`);
      metrics.requests_total.inc({ code: refusal.status });
      return refusal;
    } finally {
      bodies.release(lease);
      stop();
    }
  };
}
