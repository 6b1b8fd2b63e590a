import { Worker } from 'node:worker_threads';
import type { Calls } from './calls.js';

export type Question = { name: keyof Calls; args: unknown[] };
export type Answer = { result: unknown } | { cause: string; damaged: boolean; fatal: boolean };

export type Ask = <Name extends keyof Calls>(
  name: Name,
  ...args: Parameters<Calls[Name]>
) => Promise<ReturnType<Calls[Name]>>;

/** The database's thread, from its start until it fails or is closed. libsql lets go of a file only as its thread ends. */
export class Connection {
  /** Why it is of no more use. */
  ended: { cause: string; damaged: boolean } | undefined;
  private readonly worker: Worker;
  /** It answers in turn. */
  private readonly waiting: { resolve(result: never): void; reject(error: Error): void }[] = [];

  constructor(path: string) {
    this.worker = new Worker(new URL('./thread.js', import.meta.url), {
      workerData: path,
      resourceLimits: { maxYoungGenerationSizeMb: 8 },
    })
      .on('message', (answer: Answer) => {
        if ('result' in answer) this.waiting.shift()?.resolve(answer.result as never);
        else if (answer.fatal) this.end(answer.cause, answer.damaged);
        else this.waiting.shift()?.reject(new Error(answer.cause));
      })
      .on('error', ({ message }) => this.end(message));
  }

  readonly ask: Ask = (name, ...args) =>
    new Promise((resolve, reject) => {
      if (this.ended) throw new Error(this.ended.cause);
      this.worker.postMessage({ name, args } satisfies Question);
      this.waiting.push({ resolve, reject });
    });

  async close(): Promise<void> {
    this.end('the service is stopping');
    await this.worker.terminate();
  }

  private end(cause: string, damaged = false): void {
    this.ended ??= { cause, damaged };
    for (const { reject } of this.waiting.splice(0)) reject(new Error(cause));
  }
}
