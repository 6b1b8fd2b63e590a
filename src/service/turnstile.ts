import { Refusal } from './refusal.js';

/**
 * Lets one request through for each turn of the event loop. Scored as they came, requests would queue unseen in the
 * kernel, and new connections and probes would starve, since Node accepts one connection a turn.
 */
export class Turnstile {
  private readonly waiting: { since: number; go(): void }[] = [];

  constructor(private readonly patienceSeconds: number) {}

  /** Throws if the queue is too slow to be worth joining. */
  check(): void {
    const first = this.waiting[0];
    if (first && performance.now() - first.since > 1000 * this.patienceSeconds)
      throw new Refusal(503, 'overloaded: requests wait too long to be scored (limits.queue_seconds)', '1');
  }

  turn(): Promise<void> {
    return new Promise((go) => {
      if (this.waiting.push({ since: performance.now(), go }) === 1) setImmediate(this.next);
    });
  }

  private readonly next = (): void => {
    this.waiting.shift()!.go();
    if (this.waiting.length > 0) setImmediate(this.next);
  };
}
