// Between HTTP's statuses and gRPC's codes, so that whatever one side would retry, the other does too.
import { decodeMessage, encodeMessage } from '../otlp/convert.js';
import { object, objects, text } from '../otlp/json-document.js';
import { RetryInfo, RpcStatus } from '../otlp/schema.js';
import type { Encoding } from '../otlp/span.js';
import { Refusal } from './refusal.js';

export const EXPORT_METHOD = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
export const DETAILS_KEY = 'grpc-status-details-bin';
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

export function codeOf({ status, retryable }: Refusal): number {
  if (retryable) return CODE.unavailable;
  return FINAL.find(([each]) => each === status)?.[1] ?? (status < 500 ? CODE.invalid : CODE.internal);
}

/** A google.rpc.Status. In protobuf it also says when to try again. */
export function statusBytes(refusal: Refusal, encoding: Encoding): Buffer {
  const seconds = encoding === 'protobuf' && refusal.retryable && Math.ceil(Number(refusal.retryAfter));
  const details = seconds
    ? [{ typeUrl: RETRY_INFO, value: encodeMessage(RetryInfo, { delay: { seconds } }, encoding) }]
    : undefined;
  return encodeMessage(RpcStatus, { code: codeOf(refusal), message: refusal.message, details }, encoding);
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
export function refusalOf(code: number, detail: string, status: Buffer | undefined): Refusal {
  const delay = retryDelay(status);
  const message = `the destination answered ${code}: ${detail.slice(0, 500)}`;
  if (code === CODE.unavailable && !status)
    return new Refusal(
      503,
      `the destination cannot be reached: ${/ECONN\w+|ENOTFOUND|Name resolution failed|[\w -]*certificate[\w ]*/.exec(detail)?.[0].trim() ?? 'it is unavailable'}`,
    );
  if (code === CODE.deadline) return new Refusal(504, 'the destination did not answer in time');
  if (RETRIED.includes(code)) return new Refusal(503, message, delay);
  if (code === CODE.exhausted && delay) return new Refusal(429, message, delay);
  // The client reports a connection that broke in mid-call as an internal error.
  if (code === CODE.internal && /RST_STREAM|ECONNRESET|Write error/.test(detail)) return new Refusal(503, message);
  return new Refusal(FINAL.find(([, each]) => each === code)?.[0] ?? 500, message);
}
