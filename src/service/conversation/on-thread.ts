// Conversations are read on other threads, so that spans do not wait for them and their memory is bounded.
import type { Config } from '../../config/schema.js';
import type { Conversation } from '../../conversation/schema.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { HttpError } from '../http-error.js';
import { JobThread } from '../job-thread.js';

export type Job = { run: RunSummary; config: Config };
export type Outcome = Conversation | Pick<HttpError, 'status' | 'message'>;

const THREADS = 3;
const MOST_WAITING = 16;
const HEAP_MB = 512;
const TIME_LIMIT_MS = 25_000;

/** A thread takes most of a second to start, so it stays this long for the next run that somebody opens. */
const IDLE_MS = 60_000;

const limits = { jobMs: TIME_LIMIT_MS, idleMs: IDLE_MS, memory: { maxOldGenerationSizeMb: HEAP_MB } };
const script = new URL('./thread.js', import.meta.url);
const threads = Array.from({ length: THREADS }, () => new JobThread<Job, Outcome>(script, limits));

export async function fetchConversation(run: RunSummary, config: Config): Promise<Conversation> {
  if (!config.traces.url)
    throw new HttpError(
      404,
      'conversations are not stored; set traces.api and traces.url to fetch them from Jaeger or Tempo',
    );
  const thread = threads.reduce((a, b) => (b.waiting < a.waiting ? b : a));
  if (thread.waiting >= MOST_WAITING)
    throw new HttpError(503, 'too many conversations are being fetched; try again soon');
  const outcome = await thread.run({ run, config }).catch(() => {
    // The error could quote a span.
    throw new HttpError(502, "the run's traces could not be read in the time and memory that one may take");
  });
  if ('status' in outcome) throw new HttpError(outcome.status, outcome.message);
  return outcome;
}
