// Finds the messages in what a provider's API takes or returns, and groups them into turns.

import { plainWord } from '../../config/word.js';
import { isObject, type JsonObject, object, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import type { Call } from '../../steps/reading.js';
import type { MessageContent } from '../drafts.js';
import { listed, snakeCased } from '../exports/exported.js';
import { type Faults, isEmpty, MAX_DEPTH } from './faults.js';
import { readMessage, withRole } from './messages.js';
import { type Part, partsOf } from './parts.js';
import type { Result } from './results.js';
import { agentsSpeaking } from './speakers.js';
import { Context } from './tools.js';

export interface Turn extends MessageContent {
  role: string;
  calls: Call[];
  /** In a group chat, the agent that speaks. */
  agent?: string | undefined;
  /** The message that ended the turn, which may state the model, the usage and why it stopped. */
  source: JsonObject;
}

/** A result, and the position of its message. */
export interface PlacedResult {
  result: Result;
  position: number;
  source: JsonObject;
}

const ROLES = ['system', 'developer', 'user', 'assistant', 'model', 'tool', 'function'];
const ITEM =
  /^(?:reasoning|thought|item_reference|compaction|additional_tools|tool_use|mcp_\w+|(?:model|program)_output|function_result)$|_call(?:_output|_result)?$/;
const INHERITED = /^(?:usage(?:_metadata)?|(?:stop|finish)_reason|incomplete_details|model(?:_version)?)$/;
/** Where a response keeps its messages. */
const HOLDERS = ['message', 'output', 'choices', 'candidates', 'content', 'steps'];
const LISTS = ['contents', 'history', 'input', 'items', 'data'];
/** What a request or a response may say of tools without calling one. */
const ENVELOPE_FIELD =
  /^(?:(?:active_|allowed_)?tools|functions|tool_(?:choice|config|resources|use_result)|output|response|sdk_http_response|automatic_function_calling_history|source_tool_assistant_uuid)$/;
/** Marks the system prompt of a request, which has no position among the messages. */
const PROMPT = Symbol('prompt');

const isResult = (entry: unknown): boolean => object(entry).role === 'tool';

function messagesIn(entry: unknown, faults?: Faults, depth = 0): JsonObject[] {
  if (!isObject(entry) || depth > MAX_DEPTH) return [];
  // AutoGen gathers the results of parallel calls in one message, whose own content only joins them.
  if (entry.role === 'tool' && !isEmpty(listed(entry.tool_responses)) && listed(entry.tool_responses).every(isResult))
    return listed(entry.tool_responses).map(object);
  if (entry.role && !entry.type) return [entry];
  const framed = withRole(entry);
  if (framed) return [framed];
  if ('role' in entry || Array.isArray(entry.parts) || ITEM.test(text(entry.type))) return [entry];
  const [key = '', ...others] = HOLDERS.filter((each) => !isEmpty(entry[each]));
  const alternatives = key === 'choices' || key === 'candidates';
  const inner = alternatives ? listed(entry[key]).slice(0, 1) : [entry[key]].flat();
  const found = inner.map((each) => messagesIn(each, faults, depth + 1));
  if (found.every((some) => some.length === 0)) return [];
  if (others[0]) faults?.unread(`it has both "${key}" and "${others[0]}"`);
  if (alternatives && listed(entry[key]).length > 1) faults?.ambiguous(`only the first of its "${key}" is read`);
  const fields = snakeCased(entry);
  faults?.toolFields(fields, ENVELOPE_FIELD);
  const shared = Object.fromEntries(Object.entries(fields).filter(([name]) => INHERITED.test(name)));
  // An item of an unknown kind stays, to be reported.
  return found
    .flatMap((some, i) => (some.length > 0 ? some : [inner[i]]))
    .map((each) => ({ ...shared, ...object(each) }));
}

/** The messages of an entry that is one, or is a response around some. They inherit its usage and finish reason. */
export const unwrapped = (entry: unknown): JsonObject[] => messagesIn(entry);

const isReply = (entry: unknown): boolean => /^(?:assistant|model)$/.test(text(object(entry).role));
const holdsMessages = (value: unknown): boolean => listed(value).some((entry) => unwrapped(entry).length > 0);

/** The entries of a request, with its system prompt before them and any response after. Nothing, if it is no chat. */
export function entriesOf(document: JsonObject, faults?: Faults): unknown[] | undefined {
  const request = snakeCased(document.request ?? object(document.input).inputBodyJson);
  const given = { ...snakeCased(document.config), ...request, ...snakeCased(document) };
  const prompt =
    holdsMessages(given.output ?? given.steps) && text(given.input) ? [{ role: 'user', content: given.input }] : [];
  const [list, ...others] = new Set([
    ...(Array.isArray(given.messages) ? [given.messages] : []),
    ...[...LISTS.map((key) => given[key]), request.input, request.messages, prompt].filter(holdsMessages),
  ]);
  if (!Array.isArray(list)) return undefined;
  if (others.length > 0) faults?.ambiguous('it has more than one list of messages');
  faults?.toolFields(
    Object.fromEntries(Object.entries(given).filter(([, it]) => typeof it === 'object')),
    ENVELOPE_FIELD,
  );
  // OpenAI's API lists items newest first unless it is asked not to.
  const opens = (entry: unknown): boolean => /^(?:user|system|developer)$/.test(text(object(entry).role));
  const entries = given.object === 'list' && !opens(list[0]) && opens(list.at(-1)) ? list.toReversed() : list;
  const system = given.system ?? given.system_instruction ?? given.instructions;
  const stated = given.response ?? object(given.output).outputBodyJson;
  const holders = HOLDERS.filter((key) => !isEmpty(given[key]));
  const response =
    stated ?? Object.fromEntries(Object.entries(given).filter(([key]) => holders.includes(key) || INHERITED.test(key)));
  // A log may have the response both as the last message and beside the list.
  const replied = isReply(entries.at(-1)) ? [] : messagesIn(response, faults);
  if (replied.length === 0 && (stated ? !isEmpty(stated) : holders.length > 0))
    faults?.ambiguous(`its "${stated ? 'response' : holders[0]}" is not read`);
  return [
    ...(system ? [{ [PROMPT]: true, role: 'system', content: object(system).parts ?? system }] : []),
    ...entries,
    ...replied,
  ];
}

function roleOf(message: JsonObject, position: number): string {
  // Gemini lets the user's role go unsaid. Responses items have none.
  if (message.role === undefined && message.parts) return 'user';
  const bare = (message.content ?? message.parts ?? message.tool_calls ?? message.function_call) === undefined;
  if (message.type && (message.role === undefined || (bare && ITEM.test(text(message.type))))) return 'item';
  const role = ROLES.includes(text(message.role)) ? text(message.role) : plainWord(text(message.role));
  if (!ROLES.includes(role))
    throw new DecodeError(`message ${position} of this transcript has a role other than ${ROLES.join(', ')}`);
  return role === 'function' ? 'tool' : role;
}

/** One reply can be several entries: Responses items, Gemini's streamed contents, or blocks under one message id. */
const continues = ({ role, source }: Turn, given: string, message: JsonObject): boolean =>
  role === 'assistant' &&
  (given === 'item' ||
    given === 'model' ||
    (given === 'assistant' && (!source.role || (Boolean(source.id) && source.id === message.id))));

function settle(parts: readonly Part[], faults: Faults): void {
  const says = (part: Part): boolean =>
    'text' in part ? part.text !== '' : !('result' in part) || part.result.content !== '';
  faults.settle(
    parts.some(says),
    parts.flatMap((part) => ('call' in part ? part.call.name : 'result' in part ? part.result.name : [])),
  );
}

function addMessage(turns: (Turn | PlacedResult)[], message: JsonObject, context: Context, agent?: string): void {
  const { faults } = context;
  const { position } = faults;
  const given = agent && message.role === 'user' ? 'assistant' : roleOf(message, position);
  const role = given === 'item' || given === 'model' ? 'assistant' : given;
  const parts: Part[] = given === 'item' ? partsOf(message, context) : readMessage(message, role, context);
  settle(parts, faults);
  if (parts.length === 0 && given !== 'item' && given !== 'tool') parts.push({ text: '' });
  const last = turns.at(-1);
  let turn = last && 'role' in last && continues(last, given, message) ? last : undefined;
  // A user's words follow the results that they were sent with.
  if (role !== 'assistant') parts.sort((a, b) => Number('result' in b) - Number('result' in a));
  const deferred: PlacedResult[] = [];
  const endStep = (): void => {
    for (const each of deferred.splice(0)) turns.push(each);
    turn = undefined;
  };
  for (const part of parts) {
    if ('approval' in part) continue;
    if ('step' in part) endStep();
    else if ('result' in part) {
      deferred.push({ result: part.result, position, source: message });
      if (!part.deferred) endStep();
    } else {
      const speaker = ('role' in part && part.role) || role;
      if (turn && turn.role !== speaker) endStep();
      if (!turn) {
        turn = { role: speaker, text: '', calls: [], agent, source: message };
        turns.push(turn);
      }
      turn.source = message;
      if ('text' in part) turn.text += turn.text && part.text ? `\n${part.text}` : part.text;
      else if ('media' in part) turn.media = true;
      else if (role === 'assistant') turn.calls.push(part.call);
      else faults.unread("a tool call is in a message that is not the assistant's");
    }
  }
  endStep();
}

/** What was said and what tools answered, in order. */
export function turnsOf(entries: unknown[], faults: Faults): (Turn | PlacedResult)[] {
  const turns: (Turn | PlacedResult)[] = [];
  const context = new Context(faults);
  const agents = agentsSpeaking(entries, faults);
  let instructions = '';
  for (const [i, entry] of entries.entries()) {
    if (!(PROMPT in object(entry))) faults.position++;
    if (!isObject(entry)) throw new DecodeError(`message ${faults.position} of this transcript is not an object`);
    const found = messagesIn(entry, faults);
    for (const message of (found.length > 0 ? found : [entry]).map(snakeCased)) {
      // Pydantic AI repeats its instructions on every request.
      if (text(message.instructions) && message.instructions !== instructions) {
        instructions = text(message.instructions);
        turns.push({ role: 'system', text: instructions, calls: [], source: message });
      }
      // In some benchmarks the simulated user calls tools too. Those calls are not the agent's.
      if (message.user_tool_calls || message.requestor === 'user')
        faults.ambiguous(
          `its "${message.user_tool_calls ? 'user_tool_calls' : 'requestor'}" says that the user calls tools`,
        );
      else addMessage(turns, message, context, agents[i]);
    }
  }
  return turns;
}
