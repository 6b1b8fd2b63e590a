// What the exports of many tools have in common, however each spells it.
import { createHash } from 'node:crypto';
import { type JsonObject, object } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import type { Value } from '../../otlp/span.js';
import { parsed } from '../../steps/content/values.js';

/** Says what was left out, without quoting content. */
export type Warn = (message: string) => void;

export const snakeCase = (word: string): string =>
  /[A-Z]/.test(word) ? word.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase() : word;

/** An object's own fields under snake-case names, without the null ones that SDKs dump. Their values are untouched. */
export function snakeCased(value: unknown): JsonObject {
  const given = object(value);
  const fields: JsonObject = {};
  for (const key of Object.keys(given)) {
    if (given[key] === null || given[key] === undefined || key === '__proto__') continue;
    const name = snakeCase(key);
    // Where a field is there in both spellings, neither may hide the other.
    fields[(given[name] ?? fields[name]) === undefined ? name : key] = given[key];
  }
  return fields;
}

export const listed = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** An object, which an export may hold as JSON text. */
export const jsonObject = (value: unknown): JsonObject => object(parsed(value as Value));

/** A list, which an export may hold as JSON text. */
export const jsonList = (value: unknown): unknown[] => listed(parsed(value as Value));

export const jsonText = (value: unknown): string | undefined =>
  typeof value === 'string' ? value : JSON.stringify(value ?? undefined);

/** An id as OTLP wants it. One of another form is hashed, so that children still find their parents. */
export function hexId(id: unknown, digits: 16 | 32): string {
  const given = String(id ?? '');
  const hex = given.toLowerCase().replace(/^0x|-/g, '');
  if (!given || (hex.length === digits && /^[\da-f]+$/.test(hex))) return hex;
  return createHash('sha256').update(given).digest('hex').slice(0, digits);
}

const DATE = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)? ?(Z|[+-]\d\d:?\d\d)?$/;

/** Microseconds since 1970, from a date (UTC unless it says otherwise) or a number whose size tells its unit. */
export function microseconds(time: unknown): number {
  const [, day, clock, fraction = 0, zone = 'Z'] = DATE.exec(String(time)) ?? [];
  // JavaScript's SDK keeps seconds and nanoseconds as a pair.
  const count = Array.isArray(time) ? Number(time[0]) + Number(time[1]) / 1e9 : Number(time);
  const micros = day
    ? Date.parse(`${day}T${clock}${zone}`) * 1000 + Number(fraction) * 1e6
    : count * (count < 1e11 ? 1e6 : count < 1e14 ? 1e3 : count < 1e17 ? 1 : 1e-3);
  if (!(micros >= 0 && micros < 1e16))
    throw new DecodeError("a span's time is missing, or is neither an ISO 8601 date nor a count since 1970");
  return micros;
}
