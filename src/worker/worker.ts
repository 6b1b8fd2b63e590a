import { setTimeout as sleep } from 'node:timers/promises';
import { DELETED, type Erasure } from '../archive/deletions.js';
import { Registry } from '../archive/registry.js';
import { labelRecord, labelRecords, tombstonesOf } from '../archive/topic-archive.js';
import { causeOf, InputError } from '../config/input-error.js';
import { seal, unseal } from '../config/keyring.js';
import type { Engine } from '../engine/engine.js';
import { type RunStatus, statusIn } from '../engine/runs/status.js';
import { isWithin, type Within } from '../insights/runs/filter.js';
import type { Connection } from '../kafka/connection.js';
import { partitionOf } from '../kafka/partitioner.js';
import { connectTo, prepareTopics, type Topics } from '../kafka/topics.js';
import { Migration } from '../migrations/topics.js';
import type { Models } from '../model/models.js';
import type { Call, OperationHost } from '../service/api/operation.js';
import { OPERATIONS, type OperationName } from '../service/api/operations.js';
import type { Backend } from '../service/backend.js';
import { type Context, tryStore } from '../service/context.js';
import { maintainDatabase } from '../service/database/maintenance.js';
import { View } from '../service/database/view.js';
import { createDestination } from '../service/export/create.js';
import { passThrough } from '../service/ingest/pass-through.js';
import type { LearningEvent, LearningHost } from '../service/learning/host.js';
import { Learning } from '../service/learning/learning.js';
import { Notifier } from '../service/notify/notifier.js';
import { repeat } from '../service/scheduling.js';
import { temporaryFolder } from '../store/temporary.js';
import { Calls } from './calls.js';
import { GroupClock } from './clock.js';
import { EventBuffer } from './event-buffer.js';
import { TopicFeed } from './feed.js';
import { agreeOnKey } from './group-key.js';
import { createIntake, store } from './intake.js';
import { createLogIntake } from './log-intake.js';
import { Output } from './output.js';
import { TopicRegistryStore } from './registry-store.js';
import { dropBefore, rollSegments } from './retention.js';
import { TopicState } from './state.js';
import { Task } from './task.js';
import { Tasks } from './tasks.js';
import type { Commit } from './topic-copy.js';

/** Whoever has this partition leads. */
const LEAD = 0;
const TICK_MS = 1000;
/** Without a word from the brokers for this long, a worker is not ready. */
const SILENCE_MS = 3000;

/** These keys are part of the calls topic's format. */
type Question =
  | { title: OperationName; call: Call }
  // Wrapped, so that a worker of an earlier release refuses it and does not act on every service.
  | { scoped: Question }
  | { sealed: string }
  | { news: LearningEvent[] }
  | { find: string; within?: Within }
  | { save: true }
  | { coverage: true };

/** A run's status, or else the conversation that a trace went to. */
type Found = { status?: RunStatus | undefined; conversation?: string | undefined };

/** One of a group of workers, whose state is all in Kafka. */
class Worker implements Backend {
  readonly learning: Learning;
  readonly relays: Backend['relays'];
  readonly output: string;
  private readonly clock: GroupClock;
  private readonly calls: Calls<Question>;
  private readonly notifier: Notifier;
  private readonly api: OperationHost;
  private readonly topicState: TopicState;
  private readonly migration: Migration;
  private readonly events = new EventBuffer();
  private readonly connections: Connection[];
  private readonly stopping = new AbortController();
  private tasks!: Tasks;

  constructor(
    private readonly context: Context,
    private readonly topics: Topics,
    private readonly registryStore: TopicRegistryStore,
    private readonly sink: Output,
    given: Models | undefined,
    storeConnection: Connection,
    folder: string,
  ) {
    const { config, log, onDamage } = context;
    // A request that waits must not hold up the others, so each job has its own.
    const connect = (): Connection => {
      this.connections.push(connectTo(config, topics));
      return this.connections.at(-1)!;
    };
    this.connections = [storeConnection];
    const [intake, retention] = [connect(), connect()];
    this.topicState = new TopicState(connect(), topics);
    const { state } = this.topicState;
    const reporting = { ...context, tryStore: (work: () => void) => tryStore(context, work) };
    this.migration = new Migration(reporting, topics, registryStore, this.topicState);
    const host: LearningHost = {
      registry: new Registry(registryStore, onDamage, state),
      state,
      view: new View(context, state, folder, new TopicFeed(connect(), topics, this.migration)),
      thread: { script: new URL('./thread.js', import.meta.url), location: topics, state },
      leads: () => registryStore.leading,
      publish: (event) => (registryStore.leading ? this.learning.handle(event) : this.events.add(event)),
      flush: () => this.flush(),
      saveFinishedTurns: async () => {
        await this.migration.finished;
        await Promise.allSettled(this.calls.askAll({ save: true }));
        await this.flush();
      },
    };
    state.listeners.add((updates) => {
      if (updates.some(([kind, , at]) => kind === DELETED.name && at !== null))
        for (const { partition } of this.tasks?.ready ?? []) partition.erase();
    });
    this.learning = new Learning(context, host, given);
    this.notifier = new Notifier(context, host, () => this.clock.delay(Date.now()));
    void maintainDatabase(context, host, this.stopping.signal, async (before) => {
      if (state.all(DELETED).size > 0) await rollSegments(retention, topics);
      await dropBefore(retention, topics, before);
    });
    this.clock = new GroupClock(context, topics, connect());
    const answer = (partition: number, question: Question): Promise<unknown> | undefined => {
      const task = this.tasks.get(partition);
      return task && this.answer(task, question);
    };
    this.calls = new Calls(topics, connect(), answer, log);
    this.relays = {
      traces: createIntake(context, topics, intake, sink),
      ...passThrough(context, sink.destination, createLogIntake(context, topics, intake, host)),
    };
    this.output = sink.name;
    this.api = this.learning.operationHost({
      addLabels: (labels) => store(intake, labelRecords(topics, labels), topics),
      coverage: () => this.learning.coverage.report(this.calls.askAll({ coverage: true })),
      findRun: (id, within) => this.find(id, within),
      erase: (erasure) => this.erase(erasure),
    });
  }

  async start(): Promise<void> {
    const context = { ...this.context, topics: this.topics, learning: this.learning, output: this.sink };
    const create = (partition: number): Task => new Task(context, partition, this.clock);
    await this.follow();
    this.tasks = new Tasks(context, create, (task) => this.work(task));
    void this.clock.run();
    await this.calls.listen();
    void this.migration.run();
    void this.learning.checkKeys();
    void repeat(TICK_MS, this.stopping.signal, () =>
      Promise.all([this.follow(), this.events.send((news) => this.calls.ask(LEAD, { news }))]).catch((error: unknown) =>
        this.context.log.recurring({ cause: causeOf(error) }, 'cannot keep in step with the leader'),
      ),
    );
  }

  async call(operation: OperationName, call: Call): Promise<unknown> {
    if (OPERATIONS[operation].models === 'write') {
      const plain = { title: operation, call };
      const question = call.access?.services ? { scoped: plain } : plain;
      // A deletion names a user or a run, and the topic must not keep that.
      const hidden =
        operation.startsWith('DELETE') && seal(this.context.config.keyring, Buffer.from(JSON.stringify(question)));
      return this.calls.ask(LEAD, hidden ? { sealed: hidden.toString('base64') } : question);
    }
    if (OPERATIONS[operation].models === 'read') await this.follow();
    return OPERATIONS[operation].run(this.api, call);
  }

  unready(): string | undefined {
    if (Date.now() - this.clock.checked > SILENCE_MS)
      return `Kafka does not answer: ${this.clock.connection.problem ?? 'it is slow'}`;
    return this.clock.problem ?? this.tasks.problem;
  }

  measure(): Engine[] {
    const { metrics } = this.context;
    const { ready, owned } = this.tasks;
    metrics.kafka_partitions.set(ready.length);
    metrics.kafka_lag.reset();
    for (const partition of owned)
      if (this.clock.checked) metrics.kafka_lag.set({ partition }, this.clock.lags[partition]!);
    metrics.kafka_delay_seconds.set(this.clock.delay(Date.now()) / 1000);
    return ready.map(({ partition }) => partition.engine);
  }

  async close(): Promise<void> {
    this.stopping.abort();
    // A leader can note what it has delivered only while it has its partition.
    await this.notifier.close();
    await Promise.race([this.flush().catch(() => {}), sleep(SILENCE_MS, undefined, { ref: false })]);
    await this.migration.close();
    await this.tasks.stop(1000 * this.context.config.export.timeout_seconds);
    await this.learning.host.view.close();
    await Promise.all(this.connections.map((connection) => connection.close()));
    this.sink.destination?.close();
  }

  private async follow(): Promise<void> {
    const [changed] = await Promise.all([this.registryStore.catchUp(), this.topicState.catchUp()]);
    await this.migration.follow(changed);
    if (!changed) return;
    this.learning.host.registry.reload();
    this.learning.refresh();
  }

  private async flush(): Promise<void> {
    await Promise.all([this.registryStore.flush(), this.topicState.flush()]);
  }

  /** All of it goes into one transaction. Each partition then forgets its own runs as it sees the marks. */
  private erase({ updates, parts, labels }: Erasure): void {
    const { topics } = this;
    const tombstones = [
      ...parts.flatMap((part) => tombstonesOf(topics, part)),
      ...labels.map((id) => labelRecord(topics, id)),
    ];
    this.topicState.writeWith(updates, tombstones);
    this.learning.host.registry.purge();
  }

  private async work(task: Task): Promise<void> {
    const leads = task.partition.number === LEAD;
    const commit: Commit = (records) => task.commit(records);
    const lead = (): void => {
      this.registryStore.lead(commit);
      this.topicState.lead(commit);
      this.migration.lead();
      this.learning.takeGiven();
      void this.learning.checkKeys();
    };
    try {
      // A restored run may have begun with a model that we have not seen yet.
      await task.run(() => this.follow(), leads ? lead : () => {});
    } finally {
      this.registryStore.resign(commit);
      this.topicState.resign(commit);
    }
  }

  private async answer(task: Task, question: Question): Promise<unknown> {
    const { engine, archiver } = task.partition;
    if ('sealed' in question)
      return this.answer(
        task,
        JSON.parse(String(unseal(this.context.config.keyring, Buffer.from(question.sealed, 'base64')))),
      );
    if ('scoped' in question) return this.answer(task, question.scoped);
    if ('find' in question) {
      const { find: id, within = {} } = question;
      // It may just have been deleted.
      await this.topicState.catchUp();
      return {
        status: statusIn(engine.runs, id, (name) => isWithin(within, name)),
        conversation: engine.conversationOf(id),
      } satisfies Found;
    }
    if ('coverage' in question) return this.learning.coverage.share();
    if ('news' in question) return question.news.forEach((event) => void this.learning.handle(event));
    if ('save' in question) return archiver.saveFinishedTurns(engine.runs).then(() => task.commit());
    if (!('title' in question)) throw new Error('this worker is of a later release; upgrade the others too');
    const result = await OPERATIONS[question.title].run(this.api, question.call);
    await this.flush();
    return result;
  }

  private async find(id: string, within: Within): Promise<RunStatus | undefined> {
    const ask = (find: string, owner = find): Promise<Found> =>
      this.calls.ask(partitionOf(owner, this.topics.partitions), { find, within });
    for (const spelling of new Set([id, id.toLowerCase()])) {
      const { status, conversation } = await ask(spelling);
      const found = status ?? (conversation === undefined ? undefined : (await ask(spelling, conversation)).status);
      // A worker of an earlier release looks in every service.
      if (found && isWithin({ services: within.services }, found)) return found;
    }
    return undefined;
  }
}

export async function openWorker(context: Context, given: Models | undefined): Promise<Backend> {
  const { config } = context;
  if (config.data_dir)
    throw new InputError('a worker keeps its state in Kafka; give --brokers or --data-dir, not both');
  const destination = config.export.url ? await createDestination(config) : undefined;
  const topics = await prepareTopics(config);
  const bytes = topics.limits.get(topics.names.input)!;
  if (bytes < config.kafka.record_bytes)
    context.log.warn(
      { bytes },
      'the input topic takes smaller records than kafka.record_bytes; keep senders within that',
    );
  const connection = connectTo(config, topics);
  const registryStore = new TopicRegistryStore(connection, topics.names.models, context.onDamage);
  try {
    // In turn, since a retry of one would drop the connection under the other.
    await agreeOnKey(config, connection, topics);
    await registryStore.catchUp();
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot use the topic ${topics.names.models}: ${causeOf(error)}`);
  }
  const output = new Output(context, topics, destination);
  const folder = await temporaryFolder().catch((error: unknown) => {
    throw new InputError(`a worker needs a temporary folder for its database: ${causeOf(error)}; set TMPDIR`);
  });
  const worker = new Worker(context, topics, registryStore, output, given, connection, folder);
  await worker.start();
  return worker;
}
