import { setTimeout as sleep } from 'node:timers/promises';
import { DELETED, type Erasure, isHeldDeleted, PURGE } from '../../archive/deletions.js';
import { setting } from '../../archive/state.js';
import type { Engine } from '../../engine/engine.js';
import type { Work } from '../../otlp/work.js';
import { type Context, reportStoreError, tryStore } from '../context.js';
import type { DataDir } from '../data-dir.js';
import type { Archiver } from '../learning/archiver.js';
import { pacedFinely } from '../scheduling.js';
import type { View } from './view.js';

const PAUSE_MS = 200;
const RETRY_MS = 5000;

/** Takes deleted runs out of the engine at once, and then out of every file of the data directory. */
export class DiskPurge {
  running: Promise<void> | undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly context: Context,
    private readonly data: DataDir,
    private readonly parts: { engine: Engine; archiver: Archiver; view: View },
  ) {}

  erase({ updates }: Erasure): void {
    const { stateLog, archive } = this.data;
    const count = stateLog.state.get(PURGE) ?? 0;
    stateLog.state.write([...updates, setting(PURGE, '', count + 1)]);
    // A label's time is that of its file, so one that comes after this must go to another.
    tryStore(this.context, () => archive.labels.close());
    this.resume();
  }

  /** Goes on with a deletion, if one is not through. */
  resume(): void {
    const { stateLog, registry } = this.data;
    const { engine, archiver } = this.parts;
    if (stateLog.state.get(PURGE) === undefined) return;
    for (const run of engine.erase((each) => isHeldDeleted(stateLog.state.all(DELETED), each))) archiver.drop(run);
    tryStore(this.context, () => registry.purge());
    this.running ??= this.run().finally(() => {
      this.running = undefined;
    });
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    while (this.data.stateLog.state.get(PURGE) !== undefined && !signal.aborted) {
      await this.pass(signal).catch(async (error: unknown) => {
        if (signal.aborted) return;
        reportStoreError(this.context, error);
        await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
      });
    }
  }

  private async pass(signal: AbortSignal): Promise<void> {
    const { stateLog, journal, archive, registry } = this.data;
    const { state } = stateLog;
    // Deletions that come together share a pass.
    await sleep(PAUSE_MS, undefined, { signal });
    const covered = state.get(PURGE);
    journal?.purge();
    registry.purge();
    const files = pacedFinely(until(signal, archive.purge(state.all(DELETED), Date.now())));
    // Both must have ended before another pass may begin.
    for (const part of await Promise.allSettled([files, this.parts.view.purge()]))
      if (part.status === 'rejected') throw part.reason;
    while (journal && !journal.purged) await sleep(PAUSE_MS, undefined, { signal });
    stateLog.compact();
    if (state.get(PURGE) === covered) state.write([setting(PURGE, '', null)]);
    this.context.log.info('deleted runs have left the data directory');
  }
}

function* until(signal: AbortSignal, work: Work<void>): Work<void> {
  for (const _ of work) yield signal.throwIfAborted();
}
