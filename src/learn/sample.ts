import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { SpanRecord } from '../activity/record.js';
import { parseRunKey } from '../engine/run-key.js';
import type { RecordedRun } from './collect.js';

/** A run kept for training. Packed, its records take a tenth of the memory. */
export class PackedRun {
  readonly key: string;
  readonly spans: number;
  // A string, because zlib hands out slices of much larger buffers.
  private readonly packed: string;

  constructor({ key, records }: RecordedRun) {
    this.key = key;
    this.spans = records.length;
    this.packed = deflateRawSync(JSON.stringify(records), { level: 1 }).toString('latin1');
  }

  get records(): SpanRecord[] {
    return JSON.parse(inflateRawSync(Buffer.from(this.packed, 'latin1')).toString()) as SpanRecord[];
  }
}

interface Share {
  runs: PackedRun[];
  spans: number;
}

/** Keeps up to a number of spans, from runs offered in random order. The busiest service gives way first. */
export class Sample {
  offered = 0;
  private spans = 0;
  private readonly services = new Map<string, Share>();
  private largest: Share | undefined;

  constructor(private readonly maxSpans: number) {}

  get runs(): PackedRun[] {
    return [...this.services.values()].flatMap(({ runs }) => runs);
  }

  offer(run: RecordedRun): void {
    this.offered++;
    const { service } = parseRunKey(run.key);
    const share = this.services.get(service) ?? { runs: [], spans: 0 };
    this.services.set(service, share);
    // Once a service has its share, it takes no more: filling the gap with whatever fits would favour short runs.
    if (this.spans >= this.maxSpans) {
      if (!this.largest || this.largest.spans <= share.spans + run.records.length) return;
      this.account(this.largest, -this.largest.runs.pop()!.spans);
    }
    share.runs.push(new PackedRun(run));
    this.account(share, run.records.length);
  }

  private account(share: Share, spans: number): void {
    share.spans += spans;
    this.spans += spans;
    for (const other of spans < 0 ? this.services.values() : [share]) {
      if (!this.largest || other.spans > this.largest.spans) this.largest = other;
    }
  }
}
