import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import type { Work } from '../otlp/work.js';
import { parseLine, withChecksum } from '../store/checksum.js';
import type { OnDamage } from '../store/damage.js';
import { jsonWithLog, type Segment, SegmentLog } from '../store/segments.js';
import { type Deletions, isMarked, isPackedDeleted, nameFor } from './deletions.js';
import { isLabelList, isPackedRun, type PackedRun, type StoredLabel, sealedLogOf } from './packed-run.js';

export const DAY = 86_400_000;
const SEGMENT_BYTES = 8 * 1024 * 1024;

/** A line's run without its log, which is most of it and comes last. */
function headOf(line: string): unknown {
  const [from, to] = [line.indexOf('{'), line.lastIndexOf(',"log":"')];
  return parseLine(to > 0 ? `${line.slice(from, to)},"log":""}` : line);
}

/** Past runs and their labels, in the data directory. Both only grow, and the last word on a run or an id stands. */
export class Archive {
  readonly runs: SegmentLog;
  readonly labels: SegmentLog;
  protected readonly isRun = isPackedRun;

  constructor(
    dataDir: string,
    private readonly config: Pick<Config, 'archive' | 'keyring'>,
    onDamage: OnDamage = () => {},
  ) {
    const segmentBytes = Math.min(SEGMENT_BYTES, config.archive.max_bytes / 8);
    this.runs = new SegmentLog(dataDir, { store: 'archive', version: 4 }, segmentBytes, onDamage);
    this.labels = new SegmentLog(dataDir, { store: 'labels', version: 3 }, segmentBytes, onDamage);
  }

  get bytes(): number {
    return this.runs.bytes + this.labels.bytes;
  }

  addRun(run: PackedRun): void {
    this.runs.append([this.lineOf(run)]);
  }

  addLabels(labels: Iterable<StoredLabel>): void {
    this.labels.append([...labels].map((pair) => JSON.stringify([pair])));
  }

  /** As they were stored. */
  runsIn(segment: Segment): PackedRun[] {
    return this.runs.read(segment, this.isRun);
  }

  /** Each run once, newest first. */
  *readRuns(): Generator<PackedRun> {
    const seen = new Set<string>();
    for (const segment of this.runs.segments.toReversed()) {
      const place = this.runs.path(segment.id);
      for (const run of this.runsIn(segment).reverse()) {
        if (!seen.has(run.key)) yield Object.assign(run, { place });
        seen.add(run.key);
      }
    }
  }

  readLabels(): Labels {
    const labels: Labels = new Map();
    for (const segment of this.labels.segments) {
      for (const [id, outcome] of this.labels.read(segment, isLabelList).flat()) {
        if (outcome) labels.set(id, outcome);
        else labels.delete(id);
      }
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

  /** Ends the present segments, and gives the work of taking out of them what was deleted or is past its retention. */
  purge(deletions: Deletions, now: number): Work<void> {
    this.close();
    const expired = now - this.config.archive.max_days * DAY;
    return this.purging([...this.runs.segments], [...this.labels.segments], deletions, expired);
  }

  close(): void {
    this.runs.close();
    this.labels.close();
  }

  /** A line that cannot be read goes too: it is of no use, and may be a deleted run's. */
  private *purging(runs: Segment[], labels: Segment[], deletions: Deletions, expired: number): Work<void> {
    for (const segment of labels)
      yield* this.labels.editing(segment, (line) => {
        const pairs = parseLine(line);
        if (!isLabelList(pairs)) return undefined;
        const kept = pairs.filter(([id]) => !isMarked(deletions, nameFor('label', id), segment.modified));
        return kept.length === pairs.length ? line : withChecksum(JSON.stringify(kept));
      });
    for (const segment of runs.reverse())
      yield* this.runs.editing(segment, (line) => {
        const run = headOf(line);
        return this.isRun(run) && run.at >= expired && !isPackedDeleted(deletions, run) ? line : undefined;
      });
  }

  protected lineOf(run: PackedRun): string {
    return jsonWithLog(run, sealedLogOf(run, this.config.keyring));
  }
}
