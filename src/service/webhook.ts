import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../config/input-error.js';
import type { Context } from './context.js';
import type { Alarm } from './watch.js';

const ATTEMPTS = 8;
const FIRST_WAIT_MS = 500;
const TIMEOUT_MS = 10_000;
const MAX_PENDING = 1000;
const GRACE_MS = 2000;

/** Posts each alarm to a URL, in the background. */
export class Webhook {
  private readonly pending = new Set<Promise<void>>();
  private readonly stopping = new AbortController();

  constructor(private readonly context: Context) {}

  send(alarm: Alarm): void {
    const url = this.context.config.alarm.webhook_url;
    if (!url) return;
    const work =
      this.pending.size < MAX_PENDING ? this.deliver(url, alarm) : Promise.reject(new Error('too many are waiting'));
    const delivery = work
      .then(
        () => this.context.metrics.webhooks_total.inc({ result: 'delivered' }),
        (error: unknown) => {
          this.context.metrics.webhooks_total.inc({ result: 'lost' });
          this.context.log.recurring({ cause: causeOf(error) }, 'an alarm did not reach the webhook');
        },
      )
      .finally(() => this.pending.delete(delivery));
    this.pending.add(delivery);
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => this.stopping.abort(), GRACE_MS);
    await Promise.all(this.pending);
    clearTimeout(timer);
  }

  private async deliver(url: string, alarm: Alarm): Promise<void> {
    const headers = { 'content-type': 'application/json', 'idempotency-key': alarm.key };
    // The request that raised the alarm goes on first.
    await sleep(0);
    for (let attempt = 1; ; attempt++) {
      const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), this.stopping.signal]);
      const answer = await fetch(url, {
        method: 'POST',
        headers,
        body: JSON.stringify(alarm),
        signal,
        redirect: 'manual',
      }).then(async (response) => {
        await response.body?.cancel();
        return response.status;
      }, causeOf);
      if (typeof answer === 'number' && answer < 300) return;
      const transient = typeof answer === 'string' || answer >= 500 || answer === 408 || answer === 429;
      if (!transient || attempt === ATTEMPTS) throw new Error(`the last attempt gave ${answer}`);
      await sleep(FIRST_WAIT_MS * 2 ** (attempt - 1), undefined, { signal: AbortSignal.any([this.stopping.signal]) });
    }
  }
}
