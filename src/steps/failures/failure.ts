import { type Attributes, NO_ATTRIBUTES, type Span } from '../../otlp/span.js';
import { asName } from '../content/values.js';
import type { ModelReading } from '../reading.js';

/** Frameworks raise these to wait for a person, and this to hand over. Their spans say ERROR, but nothing failed. */
const PAUSE =
  /^(?:[\w.]+\.)?(?:(?:Graph|Node)?Interrupt(?:Exception)?|ApprovalRequired|CallDeferred)\b|^\(?\[?Interrupt\(/;
const HAND_OVER = /^(?:[\w.]+\.)?ParentCommand\b/;

const exceptionOf = (span: Span): Attributes =>
  (span.events.length > 0 && span.events.findLast(({ name }) => name === 'exception')?.attributes) || NO_ATTRIBUTES;

const raised = (span: Span, pattern: RegExp): boolean =>
  [span.attributes.get('error.type'), exceptionOf(span).get('exception.type'), span.statusMessage].some(
    (text) => typeof text === 'string' && pattern.test(text.slice(0, 200)),
  );

export const exceptionTypeOf = (span: Span): string => asName(exceptionOf(span).get('exception.type')) ?? '';

export const isPause = (span: Span): boolean => raised(span, PAUSE);

/** The error that a span reports, as text, or nothing. */
export function errorOf(span: Span): string | undefined {
  const exception = exceptionOf(span);
  if (!span.failed && !asName(span.attributes.get('error.type')) && exception === NO_ATTRIBUTES) return undefined;
  if (isPause(span) || raised(span, HAND_OVER)) return undefined;
  return asName(exception.get('exception.message')) ?? span.statusMessage;
}

/** The same after its types, which often say more than the message does. */
export const errorTextOf = (span: Span): string =>
  `${asName(span.attributes.get('error.type')) ?? ''} ${exceptionTypeOf(span)}: ${errorOf(span)?.slice(0, 1000) ?? ''}`;

export const modelFailed = ({ output, failed }: ModelReading, span: Span): boolean =>
  !output?.length && (Boolean(failed) || errorOf(span) !== undefined);
