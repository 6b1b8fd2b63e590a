import type { Value } from '../otlp/span.js';
import { fields, flatText, isFields, list, parsed } from './values.js';

/** A call's arguments without the envelope that its framework adds. */
export function argumentsOf(value: Value | undefined): Value | undefined {
  const args = parsed(value);
  const envelope = fields(args);
  if (isFields(envelope.kwargs) && Array.isArray(envelope.args)) {
    return list(envelope.args).length ? { args: envelope.args, ...envelope.kwargs } : envelope.kwargs;
  }
  return args;
}

/** A tool's result without its envelope, which often holds a fresh id on every call. */
export function resultOf(value: Value | undefined): Value | undefined {
  const result = parsed(value);
  const envelope = fields(result);
  return envelope.type === 'tool' && isFields(envelope.data) ? parsed(envelope.data.content) : result;
}

/** Arguments that change on every attempt without making it another call. */
const VOLATILE = /^(?:request_?id|idempotency_?key|nonce|timestamp|attempt|retry)$/i;

function essential(args: Value): Value {
  if (!isFields(args)) return args;
  const entries = Object.entries(args);
  const kept = entries.length > 1 ? entries.filter(([key]) => !VOLATILE.test(key)) : entries;
  // Some frameworks report a lone argument without its name.
  return kept.length === 1 ? kept[0]![1] : Object.fromEntries(kept);
}

/** Arguments as text that is equal for equal calls, however they were serialised. */
export const argumentText = (args: Value): string => flatText(essential(args));

const PROSE_WORDS = 4;

function identifiers(value: Value, depth: number): string {
  if (typeof value === 'string') {
    const words = value.slice(0, 20_000).toLowerCase().split(/\s+/).filter(Boolean);
    return (words.length < PROSE_WORDS ? words : words.filter((word) => /\d|[/._@=]./.test(word))).join(' ');
  }
  if (typeof value !== 'object' || value === null || depth > 8) return flatText(value);
  const parts = Array.isArray(value)
    ? value
    : Object.keys(value)
        .sort()
        .map((key) => value[key]!);
  return parts.map((part) => identifiers(part, depth + 1)).join('\n');
}

/**
 * What a call is aimed at: its short values whole, and the numbers, paths and addresses within its long ones. Calls
 * that differ here are different calls, however alike the rest of their words.
 */
export const targetText = (args: Value): string => identifiers(essential(args), 0);
