import { decodeBatch } from '../otlp/batch.js';
import type { Additions, Encoding, Span } from '../otlp/span.js';
import type { Destination, Receipt } from './destination.js';
import type { Log } from './log.js';
import type { Metrics } from './metrics.js';
import { Refusal } from './refusal.js';

export type Relay = (request: Buffer, encoding: Encoding) => Promise<Receipt>;

/** Scores a request and sends it on. It resolves only once the destination has accepted the spans. */
export function createRelay(
  score: (spans: readonly Span[]) => Additions,
  destination: Destination,
  metrics: Metrics,
  log: Log,
): Relay {
  // Apart from the export, so that the decoded request can be freed while the destination takes its time.
  function enrich(request: Buffer, encoding: Encoding): { body: Buffer; spans: number; scored: number } {
    const batch = decodeBatch(request, encoding);
    const spans = batch.spans.length;
    metrics.spans_received_total.inc(spans);
    try {
      const additions = score(batch.spans);
      return { body: batch.encode(additions), spans, scored: additions.filter(Boolean).length };
    } catch (error) {
      metrics.spans_unscored_total.inc({ cause: 'error' }, spans);
      log.recurring({ err: error }, 'scoring failed; the request goes on unscored');
      return { body: request, spans, scored: 0 };
    }
  }

  return async (request, encoding) => {
    const { body, spans, scored } = enrich(request, encoding);
    if (spans === 0) return {};
    try {
      const receipt = await destination.send(body, encoding).catch((error: unknown) => {
        // Our attributes may be what took the request over the destination's limit, and 413 is never retried.
        if (!(error instanceof Refusal && error.status === 413 && scored > 0)) throw error;
        metrics.spans_unscored_total.inc({ cause: 'size' }, scored);
        return destination.send(request, encoding);
      });
      metrics.spans_exported_total.inc(Math.max(0, spans - Number(receipt.partialSuccess?.rejectedSpans ?? 0)));
      return receipt;
    } catch (error) {
      if (error instanceof Refusal) metrics.export_failures_total.inc({ retryable: String(error.retryable) });
      throw error;
    }
  };
}
