import { causeOf, InputError } from '../config/input-error.js';
import { JsonBatch } from '../otlp/json-batch.js';
import { object } from '../otlp/json-document.js';
import { DecodeError } from '../otlp/limits.js';
import type { Batch } from '../otlp/span.js';
import { type Chunks, plainBytes } from './chunks.js';
import { jsonDocuments } from './documents.js';
import type { Source } from './sources.js';

export interface ReadHooks {
  /** More bytes of a source were read. */
  progress?(bytes: number): void;
  warn?(message: string): void;
}

class NotSpans extends DecodeError {}

function toBatch(document: unknown): Batch {
  const keys = Object.keys(object(document));
  if (keys.length === 0 || keys.some((key) => /^(?:resourceSpans|resource_spans|batches)$/.test(key))) {
    return new JsonBatch(document);
  }
  throw new NotSpans('not OTLP spans: expected an object with "resourceSpans"');
}

async function* counted(chunks: Chunks, hooks: ReadHooks): Chunks {
  for await (const chunk of chunks) {
    hooks.progress?.(chunk.length);
    yield chunk;
  }
}

/** The export requests in files, one at a time, so that memory does not grow with the input. */
export async function* readBatches(sources: readonly Source[], hooks: ReadHooks = {}): AsyncGenerator<Batch> {
  for (const source of sources) {
    const position = { line: 0 };
    let batches = 0;
    try {
      for await (const document of jsonDocuments(await plainBytes(counted(source.open(), hooks)), position)) {
        yield toBatch(document);
        batches++;
      }
    } catch (error) {
      const message = `${source.name}${position.line ? `:${position.line}` : ''}: ${causeOf(error)}`;
      const foreign = error instanceof NotSpans || /expected an object$/.test(message);
      if (!(source.found && batches === 0 && foreign)) throw new InputError(message);
      hooks.warn?.(`skipped ${message}`);
    }
  }
}
