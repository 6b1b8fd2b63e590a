import type { Received } from '../kafka/read.js';
import type { Outgoing } from '../kafka/write.js';
import { DecodeError } from '../otlp/limits.js';
import { selectSpans } from '../otlp/proto-select.js';
import { Archiver } from '../service/archiver.js';
import type { Context } from '../service/context.js';
import type { Learning } from '../service/learning.js';
import type { Alarm } from '../service/watch.js';
import { labelRecords, runRecord } from './archive.js';
import { Changelog } from './changelog.js';
import type { Output, Scored } from './output.js';
import { type Parcel, wrapParcel } from './parcel.js';
import { byPartition, openRecord, type Request } from './requests.js';
import { Stages } from './stages.js';
import type { Topics } from './topics.js';

/** What the partitions of a worker share. */
export interface Shared extends Context {
  topics: Topics;
  learning: Learning;
  output: Output;
}

/** All that the next transaction is to make true. */
export interface Outbox {
  records: Outgoing[];
  scored: Scored[];
  alarms: Alarm[];
  /** Bytes of the parcels among the records. */
  handed: number;
}

const emptyOutbox = (): Outbox => ({ records: [], scored: [], alarms: [], handed: 0 });

/** One partition's state in memory. It turns records into an outbox, and does no I/O. */
export class Partition {
  readonly stages: Stages;
  readonly changelog: Changelog;
  readonly archiver: Archiver;
  private outbox = emptyOutbox();

  constructor(
    private readonly shared: Shared,
    readonly number: number,
  ) {
    const { config, topics, learning } = shared;
    this.changelog = new Changelog({ topic: topics.names.changelog, partition: number });
    this.archiver = new Archiver(shared, learning.library, {
      addRun: (run) => this.add([runRecord(topics, run)]),
      addLabels: (labels) => this.add(labelRecords(topics, labels)),
    });
    const observer = learning.observer(
      (alarm) => this.outbox.alarms.push(alarm),
      (run) => this.archiver.save(run),
    );
    this.stages = new Stages(config, number, topics.partitions, observer, {
      changed: (store, change) => this.changelog.record(store, change),
      hand: (partition, parcel) => this.hand(partition, parcel),
      scored: (bytes, spans, trace) => this.outbox.scored.push({ bytes, spans, trace }),
    });
  }

  add(records: readonly Outgoing[]): void {
    for (const record of records) this.outbox.records.push(record);
  }

  takeOutbox(): Outbox {
    const { outbox } = this;
    this.outbox = emptyOutbox();
    return outbox;
  }

  takeInput(record: Received, time: number): void {
    const { metrics, topics } = this.shared;
    let request: Request;
    try {
      request = openRecord(record.value ?? Buffer.alloc(0));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.reject(topics.names.input, record, error.message);
      return;
    }
    const { bytes, spans } = request;
    metrics.spans_received_total.inc(spans.length);
    this.archiver.takeOutcomes(spans, this.stages.recorder);
    const groups = byPartition(spans, topics.partitions);
    if (record.key && groups.size === 1 && groups.has(this.number)) {
      this.stages.resolve({ bytes, spans, time });
      return;
    }
    // It was not keyed by trace, so the rest of its traces may be anywhere. Even our own wait their turn among those.
    for (const [partition, own] of groups) {
      // They keep the order in which an SDK sends spans, that of their end.
      const start = own.reduce((first, { end }) => Math.min(first, end), Number.MAX_VALUE);
      this.hand(partition, {
        time,
        trace: `${this.number}@${record.offset}`,
        start,
        errands: undefined,
        spans: selectSpans(bytes, own),
      });
    }
  }

  reject(topic: string, { value, offset }: Received, why: string): void {
    const origin = `${topic}/${this.number}@${offset}`;
    this.add([this.shared.output.deadLetter(value ?? Buffer.alloc(0), 'undecodable', why, origin)]);
  }

  private hand(partition: number, parcel: Parcel): void {
    const topic = this.shared.topics.names.repartition;
    this.outbox.handed += parcel.spans.length;
    this.add(wrapParcel(parcel, this.number).map((part) => ({ topic, partition, ...part })));
  }
}
