// What happens to the things in a conversation that the reader does not understand.
import { isObject, type JsonObject, text } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import { snakeCase, type Warn } from '../exports/exported.js';

/** Each level of nesting copies what is in it, so the levels are bounded to keep the work linear. */
export const MAX_DEPTH = 16;

/** Fields in which libraries describe a message or a part. Nothing runs what they hold. */
const DESCRIPTIVE =
  /(?:^|_)(?:metadata|usage|details|options|annotations|citations?|logprobs|signatures?|reasoning|thinking_blocks|cache_control|cache_breakpoint|provider_data|specific_fields|extras|extra_content|filter_results|audio|images|parsed|artifact|caller|container|context_management|workspace_ref|failed_attempts|tool_kind|parent_tool_use_id)$|^__/;
const ABOUT_TOOLS =
  /(?:^|_)(?:tool\w*|calls?|functions?|invocations?|actions?|args|arguments|param(?:eter)?s|results?|outputs?|responses?)$|(?:^|_)(?:tool|call|function)_/;

export const isEmpty = (value: unknown): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0);

const holdsObjects = (value: unknown): boolean =>
  Array.isArray(value) ? value.some((item) => typeof item === 'object') : isObject(value);

/** A kind or a key for an error message. Anything but a short word may be content. */
export const quoted = (word: string): string | undefined => (/^[\w.-]{1,40}$/.test(word) ? `"${word}"` : undefined);

const CALL_WORD = /tool|function|call|invo[ck]|^arg(?:ument)?s$/i;

/** Whether something of an unknown form has the words of a call or a result, or a call's name and input, at any depth. */
export function looksLikeCall(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const fields = Object.entries(value).filter(([key, inner]) => !isEmpty(inner) && !DESCRIPTIVE.test(key));
  const { type, name } = value as JsonObject;
  if (depth > MAX_DEPTH || CALL_WORD.test(text(type)) || (text(name) && fields.some(([, inner]) => isObject(inner))))
    return true;
  return fields.some(([key, inner]) => CALL_WORD.test(key) || looksLikeCall(inner, depth + 1));
}

/** Whatever could hide a call or a result is an error. Only the reader of a file is given `warn`, and may take a likely reading. */
export class Faults {
  /** Of the message that is being read, from 1. It is 0 in the request around the messages. */
  position = 0;
  /** The fields of that message that hold objects under a name that says nothing of them. */
  private readonly unknown: { message: string; value: unknown }[] = [];

  constructor(private readonly warn?: Warn) {}

  /** Something is left out that can hold no call. */
  leftOut(message: string): void {
    this.warn?.(message);
  }

  /** Something has a likely reading, which is good enough for a file. */
  ambiguous(message: string): void {
    if (this.warn) this.warn(message);
    else this.unread(message);
  }

  /** Something that could hold a call or a result cannot be read. */
  unread(message: string): never {
    throw new DecodeError(this.place + message);
  }

  protected get place(): string {
    return this.position ? `message ${this.position}: ` : 'the request: ';
  }

  unknownPart(message: string, _part: JsonObject): void {
    this.unread(message);
  }

  /** Call with what a message gave. Its unknown fields may be left out if it said something else, and they only repeat its calls. */
  settle(saidAnything: boolean, tools: readonly string[]): void {
    for (const { message, value } of this.unknown.splice(0)) {
      const hidesCall = looksLikeCall(value) && !tools.some((name) => JSON.stringify(value).includes(name));
      this[hidesCall || !saidAnything ? 'unread' : 'ambiguous'](message);
    }
  }

  /** Reports the fields, beyond those that were `read`, whose names speak of tools. */
  toolFields(fields: JsonObject, read?: RegExp): void {
    this.fields(fields, read, false);
  }

  /** Reports those too that hold objects under any other name. */
  otherFields(fields: JsonObject, read?: RegExp): void {
    this.fields(fields, read, true);
  }

  private fields(fields: JsonObject, read: RegExp | undefined, anyName: boolean): void {
    for (const key in fields) {
      const value = fields[key];
      if ((typeof value !== 'object' && typeof value !== 'string') || read?.test(key) || isEmpty(value)) continue;
      const named = ABOUT_TOOLS.test(snakeCase(key));
      if (!(named || (anyName && holdsObjects(value))) || DESCRIPTIVE.test(key)) continue;
      const message = `the field ${quoted(key) ?? 'with an unknown name'} is not read`;
      // Around the messages, a file has fields of its own, such as a benchmark's results.
      if (!this.warn || !this.position) this.ambiguous(message);
      else if (named) this.unread(message);
      else this.unknown.push({ message, value });
    }
  }
}
