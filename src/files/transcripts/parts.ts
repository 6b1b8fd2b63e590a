// The kinds of part that a message can have, in every provider's and framework's spelling.
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { jsonText, snakeCase, snakeCased } from '../exports/exported.js';
import { isEmpty, MAX_DEPTH, quoted } from './faults.js';
import { geminiOutcome, outcomeIn, ownText } from './results.js';
import {
  answer,
  approvalRequest,
  approvalResponse,
  builtInCall,
  type Context,
  callIdOf,
  hosted,
  mcpRequest,
  plainCall,
  plainResult,
  type ToolPart,
  uiCall,
} from './tools.js';

/** A part has a `role` where it is not that of its message. A `step` ends one reply of several in a message. */
export type Part = ToolPart | { text: string; role?: string } | { media: true; role?: string } | { step: true };

/** `part` has snake-case names and no nulls, and `given` is as it came. */
type Reader = (part: JsonObject, context: Context, given: JsonObject) => Part[];

const notRead = (kind: string): string =>
  `a part of ${quoted(kind) ? `the kind ${quoted(kind)}` : 'an unknown kind'} is not read`;

const words: Reader = (part, { faults }) => {
  const said = part.text ?? part.content ?? part.refusal ?? '';
  faults.otherFields(part, part.kind === 'structured-content' ? /^value$/ : undefined);
  return typeof said === 'string' && said && !part.thought ? [{ text: said }] : [];
};

const aside: Reader = (part, { faults }) => {
  faults.toolFields(part);
  return [];
};

const leftOut =
  (parts: Part[]): Reader =>
  (part, context, given) => {
    context.faults.leftOut(notRead(kindOf(part)));
    return [...aside(part, context, given), ...parts];
  };

/** A part that holds others, which may be somebody else's words. */
const spoken =
  (role?: string): Reader =>
  (part, context) => {
    context.faults.toolFields(part);
    const inner = partsOf(part.content ?? part.parts ?? part.transcript, context);
    const speaker = role ?? (part.speaker === 'user' ? 'user' : undefined);
    return inner.map((each) => ('text' in each || 'media' in each ? { ...each, role: speaker } : each));
  };

const pydanticResult: Reader = (part, _, { content }) => answer(part, outcomeIn(part, ownText(content)));

/** OpenAI Agents for JavaScript keeps the item of the Responses API as `providerData`. */
const agentsHosted: Reader = (part, context) => {
  const item = snakeCased(part.provider_data);
  const type = [item.type, part.name].find((each) => /^mcp_|_call$/.test(text(each)) && each !== part.type);
  const { name, provider_data, ...outer } = part;
  return type ? readPart({ ...outer, ...item, type }, context) : builtInCall(part, context);
};

/** By kind, in snake case. The first pattern that fits decides. */
const READERS: [RegExp, Reader][] = [
  [/^(?:(?:input_|output_)?text|refusal|(?:text|structured)_content)$/, words],
  [/^(?:tool_(?:call|use)|function_call|(?:custom|invalid)_tool_call|tool_call_chunk)$/, plainCall],
  [/^(?:server|mcp|mcp_server|builtin)_tool_(?:call|use)$/, (part, context) => hosted(plainCall(part, context))],
  [/^hosted_tool_call$/, agentsHosted],
  [/_call$|^program$/, builtInCall],
  [/^mcp_approval_request$/, mcpRequest],
  [/^tool_approval_request$/, approvalRequest],
  [/^(?:mcp|tool)_approval_response$/, approvalResponse],
  [
    /(?:^|_)tool_result$|_call_(?:output|result|response)$|^(?:function|google_(?:search|maps)|url_context|code_execution|(?:file|tool)_search|retrieval|processing)_result$|^program_output$/,
    plainResult,
  ],
  [
    /^tool_search_output$/,
    (part) => answer({ id: callIdOf(part), name: 'tool_search' }, outcomeIn(part, ownText(part.tools))),
  ],
  [/^(?:builtin_)?tool_return$/, pydanticResult],
  [
    /^retry_prompt$/,
    (part, context, given) =>
      part.tool_name ? pydanticResult({ ...part, is_error: true }, context, given) : [feedback(part)],
  ],
  [/^retry_feedback$/, (part) => [feedback(part)]],
  [/^(?:user_prompt|steering_message)$/, spoken('user')],
  [/^(?:system_prompt|instruction(?:_delta)?|capability)$/, spoken('system')],
  [/^(?:model_output|speech)$/, spoken()],
  [/^citations_content$/, (part, context) => partsOf(object(part.citations_content).content, context)],
  [/^guard_content$/, (part, context) => partsOf(object(object(part.guard_content).text).text, context)],
  [/^non_standard$/, (part, context) => partsOf(part.value, context)],
  [/^step_start$/, () => [{ step: true }]],
  [
    /^(?:(?:redacted_)?thinking|reasoning(?:_(?:content|text|file|deadline))?|thought(?:_signature)?|cache_point|source(?:_url|_document)?|citation|compaction_trigger|configuration_update|current_time_reminder)$/,
    aside,
  ],
  // These declare tools or settings, and call nothing.
  [
    /^(?:mcp_list_tools|additional_tools|(?:tool_availability|capability_load|model_settings)_delta|instruction_baseline)$/,
    () => [],
  ],
  [/^compaction$/, leftOut([])],
  // The AI SDK's mark for a provider. OpenAI's call of a custom tool has the same type, and an object.
  [/^custom$/, (part, context, given) => (part.kind ? words(part, context, given) : plainCall(part, context))],
  [
    /^(?:blob|binary|uri|media|(?:inline|file)_data|(?:input_|output_)?(?:file|document|image|audio|video)(?:_url)?|image_file|uploaded_file|container_upload|text_plain|search_result)$/,
    leftOut([{ media: true }]),
  ],
];

/** Pydantic AI's complaint about a reply. It must not pass for the user's words. */
const feedback = ({ content }: JsonObject): Part => ({ text: ownText(content), role: 'system' });

/** Gemini and Bedrock name the kind of a part by its key. */
const KEYED = Object.entries<(inner: JsonObject, context: Context) => Part[]>({
  function_call: plainCall,
  tool_use: plainCall,
  function_response: (inner) => answer(inner, geminiOutcome(inner.response)),
  tool_result: plainResult,
  executable_code: (input, context) => hosted(plainCall({ name: 'code_execution', input }, context)),
  code_execution_result: ({ outcome, output }) =>
    answer({ name: 'code_execution' }, { content: ownText(output), failed: !/^(?:OUTCOME_OK|1)$/.test(`${outcome}`) }),
});

const BESIDE_KIND = /^(?:thought(?:_signature)?|\w+_metadata|media_resolution|cache_control)$/;

function kindOf(part: JsonObject): string {
  const stated = text(part.part_kind ?? part.type ?? part.kind);
  if (stated) return stated;
  if (typeof (part.text ?? part.content) === 'string') return 'text';
  return Object.keys(part).find((key) => !BESIDE_KIND.test(key)) ?? 'text';
}

const normal = (kind: string): string => snakeCase(kind).replaceAll('-', '_');

function readPart(given: JsonObject, context: Context): Part[] {
  const part = snakeCased(given);
  const kind = kindOf(part);
  // The AI SDK's data parts are the application's own, and never reach the model.
  if (kind.startsWith('data-')) return [];
  if (part.state && /^tool-|^dynamic-tool$/.test(kind)) return uiCall(part, context, given);
  const keyed = KEYED.find(([key]) => part[key]);
  if (keyed) {
    const [key, read] = keyed;
    const { [key]: inner, ...rest } = part;
    if (normal(kind) !== key && (part.type || !isEmpty(part.text)))
      context.faults.ambiguous(`a part of the kind ${quoted(kind) ?? 'given'} also has "${key}"`);
    context.faults.otherFields(rest, /^tool_call_id$/);
    // LangChain gives Gemini's code and its output as text.
    if (isObject(inner)) return read(key === 'executable_code' ? inner : snakeCased(inner), context);
    if (key.includes('code'))
      return read(key === 'executable_code' ? { code: inner } : { ...rest, output: inner }, context);
  }
  const name = normal(kind);
  const read = keyed ? undefined : READERS.find(([pattern]) => pattern.test(name))?.[1];
  if (read) {
    // Without a type, the first key need not be the only kind that the part holds.
    if (kind in part && !part.type) context.faults.otherFields({ ...part, [kind]: undefined }, /^media_resolution$/);
    return read(part, context, given);
  }
  context.faults.unknownPart(notRead(kind), part);
  return [];
}

/** The text, calls and results in a message's content, in order. */
export function partsOf(content: unknown, context: Context): Part[] {
  if (++context.depth > MAX_DEPTH) throw new DecodeError('the messages are nested too deeply');
  const parts = (Array.isArray(content) ? content : [content]).flatMap((part): Part[] => {
    if (isObject(part)) return readPart(part, context);
    if (Array.isArray(part)) context.faults.unread('a part is a list');
    return part === null || part === undefined ? [] : [{ text: jsonText(part) ?? '' }];
  });
  context.depth--;
  return parts;
}
