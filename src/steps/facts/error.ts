import { type CallError, errorIn } from '../error-class.js';
import type { Fact, Source } from '../fact.js';
import { errorTextOf } from '../failure.js';
import { causeIn } from '../outcome.js';

function read({ record, span }: Source): CallError | undefined {
  if (!record.failed) return undefined;
  const status = span.attributes.get('http.response.status_code');
  const text = `${Number(status) >= 400 ? `HTTP ${status} ` : ''}${errorTextOf(span)}`.trim();
  return errorIn(text, causeIn(text));
}

/** Why a call failed, by its span's status and exception. What a result says is in the result. */
export const error: Fact<CallError> = { tag: 54, content: false, model: read, tool: read };
