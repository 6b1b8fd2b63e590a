import { join } from 'node:path';
import { type Outcome, outcomeOf } from '../config/outcome.js';
import type { Config } from '../config/schema.js';
import type { Labels } from '../files/labels.js';
import { SegmentLog } from '../store/segments.js';
import { isPackedRun, type PackedRun } from './packed-run.js';

const DAY = 86_400_000;
const SEGMENT_BYTES = 8 * 1024 * 1024;

/** Past runs and their labels, in the data directory. Both only grow, and the last word on a run or an id stands. */
export class Archive {
  private readonly runs: SegmentLog;
  private readonly labels: SegmentLog;

  constructor(
    dataDir: string,
    private readonly retention: Config['archive'],
  ) {
    const segmentBytes = Math.min(SEGMENT_BYTES, retention.max_bytes / 8);
    this.runs = new SegmentLog(join(dataDir, 'archive'), { format: 'agent-fsm-archive', version: 2 }, segmentBytes);
    this.labels = new SegmentLog(join(dataDir, 'labels'), { format: 'agent-fsm-labels', version: 1 }, segmentBytes);
  }

  get bytes(): number {
    return this.runs.bytes + this.labels.bytes;
  }

  addRun(run: PackedRun): void {
    this.runs.append(run);
  }

  addLabels(labels: Iterable<[id: string, outcome: Outcome]>): void {
    this.labels.append([...labels]);
  }

  /** Each run once, newest first. */
  *readRuns(): Generator<PackedRun> {
    const seen = new Set<string>();
    for (const segment of this.runs.segments.toReversed()) {
      for (const run of [...this.runs.read(segment)].filter(isPackedRun).reverse()) {
        if (!seen.has(run.key)) yield run;
        seen.add(run.key);
      }
    }
  }

  readLabels(): Labels {
    const labels: Labels = new Map();
    for (const segment of this.labels.segments) {
      for (const line of this.labels.read(segment)) {
        for (const [id, outcome] of Array.isArray(line) ? line : []) if (outcomeOf(outcome)) labels.set(id, outcome);
      }
    }
    return labels;
  }

  /** Call every second or so: drops what is too old or too much, and syncs. Labels may take an eighth of the room. */
  maintain(now: number): void {
    const age = this.retention.max_days * DAY;
    this.labels.retain(now, age, this.retention.max_bytes / 8);
    this.runs.retain(now, age, this.retention.max_bytes - this.labels.bytes);
    this.runs.syncSoon();
    this.labels.syncSoon();
  }

  close(): void {
    this.runs.close();
    this.labels.close();
  }
}
