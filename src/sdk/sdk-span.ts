import { PlainAttributes } from '../otlp/plain-attributes.js';
import { type Attributes, idOrEmpty, type Span, STATUS_ERROR } from '../otlp/span.js';
import type { Labelled } from '../steps/recorder.js';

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

const resources = new WeakMap<Plain, Attributes>();

function resourceOf({ resource: { attributes } }: SdkSpan): Attributes {
  let view = resources.get(attributes);
  if (!view) {
    view = new PlainAttributes(attributes);
    resources.set(attributes, view);
  }
  return view;
}

const microseconds = (time: HrTime): number => time[0] * 1e6 + Math.floor(time[1] / 1000);

/** What names a span's agent and conversation. */
export const labelsOf = (span: SdkSpan): Labelled => ({
  scope: span.instrumentationScope?.name ?? '',
  resource: resourceOf(span),
  attributes: new PlainAttributes(span.attributes),
});

/** The span as the service would read it from the wire. */
export function viewOf(span: SdkSpan): Span {
  const { traceId, spanId } = span.spanContext();
  const parentId = idOrEmpty(span.parentSpanContext?.spanId ?? span.parentSpanId ?? '');
  const { scope, resource, attributes } = labelsOf(span);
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
    scope,
    resource,
    attributes,
    events: span.events.map((event) => ({ name: event.name, attributes: new PlainAttributes(event.attributes) })),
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
