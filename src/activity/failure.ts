import { type Attributes, NO_ATTRIBUTES, type Span, type Value } from '../otlp/span.js';
import { asName, fields, flatText } from './values.js';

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

export const isPause = (span: Span): boolean => raised(span, PAUSE);

/** The error that a span reports, as text, or nothing. */
export function errorOf(span: Span): string | undefined {
  const exception = exceptionOf(span);
  if (!span.failed && !asName(span.attributes.get('error.type')) && exception === NO_ATTRIBUTES) return undefined;
  if (isPause(span) || raised(span, HAND_OVER)) return undefined;
  return asName(exception.get('exception.message')) ?? span.statusMessage;
}

const ERROR_OPENING = /^\s*(?:error\b[^\n]{0,80}?:|\w*(?:Error|Exception):|Traceback \(most recent)/i;

/** Whether a tool's result says that it failed, as many do under status OK. */
export function reportsFailure(result: Value | undefined): boolean {
  if (typeof result === 'string') return ERROR_OPENING.test(result.slice(0, 200));
  const { isError, is_error, status, success, error } = fields(result);
  return (
    isError === true ||
    is_error === true ||
    status === 'error' ||
    success === false ||
    Boolean(error && flatText(error))
  );
}

const COMMAND_ERROR =
  /^(?:Traceback \(most recent|[\w.]*(?:Error|Exception): |error: |fatal: |ERROR|FAILED |usage: )|: command not found|: No such file or directory|: Permission denied/m;
const COMPLAINT = /syntax error|not found|no matches|does not exist|cannot |timed out/i;

/** Whether a shell command's output looks like a failure. Spans seldom carry the exit code. */
export function commandFailed(output: string): boolean {
  const opening = output.slice(0, 600).trimStart();
  const firstLine = opening.slice(0, 160).split('\n', 1)[0]!;
  return COMPLAINT.test(firstLine) || COMMAND_ERROR.test(opening) || COMMAND_ERROR.test(output.slice(-300));
}
