import type { Value } from '../../otlp/span.js';
import { fields, flatText, isFields, parsed, sortedKeys, unlessHidden } from './values.js';

export function unwrapArguments(args: Value | undefined): Value | undefined {
  const { kwargs, args: positional, inputs, input_str, calling, tool_string } = fields(args);
  // smolagents, and decorators that record a Python call.
  if (isFields(kwargs) && Array.isArray(positional))
    return positional.length ? { args: positional, ...kwargs } : kwargs;
  // LangChain by OpenLLMetry, and CrewAI.
  if (input_str !== undefined) return inputs ?? parsed(input_str);
  return tool_string !== undefined && calling ? calling : args;
}

export function hasHidden(value: Value, depth: number): boolean {
  if (typeof value === 'string') return unlessHidden(value) === undefined;
  return (
    typeof value === 'object' &&
    value !== null &&
    depth < 4 &&
    Object.values(value).some((inner) => hasHidden(inner, depth + 1))
  );
}

/** A call's arguments without the envelope that its framework adds. Nothing if redaction could make two calls alike. */
export function argumentsOf(value: Value | undefined, verbatim: boolean): Value | undefined {
  const args = unwrapArguments(parsed(value));
  return args === undefined || args === '' || (!verbatim && hasHidden(args, 0)) ? undefined : args;
}

/** A tool's result without its envelope, which often holds a fresh id on every call. */
export function resultOf(value: Value | undefined, depth = 0): Value | undefined {
  const result = unlessHidden(parsed(value));
  if (typeof result !== 'object') return result;
  const envelope = fields(Array.isArray(result) && result.length === 1 ? result[0] : result);
  const keys = Object.keys(envelope);
  const message = [envelope, fields(envelope.data), fields(envelope.kwargs)].find(
    (each) => each.tool_call_id !== undefined || each.type === 'tool',
  );
  // A LangChain tool message; OpenLLMetry's and LangSmith's wrapper; the AI SDK's typed output; a lone block of text.
  const inner =
    message?.content ??
    (envelope.type === 'tool' ? fields(envelope.data).content : undefined) ??
    (keys.every((key) => key === 'output' || key === 'kwargs') ? envelope.output : undefined) ??
    (keys.length === 2 && /^(?:json|text)$/.test(flatText(envelope.type))
      ? (envelope.value ?? envelope.text)
      : undefined) ??
    (keys.length === 1 ? envelope.text : undefined);
  return inner === undefined || depth > 3 ? result : resultOf(inner, depth + 1);
}

/** Arguments that may change on every attempt without making it another call. */
const VOLATILE = /^(?:request_?id|idempotency_?key|nonce|timestamp|attempt|retry)$/i;
/** Of those, these may as well say which request is approved, or when a reminder is due. */
const STAMP = /^(?:request_?id|timestamp)$/i;

function essential(args: Value): Value {
  if (!isFields(args)) return args;
  const keys = Object.keys(args);
  if (keys.length > 1 && !keys.some((key) => VOLATILE.test(key))) return args;
  const entries = Object.entries(args);
  const kept = entries.length > 1 ? entries.filter(([key]) => !VOLATILE.test(key)) : entries;
  // Some frameworks report a lone argument without its name.
  return kept.length === 1 ? kept[0]![1] : Object.fromEntries(kept);
}

/** Arguments as text that is equal for equal calls, however they were serialised. */
export const argumentText = (args: Value): string => flatText(essential(args));

const PROSE_WORDS = 4;

/** Arguments in which the agent talks to itself or to its user, and which do not steer the call. */
const REMARK = /(?:^|_)(?:progress|thoughts?|thinking|reasoning|rationale|explanation|justification|intent)$/i;

function identifiers(value: Value, depth: number): string {
  if (typeof value === 'string') {
    const words = value.slice(0, 20_000).toLowerCase().split(/\s+/).filter(Boolean);
    return (words.length < PROSE_WORDS ? words : words.filter((word) => /\d|[/._@=]./.test(word))).join(' ');
  }
  if (typeof value !== 'object' || value === null || depth > 8) return flatText(value);
  const parts = Array.isArray(value) ? value : sortedKeys(value).map((key) => (REMARK.test(key) ? '' : value[key]!));
  return parts.map((part) => identifiers(part, depth + 1)).join('\n');
}

/**
 * What a call is aimed at: its short values whole, and the numbers, paths and addresses within its long ones. Calls
 * that differ here are different calls, however alike the rest of their words.
 */
export const targetText = (args: Value): string => identifiers(essential(args), 0);

function namesIn(value: Value | undefined, depth: number): string {
  if (!isFields(value) || depth > 4) return '';
  const names = sortedKeys(value).filter((key) => !REMARK.test(key) && !VOLATILE.test(key));
  return names.map((key) => `${key}(${namesIn(value[key], depth + 1)})`).join();
}

const QUERY = /^(?:q|query|search_?(?:query|term|text|string)|term|keywords?|pattern|regexp?|glob)$/i;

/** What tells calls apart beside `argumentText`, each as text. See `Action`. */
export function particularsOf(args: Value): Record<'keys' | 'stamp' | 'query', string | undefined> {
  const given = fields(args);
  const keys = sortedKeys(given);
  const stamps = keys.filter((key) => STAMP.test(key)).map((key) => flatText(given[key]));
  const query = keys.length > 1 ? given[keys.find((key) => QUERY.test(key)) ?? ''] : undefined;
  return {
    keys: isFields(args) ? namesIn(args, 0) : undefined,
    stamp: stamps.length > 0 ? stamps.join('\n') : undefined,
    query: typeof query === 'string' ? query : undefined,
  };
}

const OPERATION = /^(?:command|cmd|action|operation|op|method)$/i;
const LOOKS =
  /^(?:view|read|get|head|list|show|search|find|status|query|describe|info|preview|fetch|lookup|inspect)(?:$|[_-])/i;

/** Whether arguments tell a tool that can do several things only to look, as `{"command": "view"}` tells an editor. */
export const onlyLooks = (args: Value | undefined): boolean =>
  Object.entries(fields(args)).some(([key, value]) =>
    typeof value === 'string' ? OPERATION.test(key) && LOOKS.test(value) : value === true && /^dry_?run$/i.test(key),
  );
