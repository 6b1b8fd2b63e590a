import { Engine } from '../engine/engine.js';
import { type RunStatus, statusIn } from '../engine/runs/status.js';
import { decodeBatch } from '../otlp/batch.js';
import { decodingLogs } from '../otlp/logs.js';
import { finish } from '../otlp/work.js';
import { configFrom, modelsFrom, type ScoringOptions } from './options.js';

export type { AgentFsmConfig, AgentFsmModel } from './options.js';
export type { RunStatus };

export interface EngineOptions extends ScoringOptions {
  /** Called when a span could not be scored, and so went on as it came. The default is a process warning. */
  onError?(error: Error): void;
}

/**
 * Scores OTLP trace export requests in your own process, as `agent-fsm serve` does. It remembers runs from one request to
 * the next, and neither stores nor sends anything. A bad model, config or request throws an error that names the cause.
 *
 * @example
 * const engine = new AgentFsmEngine({ model: 'model.json' });
 * const scored = engine.score(body, 'protobuf');
 */
export class AgentFsmEngine {
  private readonly engine: Engine;

  constructor({ model, config: given, onError = (error) => process.emitWarning(error) }: EngineOptions = {}) {
    const config = configFrom(given);
    this.engine = new Engine(config, modelsFrom(model ?? config.model), { failed: (error) => onError(error as Error) });
  }

  /** The request with `agent_fsm.*` attributes on its spans, in the same encoding. Runs close by `now`, in milliseconds. */
  score(request: Uint8Array | string, encoding: 'protobuf' | 'json', now = Date.now()): Buffer {
    const batch = decodeBatch(Buffer.from(request), encoding);
    return batch.encode(this.engine.process(batch.spans, now));
  }

  /** Reads the messages and evaluations in an OTLP logs request, whether it comes before its spans or after them. */
  readLogs(request: Uint8Array | string, encoding: 'protobuf' | 'json', now = Date.now()): void {
    finish(this.engine.readingLogs(finish(decodingLogs(Buffer.from(request), encoding)), now));
  }

  /** The run with this conversation id or trace id. */
  getRun(id: string): RunStatus | undefined {
    return statusIn(this.engine.runs, id);
  }
}
