// Between HTTP's statuses and gRPC's codes, so that whatever one side would retry, the other does too.

import { decodeMessage, encodeMessage } from '../../otlp/convert.js';
import { object, objects, text } from '../../otlp/json-document.js';
import { RetryInfo, RpcStatus } from '../../otlp/schema.js';
import type { Encoding } from '../../otlp/span.js';
import { HttpError } from '../http-error.js';

export const DETAILS_KEY = 'grpc-status-details-bin';
/** gRPC's serialiser and deserialiser, since requests stay bytes. */
export const keepBytes = (bytes: Buffer): Buffer => bytes;
const RETRY_INFO = 'type.googleapis.com/google.rpc.RetryInfo';

const CODE = {
  cancelled: 1,
  invalid: 3,
  deadline: 4,
  denied: 7,
  exhausted: 8,
  aborted: 10,
  range: 11,
  unimplemented: 12,
  internal: 13,
  unavailable: 14,
  loss: 15,
  unauthenticated: 16,
};
const FINAL: [status: number, code: number][] = [
  [400, CODE.invalid],
  [401, CODE.unauthenticated],
  [403, CODE.denied],
  [404, CODE.unimplemented],
  [413, CODE.exhausted],
];
const RETRIED = [CODE.cancelled, CODE.aborted, CODE.range, CODE.unavailable, CODE.loss];
/**
 * RESOURCE_EXHAUSTED stands for both a quota and a message that is too large, and only its text tells which. These are
 * the words of gRPC's libraries for the latter, and of a hop that passes on a 413.
 */
const TOO_LARGE = /larger than|too[ _](?:large|big)|exceeds (?:the )?max(?:imum)? (?:\w+ ){0,2}size|answered 413/i;

export function codeOf({ status, retryable }: HttpError): number {
  if (retryable) return CODE.unavailable;
  return FINAL.find(([each]) => each === status)?.[1] ?? (status < 500 ? CODE.invalid : CODE.internal);
}

/** A google.rpc.Status. In protobuf it also says when to try again. */
export function statusBytes(failure: HttpError, encoding: Encoding): Buffer {
  const seconds = encoding === 'protobuf' && failure.retryable && Math.ceil(Number(failure.retryAfter));
  const details = seconds
    ? [{ typeUrl: RETRY_INFO, value: encodeMessage(RetryInfo, { delay: { seconds } }, encoding) }]
    : undefined;
  return encodeMessage(RpcStatus, { code: codeOf(failure), message: failure.message, details }, encoding);
}

function retryDelay(status: Buffer | undefined): string | undefined {
  try {
    const { details } = decodeMessage(RpcStatus, status!, 'protobuf');
    const { value } = objects(details, 'details').find(({ typeUrl }) => typeUrl === RETRY_INFO)!;
    const { delay } = decodeMessage(RetryInfo, Buffer.from(text(value), 'base64'), 'protobuf');
    return String(Math.max(1, Number(object(delay).seconds ?? 0)));
  } catch {
    return undefined;
  }
}

/** What a gRPC destination's error means for our own answer. */
export function httpErrorOf(code: number, detail: string, status: Buffer | undefined): HttpError {
  const delay = retryDelay(status);
  const message = `the destination answered ${code}: ${detail.slice(0, 500)}`;
  if (code === CODE.unavailable && !status) {
    const cause = /ECONN\w+|ENOTFOUND|Name resolution failed|(?<![\w -])[\w -]*certificate[\w ]*/
      .exec(detail)?.[0]
      .trim();
    return new HttpError(503, `the destination cannot be reached: ${cause ?? 'it is unavailable'}`);
  }
  if (code === CODE.deadline) return new HttpError(504, 'the destination did not answer in time');
  if (RETRIED.includes(code)) return new HttpError(503, message, delay);
  if (code === CODE.exhausted && (delay || !TOO_LARGE.test(detail))) return new HttpError(429, message, delay);
  // The client reports a connection that broke in mid-call as an internal error.
  if (code === CODE.internal && /RST_STREAM|ECONNRESET|Write error/.test(detail)) return new HttpError(503, message);
  return new HttpError(FINAL.find(([, each]) => each === code)?.[0] ?? 500, message);
}
