// Reads the parts that call a tool, approve a call or answer one.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import type { Value } from '../../otlp/span.js';
import { asName } from '../../steps/content/values.js';
import type { Call } from '../../steps/reading.js';
import { jsonText, snakeCased } from '../exports/exported.js';
import { type Faults, quoted } from './faults.js';
import { blocksText, denial, type Outcome, outcomeIn, ownText, type Result, typedOutcome } from './results.js';

export type ToolPart =
  /** A `hosted` call is run by the provider. */
  | { call: Call; hosted?: true }
  /** A `deferred` result comes after all calls of its step. */
  | { result: Result; deferred?: true }
  | { approval: true };

/** What is kept while a conversation is read. */
export class Context {
  /** The calls that approval was asked for, by the id of the request. */
  readonly requests = new Map<string, Call>();
  /** The ids of MCP calls that were approved and have not run, by `signature`. */
  readonly approved = new Map<string, string[]>();

  /** How many parts are around the one that is being read. */
  depth = 0;

  constructor(readonly faults: Faults) {}
}

const CALL_FIELD =
  /^(?:(?:tool|function)_name|(?:tool_)?call_id|tool_use_id|(?:parsed_)?arguments|(?:placeholder_)?args|input)$/;
const RESULT_FIELD =
  /^(?:tool_\w*(?:names?|id)|call_id|response|result|output|content|error|retry|args|input|\w+_checks)$/;
const UI_FIELD = /^(?:tool_name|tool_call_id|(?:raw_)?input|output|approval)$/;

const nameOf = (value: unknown): string => asName(value as Value) ?? '';
export const callIdOf = (part: JsonObject): string => nameOf(part.call_id ?? part.tool_call_id ?? part.tool_use_id);
const idOf = (part: JsonObject): string => callIdOf(part) || nameOf(part.id);
const signature = ({ name, args }: Call): string => `${name} ${jsonText(args)}`;

function callOf(id: string, name: unknown, args: unknown, { faults }: Context): [{ call: Call }] {
  const given = nameOf(Array.isArray(name) ? '' : name);
  if (!given.trim()) faults.unread('a tool call has no name');
  const none = args === undefined || (typeof args === 'string' && !args.trim());
  return [{ call: { id: id || undefined, name: given, args: none ? {} : (args as Value) } }];
}

/** A call of a function, whose name and arguments may be in an object of their own. */
export function plainCall(given: JsonObject, context: Context): { call: Call }[] {
  let part = given;
  for (const key of ['tool_call', 'function', 'custom']) {
    if (!isObject(part[key])) continue;
    const { [key]: inner, ...outer } = part;
    const fields = snakeCased(inner);
    if (['name', 'arguments'].some((each) => outer[each] && fields[each] && outer[each] !== fields[each]))
      context.faults.ambiguous(`a tool call differs from its "${key}"`);
    part = { ...outer, ...fields, id: outer.id ?? fields.id };
  }
  // AgentDojo and Inspect give the name as `function`.
  const { function: called, ...fields } = part;
  const names = [part.name, part.tool_name, part.function_name, called].filter((each) => each !== undefined);
  if (names.some((each) => each !== names[0])) context.faults.unread('a tool call has more than one name');
  context.faults.otherFields(fields, CALL_FIELD);
  const args = [part.arguments, part.args, part.input].filter((each) => each !== undefined);
  if (args.some((each) => each !== args[0] && jsonText(each) !== jsonText(args[0])))
    context.faults.ambiguous('a tool call has more than one of "arguments", "args" and "input"');
  return callOf(idOf(part), names[0], args[0], context);
}

export const hosted = (parts: ToolPart[]): ToolPart[] =>
  parts.map((part) => ('call' in part ? { ...part, hosted: true } : part));

export const answer = (part: JsonObject, outcome: Outcome): { result: Result }[] => [
  { result: { id: idOf(part), name: text(part.name ?? part.tool_name), ...outcome } },
];

export function plainResult(part: JsonObject, { faults }: Context): ToolPart[] {
  faults.otherFields(part, RESULT_FIELD);
  const value = part.response ?? part.result ?? part.output ?? part.content;
  const typed = typedOutcome(part.output);
  const outcome = outcomeIn(part, typed?.content ?? blocksText(value));
  // Anthropic's own tools report a failure as content of a type such as `web_search_tool_result_error`.
  const broke = text(part.type).endsWith('_tool_result') && text(object(value).type).endsWith('_error');
  return answer(part, { ...outcome, failed: outcome.failed || broke || Boolean(typed?.failed) });
}

/** Tools that a provider defines. Their calls have the type `NAME_call`. */
const BUILT_IN =
  /^(?:computer|(?:local_)?shell|apply_patch|program|clock|video_(?:read|metadata)|tool_search|google_(?:search|maps)|url_context|code_execution|retrieval|processing)$/;
/** The provider runs these itself, and any result is in the call's own item. */
const SELF_ANSWERING = /^(?:web_search|file_search|code_interpreter|image_generation|mcp|hosted_tool)$/;

export function builtInCall(part: JsonObject, context: Context): ToolPart[] {
  const { type, id, call_id, status, error, output, outputs, result, results, provider_data, ...rest } = part;
  const tool = text(type).replace(/_call$/, '');
  const selfAnswering = SELF_ANSWERING.test(tool);
  if (!selfAnswering && !BUILT_IN.test(tool))
    context.faults.ambiguous(`a call of the kind ${quoted(text(type)) ?? 'given'} is not known`);
  const named = /^(?:mcp|hosted_tool)$/.test(tool);
  const args = rest.arguments ?? rest.input ?? rest.action ?? (named ? undefined : rest);
  const calls = callOf(idOf(part), rest.name ?? (named ? '' : tool), args, context);
  const value = output ?? outputs ?? result ?? results;
  const ended = selfAnswering && /^(?:completed|failed|incomplete)$/.test(text(status));
  if (call_id || !(ended || (value ?? error) !== undefined)) return hosted(calls);
  const outcome = outcomeIn(part, blocksText(value));
  const request = tool === 'mcp' ? requestFor(calls[0].call, text(part.approval_request_id), context) : undefined;
  return request ? answer({ id: request }, outcome) : hosted([...calls, ...answer({ ...calls[0].call }, outcome)]);
}

/** The id of the request for approval that an MCP call carries out. Not every call names it. */
function requestFor(call: Call, stated: string, { requests, approved }: Context): string | undefined {
  const waiting = approved.get(signature(call)) ?? [];
  let id = stated || waiting.pop();
  while (!stated && id && !requests.has(id)) id = waiting.pop();
  return id && requests.get(id)?.name === call.name && requests.delete(id) ? id : undefined;
}

export function mcpRequest(part: JsonObject, context: Context): ToolPart[] {
  const calls = plainCall(part, context);
  for (const { call } of calls) context.requests.set(call.id ?? '', call);
  return hosted(calls);
}

/** The AI SDK's request, which follows the call that it is about. */
export function approvalRequest(part: JsonObject, { requests, faults }: Context): ToolPart[] {
  faults.otherFields(part, /^(?:tool_call_id|input_schema_input|descriptor)$/);
  requests.set(text(part.approval_id), { id: callIdOf(part), name: '', args: undefined });
  return [{ approval: true }];
}

export function approvalResponse(part: JsonObject, { requests, approved, faults }: Context): ToolPart[] {
  const call = requests.get(text(part.approval_id ?? part.approval_request_id));
  const verdict = part.approved ?? part.approve;
  if (!call) faults.unread('an approval answers no request');
  else if (verdict === false)
    return [{ result: { id: call.id ?? '', name: '', ...denial(part.reason), provisional: true } }];
  else if (!approved.get(signature(call))?.push(call.id ?? '')) approved.set(signature(call), [call.id ?? '']);
  return [{ approval: true }];
}

const waits = (): undefined => undefined;
const UI_STATES = new Map<unknown, (part: JsonObject) => Outcome | undefined>(
  Object.entries({
    'input-streaming': waits,
    'input-available': waits,
    'approval-requested': waits,
    'approval-responded': ({ approval }: JsonObject) =>
      object(approval).approved === false ? denial(object(approval).reason) : undefined,
    'output-available': ({ output }: JsonObject) => ({ content: ownText(output), failed: false }),
    'output-error': ({ errorText, error_text }: JsonObject) => ({
      content: ownText(errorText ?? error_text),
      failed: true,
    }),
    'output-denied': ({ approval }: JsonObject) => denial(object(approval).reason),
  }),
);

/** A tool part of the AI SDK's `UIMessage`, which is the call and, in some states, its result. */
export function uiCall(part: JsonObject, context: Context, given: JsonObject): ToolPart[] {
  context.faults.otherFields(part, UI_FIELD);
  const name = part.type === 'dynamic-tool' ? part.tool_name : text(part.type).slice('tool-'.length);
  const calls = callOf(idOf(part), name, part.input ?? part.raw_input, context);
  const read = UI_STATES.get(part.state);
  if (!read) context.faults.unread(`a tool part in the state ${quoted(text(part.state)) ?? 'given'} is not read`);
  const outcome = read(given);
  return outcome ? [...calls, { result: { id: idOf(part), name: text(name), ...outcome }, deferred: true }] : calls;
}
