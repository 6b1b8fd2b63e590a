import type { Outcome } from '../config/outcome.js';
import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import type { Work } from '../otlp/work.js';
import type { OnDamage } from '../store/damage.js';
import { jsonWithLog, type Segment, SegmentLog } from '../store/segments.js';
import { isLabelList, isPackedRun, type PackedRun, sealedLogOf } from './packed-run.js';
import type { RunEntry } from './run-entry.js';

const DAY = 86_400_000;
const SEGMENT_BYTES = 8 * 1024 * 1024;

/** Past runs and their labels, in the data directory. Both only grow, and the last word on a run or an id stands. */
export class Archive {
  /** Hears of all that is added. */
  follower: { add(run: RunEntry): void; addLabels(labels: [id: string, outcome: Outcome][]): void } | undefined;
  private readonly runs: SegmentLog;
  private readonly labels: SegmentLog;
  /** The segments that earlier releases wrote, and that have yet to be sealed. */
  private readonly exposed: Segment[];

  constructor(
    dataDir: string,
    private readonly config: Pick<Config, 'archive' | 'keyring'>,
    onDamage: OnDamage = () => {},
  ) {
    const segmentBytes = Math.min(SEGMENT_BYTES, config.archive.max_bytes / 8);
    this.runs = new SegmentLog(dataDir, { store: 'archive', version: 4 }, segmentBytes, onDamage);
    this.exposed = this.runs.outdated();
    this.labels = new SegmentLog(dataDir, { store: 'labels', version: 2 }, segmentBytes, onDamage);
  }

  get bytes(): number {
    return this.runs.bytes + this.labels.bytes;
  }

  addRun(run: PackedRun): void {
    this.runs.append([this.lineOf(run)]);
    this.follower?.add(run);
  }

  addLabels(labels: Iterable<[id: string, outcome: Outcome]>): void {
    const pairs = [...labels];
    this.labels.append(pairs.map((pair) => JSON.stringify([pair])));
    this.follower?.addLabels(pairs);
  }

  /** Each run once, newest first. */
  *readRuns(): Generator<PackedRun> {
    const seen = new Set<string>();
    for (const segment of this.runs.segments.toReversed()) {
      const place = this.runs.path(segment.id);
      for (const run of this.runs.read(segment, isPackedRun).reverse()) {
        if (!seen.has(run.key)) yield Object.assign(run, { place });
        seen.add(run.key);
      }
    }
  }

  readLabels(): Labels {
    const labels: Labels = new Map();
    for (const segment of this.labels.segments) {
      for (const [id, outcome] of this.labels.read(segment, isLabelList).flat()) labels.set(id, outcome);
    }
    return labels;
  }

  /** Call every second or so: drops what is too old or too much, and syncs. Labels may take an eighth of the room. */
  maintain(now: number): void {
    const { max_days, max_bytes } = this.config.archive;
    this.labels.retain(now, max_days * DAY, max_bytes / 8);
    this.runs.retain(now, max_days * DAY, max_bytes - this.labels.bytes);
    this.runs.syncSoon();
    this.labels.syncSoon();
  }

  /** Call between calls of `maintain`: seals one segment of an earlier release. One that fails waits for the next start. */
  *sealing(): Work<void> {
    const segment = this.exposed.pop();
    if (!segment) return;
    const lines: string[] = [];
    for (const run of this.runs.read(segment, isPackedRun)) {
      lines.push(this.lineOf(run));
      yield;
    }
    // With none, retention has taken it, or the disk could not read it.
    if (lines.length > 0) this.runs.replace(segment, lines);
  }

  close(): void {
    this.runs.close();
    this.labels.close();
  }

  private lineOf(run: PackedRun): string {
    return jsonWithLog({ ...run, records: undefined }, sealedLogOf(run, this.config.keyring));
  }
}
