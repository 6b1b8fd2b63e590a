import { DELETED, isHeldDeleted } from '../archive/deletions.js';
import { labelRecords, runRecord, summaryRecord, tombstonesOf } from '../archive/topic-archive.js';
import { partitionOf } from '../kafka/partitioner.js';
import type { ConsumerRecord } from '../kafka/read.js';
import type { Topics } from '../kafka/topics.js';
import type { ProducerRecord } from '../kafka/write.js';
import { DecodeError } from '../otlp/limits.js';
import { scanSpans } from '../otlp/proto-scan.js';
import { selectSpans } from '../otlp/proto-select.js';
import type { Context } from '../service/context.js';
import { Archiver } from '../service/learning/archiver.js';
import type { Learning } from '../service/learning/learning.js';
import { alarmUpdates } from '../service/notify/notifier.js';
import { Changelog } from './changelog.js';
import type { Output, Scored } from './output.js';
import { PartitionEngine } from './partition-engine.js';
import { encodeMessage, type RepartitionMessage } from './repartition.js';
import { openRecord, type Request, slicesByPartition } from './requests.js';
import { stateRecords } from './state.js';

/** What the partitions of a worker share. */
export interface WorkerContext extends Context {
  topics: Topics;
  learning: Learning;
  output: Output;
}

/** All that the next transaction is to make true. */
export interface Outbox {
  records: ProducerRecord[];
  scored: Scored[];
  /** Bytes of the messages among the records. */
  forwarded: number;
}

const SUMMARY_MS = 25;

const emptyOutbox = (): Outbox => ({ records: [], scored: [], forwarded: 0 });

/** One partition's state in memory. It turns records into an outbox, and does no I/O. */
export class Partition {
  readonly engine: PartitionEngine;
  readonly changelog: Changelog;
  readonly archiver: Archiver;
  private outbox = emptyOutbox();

  constructor(
    private readonly context: WorkerContext,
    readonly number: number,
  ) {
    const { config, topics, learning } = context;
    this.changelog = new Changelog({ topic: topics.names.changelog, partition: number });
    this.archiver = new Archiver(context, learning.host, {
      addRun: (run) => this.add([runRecord(topics, run, config.keyring)]),
      addLabels: (labels) => this.add(labelRecords(topics, labels)),
      putSummary: (summary) => this.add([summaryRecord(topics, summary, summary)]),
      dropSummary: ({ key, firstSeen }) => this.add(tombstonesOf(topics, { key, since: firstSeen })),
    });
    const observer = learning.observer(
      (alarm) => this.add(stateRecords(topics, alarmUpdates(alarm, config))),
      this.archiver,
    );
    this.engine = new PartitionEngine(config, number, topics.partitions, observer, {
      changed: (store, change) => this.changelog.record(store, change),
      forward: (partition, message) => this.forward(partition, message),
      scored: (bytes, spans, trace) => this.outbox.scored.push({ bytes, spans, trace }),
    });
  }

  add(records: readonly ProducerRecord[]): void {
    for (const record of records) this.outbox.records.push(record);
  }

  /** Forgets the runs that have been deleted. Their tombstones go with the next transaction. */
  erase(): void {
    const deletions = this.context.learning.host.state.all(DELETED);
    for (const run of this.engine.erase((each) => isHeldDeleted(deletions, each))) this.archiver.drop(run);
  }

  /** Under load, the summaries of open runs wait for a later transaction, and by then stand for several changes. */
  takeOutbox(): Outbox {
    const deadline = performance.now() + SUMMARY_MS;
    for (const _ of this.archiver.summarising()) if (performance.now() > deadline) break;
    const { outbox } = this;
    this.outbox = emptyOutbox();
    return outbox;
  }

  async takeInput(record: ConsumerRecord, time: number): Promise<void> {
    const { metrics, topics } = this.context;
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
    this.archiver.takeOutcomes(spans, this.engine.recorder);
    const keyed = record.key && spans.every(({ traceId }) => partitionOf(traceId, topics.partitions) === this.number);
    for await (const [partition, own] of slicesByPartition(spans, topics.partitions)) {
      const whole = own.length === spans.length;
      const slice = whole ? bytes : selectSpans(bytes, own);
      if (keyed) {
        this.engine.takeSpans({ bytes: slice, spans: whole ? spans : scanSpans(slice), time });
        continue;
      }
      // It was not keyed by trace, so the rest of its traces may be anywhere. Even our own wait their turn among those.
      // They keep the order in which an SDK sends spans, that of their end.
      const start = own.reduce((first, { end }) => Math.min(first, end), Number.MAX_VALUE);
      const trace = `${this.number}@${record.offset}`;
      this.forward(partition, { time, trace, start, instructions: undefined, spans: slice });
    }
  }

  reject(topic: string, { value, offset }: ConsumerRecord, why: string): void {
    const origin = `${topic}/${this.number}@${offset}`;
    this.add([this.context.output.deadLetter(value ?? Buffer.alloc(0), 'undecodable', why, origin)]);
  }

  private forward(partition: number, message: RepartitionMessage): void {
    const topic = this.context.topics.names.repartition;
    this.outbox.forwarded += message.spans.length;
    this.add(
      encodeMessage(message, this.number, this.context.config.keyring).map((part) => ({ topic, partition, ...part })),
    );
  }
}
