// Finds the messages in what a provider's API takes or returns, and groups them into turns.
import { plainWord } from '../config/word.js';
import { isObject, type JsonObject, object, text } from '../otlp/json-document.js';
import { DecodeError } from '../otlp/limits.js';
import type { Call } from '../steps/reading.js';
import { listed, snakeCased, type Warn } from './exported.js';
import { flaggedFailed, type Part, partsOf, type Result, resultText } from './transcript-parts.js';

export interface Turn {
  role: string;
  text: string;
  calls: Call[];
  /** It holds a picture, a sound or a file. */
  media?: true;
  /** The message that ended the turn, which may state the model, the usage and why it stopped. */
  source: JsonObject;
}

const ROLES = ['system', 'developer', 'user', 'assistant', 'model', 'tool', 'function'];
const ITEM = /^(?:reasoning|item_reference|compaction|mcp_\w+)$|_call(?:_output|_result)?$/;
const INHERITED = /^(?:usage(?:_metadata)?|(?:stop|finish)_reason|incomplete_details|model(?:_version)?)$/;
const MAX_PADDING = 1_000_000;

/** The messages of an entry that is one, or is a response around some. They inherit its usage and finish reason. */
export function unwrapped(entry: unknown): JsonObject[] {
  if (!isObject(entry)) return [];
  if ('role' in entry || Array.isArray(entry.parts) || ITEM.test(text(entry.type))) return [entry];
  const { message, output, choices, candidates, content } = entry;
  const inner = [message ?? output ?? listed(choices ?? candidates)[0] ?? content].flat();
  const found = inner.map(unwrapped);
  if (found.every((some) => some.length === 0)) return [];
  const shared = Object.fromEntries(Object.entries(snakeCased(entry)).filter(([key]) => INHERITED.test(key)));
  // An item of an unknown kind stays, to be warned of.
  return found
    .flatMap((some, i) => (some.length > 0 ? some : [inner[i]]))
    .map((each) => ({ ...shared, ...snakeCased(each) }));
}

const isReply = (entry: unknown): boolean => /^(?:assistant|model)$/.test(text(object(entry).role));

/** The entries of a request, with its system prompt before them and any response after. Nothing, if it is no chat. */
export function entriesOf(document: JsonObject): unknown[] | undefined {
  const request = snakeCased(document.request ?? object(document.input).inputBodyJson);
  const given = { ...snakeCased(document.config), ...request, ...snakeCased(document) };
  const holdsMessages = (value: unknown): boolean => listed(value).some((entry) => unwrapped(entry).length > 0);
  const prompt =
    holdsMessages(given.output) && text(given.input) ? [{ role: 'user', content: given.input }] : undefined;
  const list = Array.isArray(given.messages)
    ? given.messages
    : [given.contents, given.history, given.input, request.input, given.items, given.data, prompt].find(holdsMessages);
  if (!Array.isArray(list)) return undefined;
  // OpenAI's API lists items newest first unless it is asked not to.
  const opens = (entry: unknown): boolean => /^(?:user|system|developer)$/.test(text(object(entry).role));
  const entries = given.object === 'list' && !opens(list[0]) && opens(list.at(-1)) ? list.toReversed() : list;
  const system = given.system ?? given.system_instruction ?? given.instructions;
  const response = given.response ?? object(given.output).outputBodyJson ?? document;
  return [
    ...(system ? [{ role: 'system', content: object(system).parts ?? system }] : []),
    ...entries,
    ...(isReply(entries.at(-1)) ? [] : unwrapped(response)),
  ];
}

function readMessage(message: JsonObject, role: string, warn: Warn): Part[] {
  const content = message.parts ?? message.content ?? message.refusal;
  if (role === 'tool' || role === 'function') {
    const inner = Array.isArray(content) ? partsOf(content, () => {}) : [];
    if (inner.some((part) => 'result' in part)) return partsOf(content, warn);
    const result = { id: text(message.tool_call_id), name: text(message.name), content: resultText(content) };
    return [{ result: { ...result, content: padded(result.content, message), failed: flaggedFailed(message) } }];
  }
  const calls = message.function_call ? [message.function_call] : (message.tool_calls ?? []);
  if (!Array.isArray(calls) || !calls.every(isObject)) throw new DecodeError('"tool_calls" must be a list of objects');
  const parts =
    typeof content === 'object' ? partsOf(content, warn) : [{ text: padded(String(content ?? ''), message) }];
  if (calls.length === 0) return parts;
  const plain = calls.map((call) => ({ ...call, ...object(call.custom), type: 'tool_call' }));
  // Some libraries give the calls both as parts and as a list.
  return [...parts.filter((part) => !('call' in part)), ...partsOf(plain, warn)];
}

/** Where a text was cut and its message states the `length`, spaces make up the size. */
const padded = (content: string, { length }: JsonObject): string =>
  content.padEnd(Math.min(Number(length) || 0, MAX_PADDING));

function roleOf(message: JsonObject): string {
  // Gemini lets the user's role go unsaid. Responses items have none.
  if (message.role === undefined && message.parts) return 'user';
  if (message.role === undefined && message.type) return 'item';
  const role = plainWord(text(message.role));
  if (!ROLES.includes(role))
    throw new DecodeError(`a message of this transcript has a role other than ${ROLES.join(', ')}`);
  return role;
}

/** One reply can be several entries: Responses items, Gemini's streamed contents, or blocks under one message id. */
const continues = ({ role, source }: Turn, given: string, message: JsonObject): boolean =>
  role === 'assistant' &&
  (given === 'item' ||
    given === 'model' ||
    (given === 'assistant' && (!source.role || (Boolean(source.id) && source.id === message.id))));

/** What was said and what tools answered, in order. */
export function turnsOf(entries: unknown[], warn: Warn): (Turn | Result)[] {
  const turns: (Turn | Result)[] = [];
  for (const [index, entry] of entries.entries()) {
    if (!isObject(entry)) throw new DecodeError(`message ${index + 1} of this transcript is not an object`);
    const found = unwrapped(entry);
    for (const message of (found.length > 0 ? found : [entry]).map(snakeCased)) {
      // In some benchmarks the simulated user calls tools too. Those calls are not the agent's.
      if (message.user_tool_calls || message.requestor === 'user') continue;
      const given = roleOf(message);
      const role = given === 'item' || given === 'model' ? 'assistant' : given;
      const parts = given === 'item' ? partsOf(message, warn) : readMessage(message, role, warn);
      if (parts.length === 0 && given !== 'item') parts.push({ text: '' });
      const last = turns.at(-1);
      let turn = last && 'role' in last && continues(last, given, message) ? last : undefined;
      // A user's words follow the results that they were sent with.
      if (role !== 'assistant') parts.sort((a, b) => Number('result' in b) - Number('result' in a));
      for (const part of parts) {
        if ('result' in part) {
          turns.push(part.result);
          turn = undefined;
          continue;
        }
        if (!turn) {
          turn = { role, text: '', calls: [], source: message };
          turns.push(turn);
        }
        turn.source = message;
        if ('text' in part) turn.text += turn.text && part.text ? `\n${part.text}` : part.text;
        else if ('media' in part) turn.media = true;
        else if (role === 'assistant') turn.calls.push(part.call);
        else warn("a tool call is in a message that is not the assistant's", true);
      }
    }
  }
  return turns;
}
