import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { SpanRecord } from '../activity/record.js';
import type { Outcome } from '../config/outcome.js';
import { parseRunKey } from '../engine/run-key.js';
import { type Labels, labelId } from '../files/labels.js';
import type { RecordedRun } from './collect.js';

/** A run kept for training. Packed, its records take a tenth of the memory. */
export class PackedRun {
  readonly key: string;
  readonly spans: number;
  readonly start: number;
  readonly group: string | undefined;
  // A string, because zlib hands out slices of much larger buffers.
  private readonly packed: string;

  constructor(
    { key, records, group }: RecordedRun,
    readonly outcome: Outcome | undefined,
  ) {
    this.key = key;
    this.spans = records.length;
    this.start = records[0]!.start;
    this.group = group;
    this.packed = deflateRawSync(JSON.stringify(records), { level: 1 }).toString('latin1');
  }

  get records(): SpanRecord[] {
    return JSON.parse(inflateRawSync(Buffer.from(this.packed, 'latin1')).toString()) as SpanRecord[];
  }
}

interface Share {
  labelled: PackedRun[];
  others: PackedRun[];
  spans: number;
}

/**
 * Keeps up to a number of spans, from runs offered in random order. The busiest service gives way first, and within
 * a service the runs without a label.
 */
export class Sample {
  offered = 0;
  /** The ids of the labels that found a run. */
  readonly matched = new Set<string>();
  private spans = 0;
  private readonly services = new Map<string, Share>();
  private largest: Share | undefined;

  constructor(
    private readonly maxSpans: number,
    private readonly labels: Labels = new Map(),
  ) {}

  get runs(): PackedRun[] {
    return [...this.services.values()].flatMap(({ labelled, others }) => [...labelled, ...others]);
  }

  offer(run: RecordedRun): void {
    this.offered++;
    const { service, id } = parseRunKey(run.key);
    const outcome = this.outcomeOf(id, run.records);
    const share = this.services.get(service) ?? { labelled: [], others: [], spans: 0 };
    this.services.set(service, share);
    // Once a service has its share it takes no more: filling the gap with whatever fits would favour short runs.
    while (this.spans >= this.maxSpans) {
      const richer = this.largest!.spans > share.spans + run.records.length;
      if (!richer && !(outcome && share.others.length)) return;
      const donor = richer ? this.largest! : share;
      this.account(donor, -(donor.others.pop() ?? donor.labelled.pop())!.spans);
    }
    (outcome ? share.labelled : share.others).push(new PackedRun(run, outcome));
    this.account(share, run.records.length);
  }

  /** The run's own label, else that of its traces: a conversation fails if any of its turns does. Else what its spans say. */
  private outcomeOf(id: string, records: readonly SpanRecord[]): Outcome | undefined {
    const ids = [
      ...new Set([labelId(id), ...records.map(({ trace, alias }) => (alias ? labelId(alias) : trace))]),
    ].filter((each) => this.labels.has(each));
    for (const each of ids) this.matched.add(each);
    const outcomes = ids.map((each) => this.labels.get(each));
    const carried = records.findLast(({ outcome }) => outcome)?.outcome;
    return this.labels.get(labelId(id)) ?? (outcomes.includes('failure') ? 'failure' : outcomes[0]) ?? carried;
  }

  private account(share: Share, spans: number): void {
    share.spans += spans;
    this.spans += spans;
    for (const other of spans < 0 ? this.services.values() : [share]) {
      if (!this.largest || other.spans > this.largest.spans) this.largest = other;
    }
  }
}
