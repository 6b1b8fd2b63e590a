import type { Fact, Source } from '../fact.js';
import type { CallError } from '../failures/error-class.js';
import { errorIn } from '../failures/error-text.js';
import { errorTextOf } from '../failures/failure.js';

function read({ record, span }: Source): CallError | undefined {
  if (!record.failed) return undefined;
  const status = span.attributes.get('http.response.status_code');
  return errorIn(`${Number(status) >= 400 ? `HTTP ${status} ` : ''}${errorTextOf(span)}`.trim());
}

/** Why a call failed, by its span's status and exception. What a result says is in the result. */
export const error: Fact<CallError> = { tag: 54, content: false, model: read, tool: read };
