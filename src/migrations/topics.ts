// Moves what earlier releases kept in Kafka to where this one does. Their archive and labels had no record keys, so no
// tombstone could reach them. The leader copies those, and moves the three documents beside the models into the state.
import { labelDigest } from '../archive/deletions.js';
import type { RegistryStore } from '../archive/registry-store.js';
import { type Kind, type State, setting, type Update } from '../archive/state.js';
import { summaryIn } from '../archive/stored-summary.js';
import { labelRecord, labelsInRecord, runInRecord, runRecord, summaryRecord } from '../archive/topic-archive.js';
import { causeOf } from '../config/input-error.js';
import type { Config } from '../config/schema.js';
import { type Connection, nameOf, partitionsOf, RETRY_LIMIT } from '../kafka/connection.js';
import { type ConsumerRecord, collectRange, offsetsAt, readRange } from '../kafka/read.js';
import { connectTo, type Topics } from '../kafka/topics.js';
import { type ProducerRecord, purge } from '../kafka/write.js';
import type { OnDamage } from '../store/damage.js';
import { migrateRun } from './archive.js';
import { documentsIn, migrateDocuments, recordsIn } from './documents.js';

/** How far each partition has been copied. It is committed with the copies, so the work is safe to interrupt. */
const COPIED: Kind<number> = { name: 'copied' };
const STRIDE = 1000;
/** During a rolling upgrade, workers of the earlier release go on writing. */
const [WAIT_MS, REST_MS] = [200, 30_000];

/** What a migration needs of its worker. */
interface Host {
  config: Config;
  onDamage: OnDamage;
  /** Does some work, and reports it if it fails. */
  tryStore(work: () => void): void;
  log: { recurring(details: object, message: string): void };
}

/** The worker's copy of the state topic. */
interface TopicState {
  readonly state: State;
  readonly leading: boolean;
  catchUp(): Promise<void>;
  invalidate(): void;
  writeWith(updates: readonly Update[], others: readonly ProducerRecord[]): void;
  flush(): Promise<void>;
}

export class Migration {
  /** All that the earlier topics held at some moment since the start has been copied. */
  done = false;
  readonly finished: Promise<void>;
  private finish!: () => void;
  /** The topics of an earlier release, where the group has them. */
  private readonly earlier: Record<'archive' | 'labels', string | undefined>;
  private readonly connection: Connection | undefined;
  private borrowed = false;
  /** When each label of today's topic was written, up to an offset. */
  private readonly times = new Map<string, number>();
  private timesRead = 0;

  constructor(
    private readonly host: Host,
    private readonly topics: Topics,
    private readonly registryStore: RegistryStore,
    private readonly topicState: TopicState,
  ) {
    const found = (suffix: string): string | undefined =>
      topics.existing.find((topic) => topic === `${host.config.kafka.group}.${suffix}`);
    this.earlier = { archive: found('archive'), labels: found('labels') };
    const earlier = Object.values(this.earlier).filter((topic) => topic !== undefined);
    this.connection = earlier.length > 0 ? connectTo(host.config, topics, ...earlier) : undefined;
    this.finished = new Promise((resolve) => {
      this.finish = resolve;
    });
  }

  /** Until a worker of this release leads, the mutes and verdicts are read from the documents. */
  async follow(changed: boolean): Promise<void> {
    const { registryStore, topicState } = this;
    if (topicState.leading || (this.borrowed && !changed)) return;
    const waiting = documentsIn(registryStore).length > 0;
    if (this.borrowed) topicState.invalidate();
    if (this.borrowed) await topicState.catchUp();
    if (waiting && !topicState.leading) topicState.state.apply(recordsIn(registryStore, topicState.state));
    this.borrowed = waiting;
  }

  lead(): void {
    const { registryStore, topicState, host } = this;
    const { state } = topicState;
    // What was borrowed is in the copy already, and has yet to be in the topic.
    if (documentsIn(registryStore).length > 0) host.tryStore(() => state.write(state.dump()));
    migrateDocuments(registryStore, state, host.onDamage);
    this.borrowed = false;
  }

  /** It goes on until `close`. */
  async run(): Promise<void> {
    const { connection } = this;
    const round = async (): Promise<void> => {
      const { archive, labels } = this.earlier;
      const copied = [
        await this.copy(labels, 1, (records) => this.labelsIn(records, labels!)),
        await this.copy(archive, this.topics.partitions, (records) => this.runsIn(records, archive!)),
      ];
      this.done ||= copied.every(Boolean);
      if (this.done) this.finish();
      this.times.clear();
      this.timesRead = 0;
      await connection?.pause(this.done ? REST_MS : WAIT_MS);
    };
    if (!connection) return round();
    await connection.poll(round, (error) =>
      this.host.log.recurring({ cause: causeOf(error) }, 'cannot migrate the topics of an earlier release'),
    );
  }

  async close(): Promise<void> {
    await this.connection?.close();
  }

  /** Says whether all has been copied. A worker that does not lead only looks. */
  private async copy(
    topic: string | undefined,
    partitions: number,
    convert: (records: ConsumerRecord[]) => Promise<ProducerRecord[]> | ProducerRecord[],
  ): Promise<boolean> {
    if (!topic) return true;
    const { topicState, connection } = this;
    const places = partitionsOf(topic, partitions);
    const starts = await offsetsAt(connection!, places, 'start', RETRY_LIMIT);
    const ends = await offsetsAt(connection!, places, 'end', RETRY_LIMIT);
    for (const [i, place] of places.entries()) {
      const next = (): number => Math.max(starts[i]!, topicState.state.get(COPIED, nameOf(place)) ?? 0);
      while (next() < ends[i]!) {
        if (!topicState.leading) return false;
        const from = next();
        const to = Math.min(ends[i]!, from + STRIDE);
        const { records } = await collectRange(connection!, place, { from, to, ...RETRY_LIMIT });
        topicState.writeWith([setting(COPIED, nameOf(place), to)], await convert(records));
        await topicState.flush();
      }
      if (topicState.leading && starts[i]! < next())
        await purge(connection!, { ...place, offset: next() }).catch((error: unknown) =>
          this.host.log.recurring(
            { cause: causeOf(error) },
            `${topic} has been copied, but cannot be emptied; delete it`,
          ),
        );
    }
    return true;
  }

  /** A copy keeps its time, and so its retention. Its log is sealed on the way. */
  private runsIn(records: readonly ConsumerRecord[], topic: string): ProducerRecord[] {
    const { topics, host } = this;
    const copies: ProducerRecord[] = [];
    let damaged = 0;
    for (const { value, time: timestamp } of records) {
      const run = runInRecord(value, topic);
      if (!run) damaged++;
      else
        host.tryStore(() => {
          const summary = summaryRecord(topics, { key: run.key, since: undefined }, summaryIn(run));
          copies.push(
            { ...summary, timestamp },
            { ...runRecord(topics, migrateRun(run), host.config.keyring), timestamp },
          );
        });
    }
    const file = `offsets from ${records[0]?.offset} of the topic ${topic}`;
    host.onDamage({ store: 'archive', file, cause: 'damaged records are skipped', count: damaged });
    return copies;
  }

  /** A label that has been given or deleted since must not be replaced by an older one. */
  private async labelsIn(records: readonly ConsumerRecord[], topic: string): Promise<ProducerRecord[]> {
    const { times } = this;
    const take = ({ key, time }: ConsumerRecord): unknown => times.set(String(key), time);
    const place = { topic: this.topics.names.outcomes, partition: 0 };
    this.timesRead = await readRange(this.connection!, place, take, { from: this.timesRead, ...RETRY_LIMIT });
    return records.flatMap(({ value, time }) =>
      (labelsInRecord(value, topic) ?? [])
        .filter(([id]) => time >= (times.get(labelDigest(id)) ?? 0))
        .map(([id, outcome]) => ({ ...labelRecord(this.topics, id, outcome), timestamp: time })),
    );
  }
}
