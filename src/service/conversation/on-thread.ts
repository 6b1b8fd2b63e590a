// Each conversation is read on a thread of its own, so that spans do not wait for it and its content ends with the thread.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Config } from '../../config/schema.js';
import type { Conversation } from '../../conversation/schema.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { HttpError } from '../http-error.js';
import { oneAtATime } from '../one-at-a-time.js';

export type Outcome = Conversation | Pick<HttpError, 'status' | 'message'>;

const THREADS = 3;
const MOST_WAITING = 16;
const HEAP_MB = 512;
const TIME_LIMIT_MS = 25_000;

const lanes = Array.from({ length: THREADS }, () => ({ inTurn: oneAtATime(), waiting: 0 }));

async function onThread(run: RunSummary, config: Config): Promise<Outcome> {
  const thread = new Worker(new URL('./thread.js', import.meta.url), {
    workerData: { run, config },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  try {
    return (await once(thread, 'message', { signal: AbortSignal.timeout(TIME_LIMIT_MS) }))[0];
  } catch {
    // The error could quote a span.
    return { status: 502, message: "the run's traces could not be read in the time and memory that one may take" };
  } finally {
    await thread.on('error', () => {}).terminate();
  }
}

export async function fetchConversation(run: RunSummary, config: Config): Promise<Conversation> {
  if (!config.traces.url)
    throw new HttpError(
      404,
      'conversations are not stored; set traces.api and traces.url to fetch them from Jaeger or Tempo',
    );
  const lane = lanes.reduce((a, b) => (b.waiting < a.waiting ? b : a));
  if (lane.waiting >= MOST_WAITING)
    throw new HttpError(503, 'too many conversations are being fetched; try again soon');
  lane.waiting++;
  const outcome = await lane.inTurn(() => onThread(run, config)).finally(() => lane.waiting--);
  if ('status' in outcome) throw new HttpError(outcome.status, outcome.message);
  return outcome;
}
