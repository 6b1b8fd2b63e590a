import { setMaxListeners } from 'node:events';
import { call } from '../../config/http-client.js';
import { causeOf } from '../../config/input-error.js';
import type { Target } from '../../config/notify.js';
import type { Context } from '../context.js';
import { FORMATS } from './formats.js';
import { type Message, messageKey, targetName } from './messages.js';

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 60_000;
const GIVE_UP_MS = 86_400_000;
const TIMEOUT_SECONDS = 10;
/** For each target: alarms, and all other notices. A storm of the first cannot crowd out the second. */
const MAX_WAITING = 1000;
const GRACE_MS = 2000;

interface Waiting {
  message: Message;
  tries: number;
  sending?: Promise<void> | undefined;
}

/** One target's messages, oldest first. It is the target that is paced and backed off from, however many there are. */
interface TargetQueue {
  waiting: Map<string, Waiting>;
  alarms: number;
  sending: number;
  failures: number;
  due: number;
}

const isAlarm = ({ notice }: Message): boolean => notice.kind === 'alarm';

/**
 * The next to send. Messages about one thing keep their order. Otherwise the least tried go first, so that one which the
 * target cannot take holds up no other, and then all others before alarms.
 */
function nextIn({ waiting }: TargetQueue): Waiting | undefined {
  const rank = ({ message, tries }: Waiting): number => 2 * tries + Number(isAlarm(message));
  const earlier = new Set<string>();
  let next: Waiting | undefined;
  for (const each of waiting.values()) {
    const { key } = each.message.notice;
    if (!each.sending && !earlier.has(key) && (!next || rank(each) < rank(next))) next = each;
    if (!isAlarm(each.message)) earlier.add(key);
  }
  return next;
}

/** Delivers messages in the background, and tries again for up to a day. */
export class Outbox {
  private readonly queues = new Map<string, TargetQueue>();
  private readonly stopping = new AbortController();
  private timer: NodeJS.Timeout | undefined;

  /** `onDone` hears of each message that has been delivered or given up. */
  constructor(
    private readonly context: Context,
    private readonly onDone: (message: Message) => void = () => {},
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  /** One that is waiting already takes on the new text. */
  add(message: Message): void {
    const queue = this.queues.get(message.to) ?? { waiting: new Map(), alarms: 0, sending: 0, failures: 0, due: 0 };
    this.queues.set(message.to, queue);
    const known = queue.waiting.get(messageKey(message));
    if (known) known.message = message;
    else if (
      message.stage === 'ongoing' &&
      [...queue.waiting.values()].some((each) => each.message.notice.key === message.notice.key)
    )
      return;
    // An incident that has been opened must be ended.
    else if (
      message.stage !== 'over' &&
      (isAlarm(message) ? queue.alarms : queue.waiting.size - queue.alarms) >= MAX_WAITING
    )
      this.finish(message, 'too many are waiting');
    else {
      queue.waiting.set(messageKey(message), { message, tries: 0 });
      queue.alarms += Number(isAlarm(message));
      // The request that raised an alarm goes on first.
      this.pumpIn(0);
    }
  }

  remove(key: string): void {
    for (const queue of this.queues.values()) {
      const known = queue.waiting.get(key);
      if (known && queue.waiting.delete(key)) queue.alarms -= Number(isAlarm(known.message));
    }
  }

  /** Gives the messages that are due a moment to leave. */
  async close(graceMs = GRACE_MS): Promise<void> {
    const timer = setTimeout(() => this.stopping.abort(), graceMs);
    const sending = (): Promise<void>[] =>
      [...this.queues.values()].flatMap(({ waiting }) => [...waiting.values()].flatMap((each) => each.sending ?? []));
    if (graceMs > 0) for (this.pump(); sending().length > 0; this.pump()) await Promise.all(sending());
    this.stopping.abort();
    clearTimeout(timer);
    clearTimeout(this.timer);
  }

  private pumpIn(ms: number): void {
    clearTimeout(this.timer);
    if (!this.stopping.signal.aborted) this.timer = setTimeout(() => this.pump(), ms).unref();
  }

  private pump(): void {
    if (this.stopping.signal.aborted) return;
    const targets = new Map(this.context.config.notify.to.map((target) => [targetName(target), target]));
    let soonest = Infinity;
    for (const [name, queue] of this.queues) {
      const target = targets.get(name);
      if (!target) this.giveUp(queue, Infinity, 'its target is no longer in the settings');
      else this.fill(queue, target);
      if (queue.waiting.size > 0 && queue.due > Date.now()) soonest = Math.min(soonest, queue.due);
    }
    if (soonest < Infinity) this.pumpIn(soonest - Date.now());
  }

  private fill(queue: TargetQueue, target: Target): void {
    const atOnce = queue.failures > 0 ? 1 : FORMATS[target.format].atOnce;
    while (queue.sending < atOnce && queue.due <= Date.now()) {
      const next = nextIn(queue);
      if (!next) return;
      queue.sending++;
      next.sending = this.attempt(queue, next, target).finally(() => {
        queue.sending--;
        next.sending = undefined;
        this.pumpIn(0);
      });
    }
  }

  private async attempt(queue: TargetQueue, waiting: Waiting, target: Target): Promise<void> {
    const { notice, stage } = waiting.message;
    const { body: bodyOf, gapMs } = FORMATS[target.format];
    const headers = { 'content-type': 'application/json', 'idempotency-key': notice.json.key, ...target.headers };
    const body = JSON.stringify(bodyOf(notice, stage, target));
    const request = { method: 'POST', headers, body, timeoutSeconds: TIMEOUT_SECONDS, signal: this.stopping.signal };
    const failures = queue.failures;
    const answer = await call(new URL(target.url), request, (response) => response.destroy()).catch(causeOf);
    const status = typeof answer === 'string' ? 503 : answer.statusCode!;
    const cause = typeof answer === 'string' ? answer : `${new URL(target.url).host} answered ${status}`;
    const rest = (ms: number): void => {
      queue.due = Math.max(queue.due, Date.now() + ms);
    };
    rest(gapMs);
    if (status < 500 && status !== 408 && status !== 429) {
      queue.failures = 0;
      return this.finish(waiting.message, status < 300 ? undefined : cause);
    }
    this.context.log.recurring({ cause }, 'a notification has not been delivered yet, and will be tried again');
    waiting.tries++;
    // Requests that were on their way together count as one failure.
    queue.failures = failures + 1;
    rest(Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** failures));
    if (typeof answer !== 'string') rest(1000 * Math.min(3600, Number(answer.headers['retry-after']) || 0));
    this.giveUp(queue, Date.now() - GIVE_UP_MS, cause);
  }

  private giveUp({ waiting }: TargetQueue, before: number, cause: string): void {
    for (const { message } of waiting.values()) if (message.since < before) this.finish(message, cause);
  }

  private finish(message: Message, lostBy?: string): void {
    const { metrics, log } = this.context;
    this.remove(messageKey(message));
    if (message.stage === 'ongoing') return;
    this.onDone(message);
    metrics.webhooks_total.inc({ result: lostBy ? 'lost' : 'delivered' });
    if (lostBy) log.recurring({ cause: lostBy }, 'a notification was given up');
  }
}
