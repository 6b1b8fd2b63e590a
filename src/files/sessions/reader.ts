// What a reader of one agent's logs declares, and what such readers share.
import type { JsonObject } from '../../otlp/json-document.js';
import { DecodeError } from '../../otlp/limits.js';
import type { MessageContent } from '../drafts.js';
import { Faults, looksLikeCall, quoted } from '../transcripts/faults.js';
import { type Part, partsOf } from '../transcripts/parts.js';
import type { Outcome } from '../transcripts/results.js';
import { Context } from '../transcripts/tools.js';
import type { Reading } from './reading.js';

/** One log that is being read. */
export interface Log {
  read(document: JsonObject): void;
  /** With `cut`, its last line was still being written. */
  end(cut: boolean): void;
}

export interface LogFormat {
  /** Whether a document is surely of this format. */
  claims(document: JsonObject): boolean;
  /** Where a file is only a piece of a log, the folder that holds the whole. */
  folderOf?(path: string): string | undefined;
  open(reading: Reading, path: string): Log;
}

/** Agents add kinds of part with every release, and their calls have known forms. So only a part that looks like one is refused. */
class LogFaults extends Faults {
  override unknownPart(message: string, part: JsonObject): void {
    this[looksLikeCall(part) ? 'unread' : 'ambiguous'](message);
  }

  /** A picture is still noted on its span, and nobody can mend a log that has one. */
  override leftOut(): void {}

  protected override get place(): string {
    return '';
  }
}

/** Gives a reader of content in any provider's form. */
export function contentReader({ warn }: Reading): (content: unknown) => Part[] {
  const faults = Object.assign(new LogFaults(warn), { position: 1 });
  const context = new Context(faults);
  return (content) => {
    const parts = partsOf(content, context);
    faults.settle(
      true,
      parts.flatMap((part) => ('call' in part ? part.call.name : [])),
    );
    return parts;
  };
}

export const unreadLine = (type: string): DecodeError =>
  new DecodeError(`a line of the type ${quoted(type) ?? 'given'} holds a call or a result, and is not read`);

/** Claude Code's words for a turn that its user stopped, which Harbor copies into ATIF. */
export const isInterruption = ({ text }: MessageContent): boolean => text.startsWith('[Request interrupted by user');

/** A command's exit code is left to speak for itself, since 1 from `grep` is an answer. */
export const withExitCode = (code: unknown, output: string): Outcome => ({
  content: `Exit code: ${code}\n${output}`,
  failed: false,
});

export const contentIn = (parts: readonly Part[]): MessageContent => ({
  text: parts.flatMap((part) => ('text' in part ? part.text : [])).join('\n'),
  media: parts.some((part) => 'media' in part) || undefined,
});
