import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../config/input-error.js';
import { Membership } from '../kafka/group.js';
import type { Shared } from './partition.js';
import type { Task } from './task.js';

const LONGEST_PAUSE_MS = 10_000;
/** How long a transaction may take to finish, once its partition has gone to another worker. */
const HANDOVER_MS = 2000;

interface Tenure {
  task: Task | undefined;
  /** Why its last task failed, until another is restored. */
  failure: string | undefined;
  ending: AbortController;
}

/** Keeps a task running for each partition that the group gives this worker. */
export class Tasks {
  private readonly tenures = new Map<number, Tenure>();
  private readonly running = new Set<Promise<void>>();
  private readonly membership: Membership;
  private stopping = false;

  constructor(
    private readonly shared: Shared,
    private readonly create: (partition: number) => Task,
    private readonly work: (task: Task) => Promise<void>,
  ) {
    this.membership = new Membership(shared.config.kafka, (partitions) => this.assign(partitions));
  }

  /** The tasks that are restored. */
  get ready(): Task[] {
    return [...this.tenures.values()].flatMap(({ task }) => (task?.restored ? [task] : []));
  }

  get(partition: number): Task | undefined {
    const task = this.tenures.get(partition)?.task;
    return task?.restored ? task : undefined;
  }

  get owned(): number[] {
    return [...this.tenures.keys()];
  }

  /** What keeps this worker from doing its share, if anything. */
  get trouble(): string | undefined {
    const { partitions, names } = this.shared.topics;
    if (this.membership.owned.some((partition) => partition >= partitions))
      return `the topic ${names.input} has gained partitions, which are not read; start a new kafka.group`;
    for (const [partition, { task, failure }] of this.tenures) {
      const trouble = task?.trouble ?? failure;
      if (!task?.restored) return `partition ${partition} is being restored${trouble ? `: ${trouble}` : ''}`;
    }
    return this.membership.trouble;
  }

  /** Finishes the transactions in progress, then leaves the group, so that others take over at once. */
  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    for (const partition of this.owned) this.end(partition, graceMs);
    await Promise.all(this.running);
    await this.membership.leave();
  }

  private assign(partitions: number[]): void {
    if (this.stopping) return;
    this.shared.log.info({ partitions }, 'partitions assigned');
    for (const partition of this.owned) if (!partitions.includes(partition)) this.end(partition, HANDOVER_MS);
    for (const partition of partitions) {
      if (this.tenures.has(partition) || partition >= this.shared.topics.partitions) continue;
      const tenure: Tenure = { task: undefined, failure: undefined, ending: new AbortController() };
      this.tenures.set(partition, tenure);
      const holding = this.hold(partition, tenure).finally(() => this.running.delete(holding));
      this.running.add(holding);
    }
    this.divide();
  }

  private divide(): void {
    for (const { task } of this.tenures.values()) task?.partition.stages.shareWith(this.tenures.size);
  }

  private end(partition: number, graceMs: number): void {
    const { task, ending } = this.tenures.get(partition)!;
    this.tenures.delete(partition);
    ending.abort();
    task?.stop(graceMs);
  }

  private async hold(partition: number, tenure: Tenure): Promise<void> {
    const { metrics, log } = this.shared;
    const { signal } = tenure.ending;
    for (let pause = 50; !signal.aborted; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
      const began = Date.now();
      tenure.task = this.create(partition);
      this.divide();
      try {
        await this.work(tenure.task);
      } catch (error) {
        if (signal.aborted) return;
        tenure.failure = causeOf(error);
        metrics.kafka_restarts_total.inc();
        log.warn({ partition, cause: tenure.failure }, 'a partition failed, and is restored again if it is still ours');
        if (Date.now() - began > 2 * LONGEST_PAUSE_MS) pause = 50;
        // Claiming it again would fence its new owner, if we have been deposed without knowing.
        await sleep(pause, undefined, { signal })
          .then(() => this.membership.confirmed(signal))
          .catch(() => {});
      }
    }
  }
}
