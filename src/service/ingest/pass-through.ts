import { decodingLogs } from '../../otlp/logs.js';
import { checkingRequest } from '../../otlp/members.js';
import type { LogEvent } from '../../otlp/span.js';
import type { Context } from '../context.js';
import type { Destination } from '../export/destination.js';
import { HttpError } from '../http-error.js';
import { paced } from '../scheduling.js';
import type { Relay } from './relay.js';

const NOWHERE = 'this worker has no export.url, and its output topic takes only spans';

/**
 * The relays of logs and metrics, which go on unchanged and are acknowledged once the destination has them. `read`
 * takes the GenAI events among the logs first, so they count even if the destination takes only spans.
 */
export function passThrough(
  { metrics, log }: Context,
  destination: Destination | undefined,
  read: (events: LogEvent[]) => Promise<void>,
): Record<'logs' | 'metrics', Relay> {
  const sender =
    (signal: 'logs' | 'metrics'): Relay =>
    async (request, encoding) => {
      let result = 'failed';
      try {
        if (!destination) throw new HttpError(404, `${signal} cannot be sent on: ${NOWHERE}`);
        const response = await destination.send(request, encoding, signal);
        result = destination.discards ? 'discarded' : 'accepted';
        return response;
      } finally {
        metrics.passed_on_total.inc({ signal, result });
      }
    };
  const [sendLogs, sendMetrics] = [sender('logs'), sender('metrics')];

  // Apart from the export, so that the decoded request can be freed while the destination takes its time.
  const take = async (...request: Parameters<Relay>): Promise<void> => {
    const events = await paced(decodingLogs(...request));
    metrics.log_events_total.inc(events.length);
    metrics.logs_unjoined_total.inc({ cause: 'no_trace' }, events.filter(({ traceId }) => !traceId).length);
    if (events.length === 0) return;
    await read(events).catch((error: unknown) => {
      if (error instanceof HttpError) throw error;
      log.recurring({ err: error }, 'log records could not be read; they go on all the same');
    });
  };

  return {
    async logs(request, encoding) {
      await take(request, encoding);
      if (destination) return sendLogs(request, encoding);
      return { partialSuccess: { rejected: 0, errorMessage: `the logs were read, but not sent on: ${NOWHERE}` } };
    },
    async metrics(request, encoding) {
      await paced(checkingRequest(request, encoding, 'metrics'));
      return sendMetrics(request, encoding);
    },
  };
}
