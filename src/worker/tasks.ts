import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../config/input-error.js';
import { Membership } from '../kafka/group.js';
import type { WorkerContext } from './partition.js';
import type { Task } from './task.js';

const LONGEST_PAUSE_MS = 10_000;
/** How long a transaction may take to finish, once its partition has gone to another worker. */
const HANDOVER_MS = 2000;

interface Assignment {
  task: Task | undefined;
  /** Why its last task failed, until another is restored. */
  failure: string | undefined;
  ending: AbortController;
}

/** Keeps a task running for each partition that the group gives this worker. */
export class Tasks {
  private readonly assignments = new Map<number, Assignment>();
  private readonly running = new Set<Promise<void>>();
  private readonly membership: Membership;
  private stopping = false;

  constructor(
    private readonly context: WorkerContext,
    private readonly create: (partition: number) => Task,
    private readonly work: (task: Task) => Promise<void>,
  ) {
    this.membership = new Membership(context.config.kafka, (partitions) => this.assign(partitions));
  }

  /** The tasks that are restored. */
  get ready(): Task[] {
    return this.owned.flatMap((partition) => this.get(partition) ?? []);
  }

  get(partition: number): Task | undefined {
    const task = this.assignments.get(partition)?.task;
    return task?.restored ? task : undefined;
  }

  get owned(): number[] {
    return [...this.assignments.keys()];
  }

  /** What keeps this worker from doing its share, if anything. */
  get problem(): string | undefined {
    for (const [partition, { task, failure }] of this.assignments) {
      const problem = task?.problem ?? failure;
      if (!task?.restored) return `partition ${partition} is being restored${problem ? `: ${problem}` : ''}`;
    }
    return this.membership.problem;
  }

  /** Finishes the transactions in progress, then leaves the group, so that others take over at once. */
  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    for (const partition of this.owned) this.revoke(partition, graceMs);
    await Promise.all(this.running);
    await this.membership.leave();
  }

  private assign(partitions: number[]): void {
    if (this.stopping) return;
    this.context.log.info({ partitions }, 'partitions assigned');
    for (const partition of this.owned) if (!partitions.includes(partition)) this.revoke(partition, HANDOVER_MS);
    for (const partition of partitions) {
      if (this.assignments.has(partition) || partition >= this.context.topics.partitions) continue;
      const assignment: Assignment = { task: undefined, failure: undefined, ending: new AbortController() };
      this.assignments.set(partition, assignment);
      const supervising = this.supervise(partition, assignment).finally(() => this.running.delete(supervising));
      this.running.add(supervising);
    }
    this.shareLimits();
  }

  private shareLimits(): void {
    for (const { task } of this.assignments.values()) task?.partition.engine.shareWith(this.assignments.size);
  }

  private revoke(partition: number, graceMs: number): void {
    const { task, ending } = this.assignments.get(partition)!;
    this.assignments.delete(partition);
    ending.abort();
    task?.stop(graceMs);
  }

  private async supervise(partition: number, assignment: Assignment): Promise<void> {
    const { metrics, log } = this.context;
    const { signal } = assignment.ending;
    for (let pause = 50; !signal.aborted; pause = Math.min(LONGEST_PAUSE_MS, 2 * pause)) {
      const began = Date.now();
      assignment.task = this.create(partition);
      this.shareLimits();
      try {
        await this.work(assignment.task);
      } catch (error) {
        if (signal.aborted) return;
        assignment.failure = causeOf(error);
        metrics.kafka_restarts_total.inc();
        const cause = assignment.failure;
        log.warn({ partition, cause }, 'a partition failed, and is restored again if it is still ours');
        if (Date.now() - began > 2 * LONGEST_PAUSE_MS) pause = 50;
        // Claiming it again would fence its new owner, if we have been deposed without knowing.
        await sleep(pause, undefined, { signal })
          .then(() => this.membership.confirmed(signal))
          .catch(() => {});
      }
    }
  }
}
