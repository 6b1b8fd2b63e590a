import { Registry } from '../archive/registry.js';
import { causeOf, InputError } from '../config/input-error.js';
import type { Runs } from '../engine/advance.js';
import { type RunStatus, statusIn } from '../engine/status.js';
import type { Connection } from '../kafka/connection.js';
import { partitionOf } from '../kafka/partitioner.js';
import type { Models } from '../model/models.js';
import { countLabels } from '../service/archiver.js';
import type { Backend } from '../service/backend.js';
import type { Context } from '../service/context.js';
import { createDestination } from '../service/destination.js';
import { Learning, type Library, type News } from '../service/learning.js';
import { type Call, type Operations, serviceOperations, type Title } from '../service/operations.js';
import type { Relay } from '../service/relay.js';
import { Webhook } from '../service/webhook.js';
import { labelRecords } from './archive.js';
import { Calls } from './calls.js';
import { GroupClock } from './clock.js';
import { createIntake, store } from './intake.js';
import { Bulletin } from './news.js';
import { Output } from './output.js';
import { type Commit, TopicShelf } from './shelf.js';
import { Task } from './task.js';
import { Tasks } from './tasks.js';
import { connectTo, prepareTopics, type Topics } from './topics.js';

/** Whoever has this partition leads. */
const LEAD = 0;
const TICK_MS = 1000;
/** Without a word from the brokers for this long, a worker is not ready. */
const SILENCE_MS = 3000;

type Question = { title: Title; call: Call } | { news: News[] } | { find: string } | { save: true };

/** A run's status, or else the conversation that a trace went to. */
type Found = { status?: RunStatus | undefined; conversation?: string | undefined };

/** One of a group of workers, whose state is all in Kafka. */
class Worker implements Backend {
  readonly learning: Learning;
  readonly accept: Relay;
  readonly output: string;
  private readonly clock: GroupClock;
  private readonly calls: Calls<Question>;
  private readonly webhook: Webhook;
  private readonly operations: Operations;
  private readonly bulletin = new Bulletin();
  private readonly connections: Connection[];
  private tasks!: Tasks;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: Context,
    private readonly topics: Topics,
    private readonly shelf: TopicShelf,
    private readonly sink: Output,
    given: Models | undefined,
    shelfConnection: Connection,
  ) {
    const { config, log } = context;
    // A request that waits must not hold up the others, so each job has its own.
    const [intake, calls, clock] = [1, 2, 3].map(() => connectTo(config, topics)) as [
      Connection,
      Connection,
      Connection,
    ];
    this.connections = [intake, calls, clock, shelfConnection];
    const library: Library = {
      registry: new Registry(shelf),
      thread: { script: new URL('./thread.js', import.meta.url), place: topics },
      leads: () => shelf.leading,
      tell: (news) => (shelf.leading ? this.learning.hear(news) : this.bulletin.add(news)),
      flush: () => shelf.flush(),
      saveFinishedTurns: async () => {
        await Promise.allSettled(
          Array.from({ length: topics.partitions }, (_, each) => this.calls.ask(each, { save: true })),
        );
        await shelf.flush();
      },
    };
    this.learning = new Learning(context, library, given);
    this.webhook = new Webhook(context);
    this.clock = new GroupClock(context, topics, clock);
    this.calls = new Calls(topics, calls, (partition, question) => this.answer(partition, question), log);
    this.accept = createIntake(context, topics, intake, sink);
    this.output = sink.name;
    this.operations = serviceOperations(
      this.learning,
      async (labels) => {
        await store(intake, labelRecords(topics, labels), topics);
        countLabels(context, library, labels, 'api');
      },
      (id) => this.find(id),
    );
  }

  async start(): Promise<void> {
    const shared = { ...this.context, topics: this.topics, learning: this.learning, output: this.sink };
    const create = (partition: number): Task =>
      new Task(shared, partition, this.clock, (alarm) => this.webhook.send(alarm));
    this.tasks = new Tasks(shared, create, (task) => this.work(task));
    void this.clock.run();
    await this.calls.listen();
    const tick = async (): Promise<void> => {
      await Promise.all([this.follow(), this.bulletin.send((news) => this.calls.ask(LEAD, { news }))]).catch(
        (error: unknown) =>
          this.context.log.recurring({ cause: causeOf(error) }, 'cannot keep in step with the leader'),
      );
      this.timer?.refresh();
    };
    this.timer = setTimeout(tick, TICK_MS).unref();
  }

  async call(title: Title, call: Call): Promise<unknown> {
    if (title.startsWith('POST') && title !== 'POST /v1/labels') return this.calls.ask(LEAD, { title, call });
    if (title.startsWith('GET /v1/models')) await this.follow();
    return this.operations[title]!(call);
  }

  unready(): string | undefined {
    const silent = Date.now() - this.clock.checked > SILENCE_MS;
    return silent ? `Kafka does not answer: ${this.connections[2]!.trouble ?? 'it is slow'}` : this.tasks.trouble;
  }

  measure(): Runs[] {
    const { metrics } = this.context;
    const { ready, owned } = this.tasks;
    metrics.kafka_partitions.set(ready.length);
    metrics.kafka_lag.reset();
    for (const partition of owned)
      if (this.clock.checked) metrics.kafka_lag.set({ partition }, this.clock.lags[partition]!);
    metrics.kafka_delay_seconds.set(this.clock.delay(Date.now()) / 1000);
    return ready.map(({ partition }) => partition.stages.runs);
  }

  async close(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.tasks.stop(1000 * this.context.config.export.timeout_seconds);
    await Promise.all([this.webhook.close(), ...this.connections.map((connection) => connection.close())]);
    this.sink.destination?.close();
  }

  private async follow(): Promise<void> {
    if (!(await this.shelf.catchUp())) return;
    this.learning.library.registry.reload();
    this.learning.refresh();
  }

  private async work(task: Task): Promise<void> {
    const leads = task.partition.number === LEAD;
    const commit: Commit = (records) => task.commit(records);
    const lead = (): void => {
      this.shelf.lead(commit);
      this.learning.takeGiven();
    };
    try {
      // A restored run may have begun with a model that we have not seen yet.
      await task.run(() => this.follow(), leads ? lead : () => {});
    } finally {
      this.shelf.resign(commit);
    }
  }

  private answer(partition: number, question: Question): Promise<unknown> | undefined {
    const task = this.tasks.get(partition);
    return task && this.answerFor(task, question);
  }

  private async answerFor(task: Task, question: Question): Promise<unknown> {
    const { stages, archiver } = task.partition;
    if ('find' in question)
      return {
        status: statusIn(stages.runs, question.find),
        conversation: stages.conversationOf(question.find),
      } satisfies Found;
    if ('news' in question) return question.news.forEach((news) => void this.learning.hear(news));
    if ('save' in question) return archiver.saveFinishedTurns(stages.runs).then(() => task.commit());
    const result = await this.operations[question.title]!(question.call);
    await this.shelf.flush();
    return result;
  }

  private async find(id: string): Promise<RunStatus | undefined> {
    const ask = (find: string): Promise<Found> => this.calls.ask(partitionOf(find, this.topics.partitions), { find });
    for (const spelling of new Set([id, id.toLowerCase()])) {
      const { status, conversation } = await ask(spelling);
      const found = status ?? (conversation === undefined ? undefined : (await ask(conversation)).status);
      if (found) return found;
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
  const connection = connectTo(config, topics);
  const shelf = new TopicShelf(connection, topics.names.models);
  await shelf.catchUp().catch((error: unknown) => {
    throw new InputError(`cannot read the topic ${topics.names.models}: ${causeOf(error)}`);
  });
  const worker = new Worker(context, topics, shelf, new Output(context, topics, destination), given, connection);
  await worker.start();
  return worker;
}
