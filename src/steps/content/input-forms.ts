import type { Span, Value } from '../../otlp/span.js';
import { messagesOf } from '../dialects/genai.js';
import { keysMatching, unflatten } from './values.js';

const inputKeys = keysMatching(/(?:input|prompt|request)s?(?:[._](?:value|messages))?$/i);

/** Where the dialects keep a model call's whole input, the most exact first. */
export function* formsOf(span: Span): Generator<Value | undefined> {
  yield messagesOf(span, 'input');
  yield unflatten(span.attributes, 'llm.input_messages');
  for (const key of inputKeys(span.attributes)) yield span.attributes.get(key);
}
