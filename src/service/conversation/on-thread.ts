// Conversations are read on other threads, so that spans do not wait for them and their memory is bounded.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Config } from '../../config/schema.js';
import type { Conversation } from '../../conversation/schema.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { HttpError } from '../http-error.js';
import { oneAtATime } from '../one-at-a-time.js';

export type Job = { run: RunSummary; config: Config };
export type Outcome = Conversation | Pick<HttpError, 'status' | 'message'>;

const THREADS = 3;
const MOST_WAITING = 16;
const HEAP_MB = 512;
const TIME_LIMIT_MS = 25_000;

/** A thread takes most of a second to start, so it stays this long for the next run that somebody opens. */
const IDLE_MS = 60_000;

class Lane {
  waiting = 0;
  private readonly inTurn = oneAtATime();
  private thread: Worker | undefined;
  private idle: NodeJS.Timeout | undefined;

  read(job: Job): Promise<Outcome> {
    this.waiting++;
    return this.inTurn(() => this.onThread(job)).finally(() => this.waiting--);
  }

  private async onThread(job: Job): Promise<Outcome> {
    clearTimeout(this.idle);
    if (!this.thread) {
      const thread = new Worker(new URL('./thread.js', import.meta.url), {
        resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
      });
      this.thread = thread.on('error', () => this.thread === thread && this.stop());
    }
    this.thread.postMessage(job);
    try {
      const [outcome] = await once(this.thread, 'message', { signal: AbortSignal.timeout(TIME_LIMIT_MS) });
      this.thread.unref();
      this.idle = setTimeout(() => this.stop(), IDLE_MS).unref();
      return outcome;
    } catch {
      this.stop();
      // The error could quote a span.
      return { status: 502, message: "the run's traces could not be read in the time and memory that one may take" };
    }
  }

  private stop(): void {
    void this.thread?.terminate();
    this.thread = undefined;
  }
}

const lanes = Array.from({ length: THREADS }, () => new Lane());

export async function fetchConversation(run: RunSummary, config: Config): Promise<Conversation> {
  if (!config.traces.url)
    throw new HttpError(
      404,
      'conversations are not stored; set traces.api and traces.url to fetch them from Jaeger or Tempo',
    );
  const lane = lanes.reduce((a, b) => (b.waiting < a.waiting ? b : a));
  if (lane.waiting >= MOST_WAITING)
    throw new HttpError(503, 'too many conversations are being fetched; try again soon');
  const outcome = await lane.read({ run, config });
  if ('status' in outcome) throw new HttpError(outcome.status, outcome.message);
  return outcome;
}
