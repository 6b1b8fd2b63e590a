import { constants, setPriority } from 'node:os';
import { parentPort, workerData } from 'node:worker_threads';
import type { RebuildJob } from './job.js';
import { rebuild } from './rebuild.js';

// On Linux a priority belongs to the thread. Elsewhere it would slow the whole service.
if (process.platform === 'linux') setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
parentPort!.postMessage(await rebuild(workerData as RebuildJob));
