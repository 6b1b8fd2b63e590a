import { constants, getPriority, setPriority } from 'node:os';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import type { Config } from '../config/schema.js';
import type { RebuildResult, Stores } from '../rebuild/job.js';

const HEAP_MB = 1024;
const TIME_LIMIT_MS = 1_800_000;

/** A module that calls `doJob`, and what it needs to open the stores. */
export interface ThreadEntry {
  script: URL;
  place: unknown;
}

/** The work that reads the whole archive: what each takes, and gives. */
interface Jobs {
  rebuild: [{ force: boolean }, RebuildResult];
  report: [unknown, string];
}

type Job = { [Name in keyof Jobs]: { name: Name } & Jobs[Name][0] }[keyof Jobs];

/** Does a job on a thread of its own, so that spans do not wait for it. */
export function onThread<Given extends Job>(
  { script, place }: ThreadEntry,
  config: Config,
  job: Given,
  signal: AbortSignal,
): Promise<Jobs[Given['name']][1]> {
  if (signal.aborted) throw new Error('the service is stopping');
  const worker = new Worker(script, {
    workerData: { job, config, place },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  const stop = (): void => void worker.terminate();
  const timer = setTimeout(stop, TIME_LIMIT_MS);
  signal.addEventListener('abort', stop);
  return new Promise((resolve, reject) => {
    worker.once('message', resolve).once('error', reject);
    worker.once('exit', () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
      reject(new Error('it was stopped before it finished'));
    });
  });
}

/** The thread's side. */
export async function doJob<Place>(open: (config: Config, place: Place) => Stores | Promise<Stores>): Promise<void> {
  // On Linux a priority belongs to the thread. Elsewhere it would slow the whole service.
  if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
  const { job, config, place } = workerData as { job: Job; config: Config; place: Place };
  const stores = await open(config, place);
  if (job.name === 'rebuild') {
    const { rebuild } = await import('../rebuild/rebuild.js');
    parentPort!.postMessage(await rebuild({ config, force: job.force }, stores));
  } else {
    const [{ loadHistory }, { reportOnCurrent }] = await Promise.all([
      import('../rebuild/history.js'),
      import('../report/current.js'),
    ]);
    const { runs } = await loadHistory(
      config,
      stores.archive,
      () => false,
      () => {},
    );
    parentPort!.postMessage(reportOnCurrent(stores.registry, runs, config));
  }
}
