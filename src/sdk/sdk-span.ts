import { type Attributes, idOrEmpty, type Span, STATUS_ERROR, type Value } from '../otlp/span.js';

type Plain = Record<string, unknown>;
type HrTime = readonly [seconds: number, nanoseconds: number];

/** The parts of an SDK span that we use. It is structural, since the 2.x and 3.x SDKs share no version of the API. */
export interface SdkSpan {
  readonly name: string;
  readonly kind: number;
  readonly startTime: HrTime;
  readonly endTime: HrTime;
  readonly status: { code: number; message?: string | undefined };
  readonly attributes: Plain;
  readonly events: readonly { name: string; attributes?: Plain | undefined }[];
  readonly resource: { attributes: Plain };
  readonly instrumentationScope?: { name: string };
  readonly parentSpanContext?: { spanId: string; isRemote?: boolean | undefined } | undefined;
  /** Where 1.x SDKs keep the parent. */
  readonly parentSpanId?: string | undefined;
  spanContext(): { traceId: string; spanId: string };
}

/** The API numbers span kinds from 0, where OTLP begins at 1. */
const API_KIND_SERVER = 1;

function attributesOf(plain: Plain = {}): Attributes {
  const get = (key: string): Value | undefined => {
    const value = Object.hasOwn(plain, key) ? plain[key] : undefined;
    return value instanceof Uint8Array ? Buffer.from(value).toString() : ((value ?? undefined) as Value | undefined);
  };
  const keys = Object.keys(plain);
  return { keys, get, at: (index) => get(keys[index]!) };
}

const microseconds = ([seconds, nanoseconds]: HrTime): number => seconds * 1e6 + Math.floor(nanoseconds / 1000);

/** The span as the service would read it from the wire. */
export function viewOf(span: SdkSpan): Span {
  const { traceId, spanId } = span.spanContext();
  const parentId = idOrEmpty(span.parentSpanContext?.spanId ?? span.parentSpanId ?? '');
  return {
    traceId: idOrEmpty(traceId.toLowerCase()),
    spanId: idOrEmpty(spanId.toLowerCase()),
    parentId: parentId.toLowerCase(),
    top: !parentId || Boolean(span.parentSpanContext?.isRemote),
    server: span.kind === API_KIND_SERVER,
    name: span.name,
    start: microseconds(span.startTime),
    end: microseconds(span.endTime),
    failed: span.status.code === STATUS_ERROR,
    statusMessage: span.status.message ?? '',
    scope: span.instrumentationScope?.name ?? '',
    resource: attributesOf(span.resource.attributes),
    attributes: attributesOf(span.attributes),
    events: span.events.map(({ name, attributes }) => ({ name, attributes: attributesOf(attributes) })),
  };
}

/**
 * Sets an attribute past the span's limits. `setAttribute` drops new keys once a span has 128, and reserving ours at
 * the start would push out the application's own.
 */
export function write(span: SdkSpan, key: string, value: unknown): void {
  span.attributes[key] = value;
  // An SDK that hands out a copy of the attributes leaves only the supported way.
  if (span.attributes[key] !== value)
    (span as { setAttribute?(key: string, value: unknown): void }).setAttribute?.(key, value);
}
