import { HttpError } from '../http-error.js';
import { JobThread } from '../job-thread.js';

export const THREAD_CODINGS = ['zstd', 'snappy', 'x-snappy-framed', 'lz4'] as const;
export type ThreadCoding = (typeof THREAD_CODINGS)[number];

export interface Job {
  coding: ThreadCoding;
  bytes: Uint8Array;
  limit: number;
}

/** Neither field is set if the body is larger than the limit. */
export interface Outcome {
  body?: Uint8Array;
  error?: Error;
}

const SCRIPT = new URL('./decompressor-thread.js', import.meta.url);
const LONGEST_JOB_MS = 5000;

/** Decompresses what zlib cannot, one body at a time. These decoders cannot pause, so they get a thread of their own. */
export class Decompressor {
  private readonly thread = new JobThread<Job, Outcome>(SCRIPT, { jobMs: LONGEST_JOB_MS });

  constructor(private readonly maxWaitSeconds: number) {}

  run(job: Job): Promise<Outcome> {
    const since = performance.now();
    const checkWait = (): void => {
      if (performance.now() - since > 1000 * this.maxWaitSeconds)
        throw new HttpError(503, 'overloaded: requests wait too long to be decompressed (limits.queue_seconds)', '1');
    };
    return this.thread.run(job, checkWait).catch((error: Error) => {
      if (error.name !== 'AbortError') throw error;
      throw new HttpError(503, `the body took too long to decompress as ${job.coding}`, '1');
    });
  }
}
