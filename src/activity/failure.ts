import type { Span, Value } from '../otlp/span.js';
import { asName, fields, flatText } from './values.js';

/** The error that a span reports, as text, or nothing. */
export function errorOf(span: Span): string | undefined {
  const exception = span.events.findLast(({ name }) => name === 'exception')?.attributes;
  const type = asName(span.attributes.get('error.type')) ?? asName(exception?.get('exception.type'));
  if (!span.failed && !type && !exception) return undefined;
  return asName(exception?.get('exception.message')) ?? span.statusMessage;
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
