import { labelsInRecord } from '../archive/topic-archive.js';
import type { Batch } from '../database/write.js';
import { type Connection, RETRY_LIMIT } from '../kafka/connection.js';
import { jsonIn } from '../kafka/envelope.js';
import { type ConsumerRecord, collectRange, offsetAt } from '../kafka/read.js';
import type { Topics } from '../kafka/topics.js';
import type { Migration } from '../migrations/topics.js';
import type { Feed, Sink } from '../service/database/view.js';

/** Offsets that make one transaction of the database. */
const STRIDE = 2000;

const summariesIn = (records: readonly ConsumerRecord[], topic: string): Batch => ({
  runs: records.map(({ key, value }) => {
    const [digest, since = 0] = String(key).split(' ');
    return value ? jsonIn(value, topic) : { digest: digest!, since: Number(since) };
  }),
});

/** A deletion's marks take its labels out of the database. Damaged records are left for a rebuild to report. */
const labelsIn = (records: readonly ConsumerRecord[], topic: string): Batch => ({
  labels: records.flatMap(({ value, time }) =>
    (labelsInRecord(value, topic) ?? []).map((pair) => [...pair, time] as const),
  ),
});

/** Fills a worker's database with the whole group's labels and summaries. */
export class TopicFeed implements Feed {
  progress = 'this worker has yet to read the topics';
  private readonly offsets = new Map<string, number>();

  constructor(
    private readonly connection: Connection,
    private readonly topics: Topics,
    private readonly migration: Migration,
  ) {}

  begin(): void {
    this.offsets.clear();
  }

  async catchUp(sink: Sink): Promise<void> {
    if (!this.migration.done) this.progress = 'the topics of an earlier release are being migrated';
    await this.migration.finished;
    const { outcomes, summaries } = this.topics.names;
    await this.read(sink, outcomes, labelsIn);
    await this.read(sink, summaries, summariesIn);
  }

  private async read(sink: Sink, topic: string, batchOf: typeof labelsIn): Promise<void> {
    const place = { topic, partition: 0 };
    const first = this.offsets.get(topic) ?? (await offsetAt(this.connection, place, 'start', RETRY_LIMIT));
    const end = await offsetAt(this.connection, place, 'end', RETRY_LIMIT);
    for (let from = first; from < end; ) {
      this.progress = `this worker has read ${Math.floor((100 * (from - first)) / (end - first))}% of the topic ${topic}`;
      const to = Math.min(end, from + STRIDE);
      const { records } = await collectRange(this.connection, place, { from, to, ...RETRY_LIMIT });
      if (records.length > 0) await sink.write(batchOf(records, topic));
      from = to;
      this.offsets.set(topic, from);
    }
    this.offsets.set(topic, Math.max(first, end));
  }
}
