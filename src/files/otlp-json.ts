import type { JsonObject } from '../otlp/json-document.js';

function anyValue(value: unknown): JsonObject {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'number')
    return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  return { stringValue: typeof value === 'string' ? value : JSON.stringify(value) };
}

/** Plain values as OTLP JSON attributes. Those without a value are left out. */
export const toAttributes = (values: JsonObject): JsonObject[] =>
  Object.entries(values).flatMap(([key, value]) =>
    value === undefined || value === null ? [] : [{ key, value: anyValue(value) }],
  );

export const nanoseconds = (microseconds: number): string => `${Math.round(microseconds) || 0}000`;
