import { parentPort, workerData } from 'node:worker_threads';
import { HttpError } from '../http-error.js';
import { downloadConversation } from './backend.js';
import type { Outcome } from './on-thread.js';

const outcome: Outcome = await downloadConversation(workerData.run, workerData.config).catch((error: unknown) => {
  if (error instanceof HttpError) return { status: error.status, message: error.message };
  throw error;
});
parentPort!.postMessage(outcome);
