import { parentPort } from 'node:worker_threads';
import { HttpError } from '../http-error.js';
import { downloadConversation } from './backend.js';
import type { Job, Outcome } from './on-thread.js';

parentPort!.on('message', async ({ run, config }: Job) => {
  const outcome: Outcome = await downloadConversation(run, config).catch((error: unknown) => {
    if (error instanceof HttpError) return { status: error.status, message: error.message };
    throw error;
  });
  parentPort!.postMessage(outcome);
});
