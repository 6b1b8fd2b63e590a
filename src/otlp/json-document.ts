import { DecodeError } from './limits.js';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

// JSON.parse rounds integers past 2^53, so they become strings first. Within a string the quote would be escaped.
const LONG_INTEGER = /((?:UnixNano|_unix_nano|intValue|int_value)"\s*:\s*)(-?\d{16,})(?=\s*[,}])/g;

/** Parses JSON whose structure has been checked, keeping OTLP's 64-bit integers whole. */
export function parseJson(bytes: Buffer): unknown {
  const text = bytes.toString('utf8').trimStart();
  try {
    return JSON.parse(text.replace(LONG_INTEGER, '$1"$2"'));
  } catch (error) {
    // V8's own message quotes the input, which may be a prompt.
    const position = Number(/position (\d+)/.exec(String(error))?.[1]);
    const cut = position >= text.length || /end of JSON/.test(String(error));
    const where = position ? ` near character ${position}` : '';
    throw new DecodeError(`not valid JSON: ${cut ? 'it is truncated' : `a syntax error${where}`}`);
  }
}

/** A repeated field of messages. */
export function objects(value: unknown, name: string): JsonObject[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value) && value.every(isObject)) return value;
  throw new DecodeError(`not valid OTLP JSON: "${name}" must be a list of objects`);
}

/** A field that holds one message. */
export const object = (value: unknown): JsonObject => (isObject(value) ? value : {});

export const text = (value: unknown): string => (typeof value === 'string' ? value : '');
