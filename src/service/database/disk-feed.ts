import type { Archive } from '../../archive/archive.js';
import { digestOf } from '../../archive/deletions.js';
import type { PackedRun } from '../../archive/packed-run.js';
import type { Outcome } from '../../config/outcome.js';
import type { Batch } from '../../database/write.js';
import type { Run } from '../../engine/runs/run.js';
import type { Runs } from '../../engine/runs/runs.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import type { LabelChanges } from '../../files/labels.js';
import type { Context } from '../context.js';
import type { Archiver, ArchiveWriter } from '../learning/archiver.js';
import { pacedFinely } from '../scheduling.js';
import type { Feed, Sink } from './view.js';

/** Beyond this, what waits for the database is dropped, and read from the archive instead. */
const MOST_WAITING = 50_000;
const WRITTEN_AT_ONCE = 500;

/** Writes to the archive, and fills the database: from there with what it has missed, and then as runs change. */
export class DiskFeed implements Feed, ArchiveWriter {
  progress = 'it is being opened';
  private runs: NonNullable<Batch['runs']>[number][] = [];
  private labels = new Map<string, [id: string, outcome: Outcome | null, at: number]>();
  private read = new Map<string, number>();
  /** The archive or the engine may have something that is neither in the database nor waiting here. */
  private missing = true;

  constructor(
    private readonly context: Context,
    private readonly dataDir: string,
    private readonly archive: Archive,
    private readonly live: () => { archiver: Archiver; runs: Runs },
  ) {}

  addRun(run: PackedRun): void {
    this.archive.addRun(run);
  }

  addLabels(labels: LabelChanges): void {
    this.archive.addLabels(labels);
    for (const [id, outcome] of labels) this.labels.set(id, [id, outcome, Date.now()]);
    this.keepToLimit();
  }

  putSummary(summary: RunSummary): void {
    this.runs.push(JSON.stringify(summary));
    this.keepToLimit();
  }

  dropSummary({ key, firstSeen }: Run): void {
    this.runs.push({ digest: digestOf(key), since: firstSeen });
  }

  begin(files: Map<string, number>): void {
    [this.read, this.missing] = [files, true];
  }

  async catchUp(sink: Sink): Promise<void> {
    const { archiver, runs: held } = this.live();
    do {
      if (this.missing) {
        this.missing = false;
        await this.load(sink);
        archiver.restore(held);
      }
      for (const work = archiver.summarising(); !(await pacedFinely(some(work))); )
        await sink.write({ runs: this.runs.splice(0, 2 * WRITTEN_AT_ONCE) });
    } while (this.missing);
    const [runs, labels, files] = [this.runs.splice(0), [...this.labels.values()], this.files()];
    this.labels.clear();
    while (runs.length > WRITTEN_AT_ONCE) await sink.write({ runs: runs.splice(0, WRITTEN_AT_ONCE) });
    const sizes = files.map(({ name, segment }) => [name, segment.bytes] as const);
    if (runs.length + labels.length === 0 && String(sizes) === String([...this.read])) return;
    await sink.write({ runs, labels, files: sizes });
    this.read = new Map(sizes);
  }

  private files() {
    return (['labels', 'runs'] as const).flatMap((store) =>
      this.archive[store].segments.map((segment) => ({
        store,
        segment: { ...segment },
        name: `${store} ${segment.id}`,
      })),
    );
  }

  private async load(sink: Sink): Promise<void> {
    const { archive, keyring } = this.context.config;
    const all = this.files();
    const changed = all.map(({ name, segment }) => this.read.get(name) !== segment.bytes);
    // The last word on an id stands, so the labels that follow a file which has changed are read again too.
    const unread = all.filter(({ store }, i) => (store === 'labels' ? changed.lastIndexOf(true, i) >= 0 : changed[i]));
    for (const { name } of unread) this.read.delete(name);
    for (const [done, { store, segment, name }] of unread.entries()) {
      this.progress = `it has read ${done} of ${unread.length} files of the archive`;
      const file = { dataDir: this.dataDir, config: { archive, keyring }, store, segment };
      const { damage, ...written } = await sink.ask('load', file, [...this.read.set(name, segment.bytes)]);
      damage.forEach(this.context.onDamage);
      sink.note(written);
    }
    this.progress = 'it is taking in the latest runs';
  }

  private keepToLimit(): void {
    if (this.runs.length + this.labels.size <= MOST_WAITING) return;
    [this.runs, this.labels, this.missing] = [[], new Map(), true];
  }
}

/** Does a part of some work, and says whether that was the last. */
function* some(work: Generator<void, void>): Generator<void, boolean> {
  for (let count = 0; count < WRITTEN_AT_ONCE; count++) {
    if (work.next().done) return true;
    yield;
  }
  return false;
}
