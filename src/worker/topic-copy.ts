import type { ProducerRecord } from '../kafka/write.js';

/** How long a worker tries to read such a topic. */
export const RETRY_MS = 10_000;

/** Commits records in the leader's transaction, and so only while it is the leader. */
export type Commit = (records: ProducerRecord[]) => Promise<void>;

/** A compacted topic of which every worker holds a copy, and which the leader writes. */
export abstract class TopicCopy {
  private commit: Commit | undefined;
  private writing: Promise<unknown> = Promise.resolve();

  get leading(): boolean {
    return this.commit !== undefined;
  }

  /** Call after catching up, once the leader before has been fenced. */
  lead(commit: Commit): void {
    this.commit = commit;
    this.writing = Promise.resolve();
  }

  /** Some of what we wrote may not have been committed, so the copy is read afresh. */
  resign(commit: Commit): void {
    if (commit !== this.commit) return;
    this.commit = undefined;
    this.invalidate();
  }

  /** Resolves once all that was written is committed. */
  async flush(): Promise<void> {
    await this.writing;
  }

  /** The copy may have something that the topic has not, so the next catching up starts afresh. */
  abstract invalidate(): void;

  protected send(records: ProducerRecord[]): void {
    if (!this.commit) throw new Error('another worker has become the leader; try again');
    this.writing = this.commit(records);
    this.writing.catch(() => {});
  }
}
