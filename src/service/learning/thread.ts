import { constants, getPriority, setPriority } from 'node:os';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { DELETED, isPackedDeleted } from '../../archive/deletions.js';
import { missingKeysIn } from '../../archive/missing-keys.js';
import { RELEASES } from '../../archive/registry-releases.js';
import { type State, stateOf, type Update } from '../../archive/state.js';
import type { Config } from '../../config/schema.js';
import { isWithin, type Within } from '../../insights/runs/filter.js';
import { type Damage, type OnDamage, summed } from '../../store/damage.js';
import type { RebuildResult, Stores } from '../../training/rebuild/job.js';
import type { Review } from '../../training/releases/review.js';
import type { OpenRuns } from '../../training/releases/runs.js';
import type { Context } from '../context.js';

const HEAP_MB = 1024;
const TIME_LIMIT_MS = 1_800_000;

/** A module that calls `runJob`, and what it needs to open the stores. */
export interface ThreadEntry {
  script: URL;
  location: unknown;
  state: State;
}

/** The work that reads the whole archive. */
type Job =
  | { name: 'rebuild'; force: boolean }
  | { name: 'report'; services: Within['services'] }
  | { name: 'keys' }
  | { name: 'releases'; present: OpenRuns };
type Results = { rebuild: RebuildResult; report: string; keys: string[]; releases: Review };

/** Does a job on a thread of its own, so that spans do not wait for it. */
export function onThread<Given extends Job>(
  { script, location, state }: ThreadEntry,
  context: Context,
  job: Given,
  signal: AbortSignal,
): Promise<Results[Given['name']]> {
  if (signal.aborted) throw new Error('the service is stopping');
  const worker = new Worker(script, {
    workerData: { job, config: context.config, location, records: state.dump(RELEASES, DELETED) },
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  const stop = (): void => void worker.terminate();
  const timer = setTimeout(stop, TIME_LIMIT_MS);
  signal.addEventListener('abort', stop);
  return new Promise((resolve, reject) => {
    worker
      .once('error', reject)
      .once('message', ({ result, damage }: { result: Results[Given['name']]; damage: Damage[] }) => {
        damage.forEach(context.onDamage);
        resolve(result);
      });
    worker.once('exit', () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
      reject(new Error('it was stopped before it finished'));
    });
  });
}

/** A store may hold a deleted run for a while yet. */
function withoutDeleted({ archive, ...others }: Stores, state: State): Stores {
  const isDeleted: Stores['isDeleted'] = (run) => isPackedDeleted(state.all(DELETED), run);
  async function* readRuns() {
    for await (const run of archive.readRuns()) if (!isDeleted!(run)) yield run;
  }
  return { ...others, isDeleted, archive: { readRuns, readLabels: () => archive.readLabels() } };
}

/** The thread's side. */
export async function runJob<Location>(
  open: (config: Config, location: Location, state: State, onDamage: OnDamage) => Stores | Promise<Stores>,
): Promise<void> {
  // On Linux a priority belongs to the thread. Elsewhere it would slow the whole service.
  if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
  const { job, config, location, records } = workerData as {
    job: Job;
    config: Config;
    location: Location;
    records: Update[];
  };
  const found: Damage[] = [];
  const onDamage: OnDamage = (damage) => found.push(damage);
  const answer = (result: unknown): void => parentPort!.postMessage({ result, damage: summed(found) });
  const state = stateOf(records);
  const stores = withoutDeleted(await open(config, location, state, onDamage), state);
  if (job.name === 'rebuild') {
    const { rebuild } = await import('../../training/rebuild/rebuild.js');
    answer(await rebuild({ config, force: job.force }, stores));
  } else if (job.name === 'releases') {
    const { reviewReleases } = await import('../../training/releases/review.js');
    answer(await reviewReleases(config, stores, job.present));
  } else if (job.name === 'keys') answer(await missingKeysIn(stores.archive.readRuns(), config.keyring, onDamage));
  else {
    const { loadHistory } = await import('../../training/rebuild/history.js');
    const { reportOnCurrent } = await import('../../ui/report/page.js');
    const { runs } = await loadHistory(config, stores);
    answer(reportOnCurrent(stores.registry, runs, config, (service) => isWithin(job, { service })));
  }
}
