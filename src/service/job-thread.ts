import { once } from 'node:events';
import { type ResourceLimits, Worker } from 'node:worker_threads';
import { oneAtATime } from './scheduling.js';

interface Limits {
  /** A job that takes longer fails with an `AbortError`. */
  jobMs?: number;
  /** How long the thread waits for another job. Without it, the thread stays. */
  idleMs?: number;
  memory?: ResourceLimits;
}

/** A thread that answers each message with one, in turn. It starts when it is needed, and anew after a job has failed. */
export class JobThread<Job, Result> {
  /** The jobs that have not ended. */
  waiting = 0;
  private readonly inTurn = oneAtATime();
  private thread: Worker | undefined;
  private idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly script: URL,
    private readonly limits: Limits,
  ) {}

  /** `onTurn` is called as the job's turn comes, and may throw to drop it. */
  run(job: Job, onTurn?: () => void): Promise<Result> {
    this.waiting++;
    return this.inTurn(() => {
      onTurn?.();
      return this.onThread(job);
    }).finally(() => this.waiting--);
  }

  private async onThread(job: Job): Promise<Result> {
    const { jobMs, idleMs, memory } = this.limits;
    clearTimeout(this.idle);
    const thread: Worker =
      this.thread ??
      new Worker(this.script, { resourceLimits: memory }).on('error', () => this.thread === thread && this.stop());
    this.thread = thread;
    try {
      thread.postMessage(job);
      const [result] = await once(thread, 'message', { signal: jobMs ? AbortSignal.timeout(jobMs) : undefined });
      thread.unref();
      if (idleMs !== undefined) this.idle = setTimeout(() => this.stop(), idleMs).unref();
      return result;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  private async stop(): Promise<void> {
    const { thread } = this;
    this.thread = undefined;
    await thread?.terminate();
  }
}
