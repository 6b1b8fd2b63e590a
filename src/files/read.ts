import { causeOf, InputError } from '../config/input-error.js';
import type { Additions, Batch, LogEvent } from '../otlp/span.js';
import type { Chunks } from './chunks.js';
import { batchesIn, type Position, sessionBatches } from './formats.js';
import { mayHoldLogs } from './other-signals.js';
import { Sessions } from './sessions/index.js';
import { NotSpans, Omissions, repeatsAmong, Unavailable } from './skipped.js';
import type { Source } from './sources.js';

export interface ReadHooks {
  /** More bytes of a source were read. */
  progress?(bytes: number): void;
  warn?(message: string): void;
  /** A damaged file gives what it can, with a warning. */
  tolerant?: boolean;
}

async function* counted(chunks: Chunks, hooks: ReadHooks): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    hooks.progress?.(chunk.length);
    yield chunk;
  }
}

/** Some damage shows only when the whole of a request is decoded, to be written as JSON. */
function encodeNaming(source: Source, batch: Batch, additions: Additions): Buffer {
  try {
    return batch.encode(additions);
  } catch (error) {
    throw new InputError(`${source.name}: ${causeOf(error)}`);
  }
}

/** The export requests in files, one at a time, so that memory does not grow with the input. */
export async function* readBatches(sources: readonly Source[], hooks: ReadHooks = {}): AsyncGenerator<Batch> {
  const print = (message: string): void => hooks.warn?.(message);
  const omissions = new Omissions(print);
  const isRepeat = repeatsAmong(sources.map((source) => source.name));
  let name = '';
  const warn = (message: string): void => omissions.warn(message, name, position.line);
  const sessions = new Sessions(warn);
  const position: Position = { line: 0, transcripts: 0, warn, sessions };
  for (const source of sources) {
    let batches = 0;
    [name, position.line] = [source.name, 0];
    sessions.beginFile(name);
    if (source.found && isRepeat(name)) {
      omissions.skip(name);
      continue;
    }
    try {
      for await (const batch of batchesIn(counted(source.open(), hooks), position)) {
        yield { spans: batch.spans, logs: batch.logs, encode: (additions) => encodeNaming(source, batch, additions) };
        batches++;
      }
    } catch (error) {
      const message = `${name}${position.line ? `:${position.line}` : ''}: ${causeOf(error)}`;
      if (source.found && batches === 0 && !sessions.claimed && error instanceof NotSpans) omissions.skip(name);
      else if (hooks.tolerant || error instanceof Unavailable) print(`skipped ${message}`);
      else throw new InputError(message);
    }
  }
  sessions.end();
  yield* sessionBatches(sessions);
  omissions.end();
  const { unreadSubagents } = sessions.reading;
  if (unreadSubagents > 0)
    print(
      `the logs of ${unreadSubagents} of the sub-agents that these sessions started were not read; name the folder that holds them`,
    );
}

/** The log events of the sources that can be read twice. A fault is left for the reading of their spans to report. */
export async function* readLogsAhead(sources: readonly Source[]): AsyncGenerator<readonly LogEvent[]> {
  for (const source of sources) {
    if (source.size === 0 || !(await mayHoldLogs(source.open()).catch(() => false))) continue;
    for await (const { logs } of readBatches([source], { tolerant: true })) if (logs?.length) yield logs;
  }
}
