import { DecodeError } from '../../otlp/limits.js';
import type { OtlpSignal } from '../../otlp/signals.js';
import type { Encoding } from '../../otlp/span.js';
import { requireToken } from '../api/access.js';
import type { Context } from '../context.js';
import type { ExportResponse } from '../export/destination.js';
import { HttpError } from '../http-error.js';
import { AdmissionQueue } from './admission-queue.js';
import type { ByteBudget, Lease } from './byte-budget.js';
import type { Relay } from './relay.js';

/** Takes an export request from either port. `read` gives its body within a lease, once the sender is let in. */
export type Receiver = (
  signal: OtlpSignal,
  authorization: string | undefined,
  read: (lease: Lease) => Promise<[Buffer, Encoding]>,
) => Promise<ExportResponse | HttpError>;

export function createReceiver(
  { config, metrics, log }: Context,
  relays: Record<OtlpSignal, Relay>,
  budget: ByteBudget,
): Receiver {
  const queue = new AdmissionQueue(config.limits.queue_seconds);

  function toHttpError(error: unknown): HttpError {
    if (error instanceof HttpError) return error;
    if (error instanceof DecodeError) return new HttpError(400, error.message);
    log.error({ err: error }, 'a request failed unexpectedly');
    return new HttpError(503, 'internal error; see the log');
  }

  return async (signal, authorization, read) => {
    const stop = metrics.request_seconds.startTimer();
    const lease = { bytes: 0 };
    try {
      if (config.ingest_token) requireToken(authorization, config.ingest_token, 'ingest_token');
      queue.check();
      const request = await read(lease);
      await queue.turn();
      const response = await relays[signal](...request);
      metrics.requests_total.inc({ code: 200 });
      return response;
    } catch (error) {
      const failure = toHttpError(error);
      log.recurring(
        { cause: failure.forLog },
        `answered a ${signal === 'traces' ? '' : `${signal} `}request with ${failure.status}`,
      );
      metrics.requests_total.inc({ code: failure.status });
      return failure;
    } finally {
      budget.release(lease);
      stop();
    }
  };
}
