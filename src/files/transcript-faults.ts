// What happens to the things in a conversation that the reader does not understand.
import { isObject, type JsonObject } from '../otlp/json-document.js';
import { DecodeError } from '../otlp/limits.js';
import { snakeCase, type Warn } from './exported.js';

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

/** The reader of a file is given `warn`, and goes on. Without it, whatever could hide a call is an error. */
export class Faults {
  /** Of the message that is being read, from 1. It is 0 in the request around the messages. */
  position = 0;

  constructor(private readonly warn?: Warn) {}

  /** Something is left out that can hold no call. */
  leftOut(message: string): void {
    this.warn?.(message);
  }

  /** Something has a likely reading, which is good enough for a file. */
  ambiguous(message: string): void {
    if (!this.warn) throw new DecodeError(`${this.position ? `message ${this.position}` : 'the request'}: ${message}`);
  }

  /** Something is left out that could hold a call or a result. */
  unread(message: string): void {
    this.ambiguous(message);
    this.leftOut(message);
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
      // Around the messages, a file has fields of its own, such as a benchmark's results.
      this[named && this.position ? 'unread' : 'ambiguous'](
        `the field ${quoted(key) ?? 'with an unknown name'} is not read`,
      );
    }
  }
}
