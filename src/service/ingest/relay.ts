import { decodingBatch } from '../../otlp/batch.js';
import type { Sieve } from '../../otlp/proto-skim.js';
import type { Additions, Encoding, Span } from '../../otlp/span.js';
import type { Work } from '../../otlp/work.js';
import type { Context } from '../context.js';
import type { Destination, ExportResponse } from '../export/destination.js';
import { HttpError } from '../http-error.js';
import { paced } from '../scheduling.js';

export type Relay = (request: Buffer, encoding: Encoding) => Promise<ExportResponse>;
type Score = (spans: readonly Span[]) => Work<Additions>;

/** Scores a request and sends it on. It resolves only once the destination has accepted the spans. */
export function createRelay({ metrics, log }: Context, sieve: Sieve, score: Score, destination: Destination): Relay {
  // Apart from the export, so that the decoded request can be freed while the destination takes its time.
  function* enrich(request: Buffer, encoding: Encoding): Work<{ body: Buffer; spans: number; scored: number }> {
    const batch = yield* decodingBatch(request, encoding, sieve);
    const spans = batch.spans.length + (batch.passedOver ?? 0);
    metrics.spans_received_total.inc(spans);
    try {
      const additions = yield* score(batch.spans);
      const body = batch.encoding ? yield* batch.encoding(additions) : batch.encode(additions);
      return { body, spans, scored: additions.spans.filter(Boolean).length };
    } catch (error) {
      metrics.spans_unscored_total.inc({ cause: 'error' }, spans);
      log.recurring({ err: error }, 'scoring failed; the request goes on unscored');
      return { body: request, spans, scored: 0 };
    }
  }

  return async (request, encoding) => {
    const { body, spans, scored } = await paced(enrich(request, encoding));
    if (spans === 0 || destination.discards) return {};
    try {
      const response = await destination.send(body, encoding).catch((error: unknown) => {
        // Our attributes may be what took the request over the destination's limit, and 413 is never retried.
        if (!(error instanceof HttpError && error.status === 413 && scored > 0)) throw error;
        metrics.spans_unscored_total.inc({ cause: 'size' }, scored);
        return destination.send(request, encoding);
      });
      metrics.spans_exported_total.inc(Math.max(0, spans - (response.partialSuccess?.rejected ?? 0)));
      return response;
    } catch (error) {
      if (error instanceof HttpError) metrics.export_failures_total.inc({ retryable: String(error.retryable) });
      throw error;
    }
  };
}
