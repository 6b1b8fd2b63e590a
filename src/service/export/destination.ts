import { decodeMessage, encodeMessage } from '../../otlp/convert.js';
import { type JsonObject, object, text } from '../../otlp/json-document.js';
import { Response } from '../../otlp/schema.js';
import { OTLP_SIGNALS, type OtlpSignal } from '../../otlp/signals.js';
import type { Encoding } from '../../otlp/span.js';
import { HttpError } from '../http-error.js';

/** The response to an export request of any signal. */
export type ExportResponse = { partialSuccess?: { rejected: number; errorMessage: string } };

/** Where telemetry goes on to. `send` resolves once it is accepted, and otherwise throws an HttpError. */
export interface Destination {
  /** For the log. It holds no secret. */
  readonly name: string;
  /** It accepts everything and keeps nothing, so what it takes is not counted as exported. */
  readonly discards?: true;
  send(request: Buffer, encoding: Encoding, signal?: OtlpSignal): Promise<ExportResponse>;
  close(): void;
}

/** The body of an answer, as far as it can be read: its status has said what matters. */
export function decodeAnswer(type: typeof Response, body: Buffer, encoding: Encoding): JsonObject {
  try {
    return body.length > 0 ? decodeMessage(type, body, encoding) : {};
  } catch {
    return {};
  }
}

const rejectedKey = (encoding: Encoding, signal: OtlpSignal): string =>
  OTLP_SIGNALS[encoding === 'json' ? signal : 'traces'].rejected;

export function decodeExportResponse(body: Buffer, encoding: Encoding, signal: OtlpSignal): ExportResponse {
  const { errorMessage, ...counts } = object(decodeAnswer(Response, body, encoding).partialSuccess);
  const rejected = Math.max(0, Math.trunc(Number(counts[rejectedKey(encoding, signal)])) || 0);
  if (!rejected && !errorMessage) return {};
  return { partialSuccess: { rejected, errorMessage: text(errorMessage) } };
}

export function encodeExportResponse(response: ExportResponse, encoding: Encoding, signal: OtlpSignal): Buffer {
  const { rejected, errorMessage } = response.partialSuccess ?? {};
  const partialSuccess = response.partialSuccess && { [rejectedKey(encoding, signal)]: String(rejected), errorMessage };
  return encodeMessage(Response, { partialSuccess }, encoding);
}

/** A login page took no spans, whatever its status. The fault is in our settings, so the sender should keep them. */
export const webPageError = (): HttpError =>
  new HttpError(502, 'the destination answered with a web page, not OTLP; check export.url and export.headers');
