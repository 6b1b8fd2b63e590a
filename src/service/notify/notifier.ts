import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { causeOf } from '../../config/input-error.js';
import { listingProblems } from '../../insights/problems.js';
import type { RunList } from '../../insights/run-index.js';
import type { Showing } from '../../insights/run-problems.js';
import { type Context, tryStore } from '../context.js';
import { pacedFinely } from '../ingest/paced.js';
import type { LearningHost } from '../learning/learning.js';
import type { Alarm } from '../telemetry/observer.js';
import { Announcer, toldSchema } from './announcer.js';
import { RESEND_MS } from './formats.js';
import { alarmNotice } from './notice.js';
import { awaitsTurn, outagesIn } from './outages.js';
import { type Message, messageSchema, Outbox, targetsOf } from './outbox.js';
import { type Rises, risesSchema, watchingRates } from './rises.js';

const TICK_MS = 500;
/** While news waits for a turn to end, the next look comes this soon. */
const SOON_SECONDS = 5;
const LAST_CALL_MS = 3000;
/** Messages that one call to the leader carries. */
const HANDED_AT_ONCE = 100;

const NOTIFICATIONS = {
  name: 'notifications',
  version: 1,
  schema: z.object({
    waiting: z.array(messageSchema).default([]),
    told: toldSchema.default([]),
    rises: risesSchema.default({}),
  }),
};

export interface NotifierHost extends Pick<LearningHost, 'registry' | 'leads' | 'flush'> {
  listRuns(): Promise<RunList>;
  /** Gets messages to the leader's `take`. */
  handOver?(messages: Message[]): Promise<unknown>;
}

/**
 * Sends each alarm from the process that raised it. The leader also tells of problems and releases, and stores what is
 * waiting. Other workers hand it the messages that they could not deliver at once.
 */
export class Notifier {
  private readonly outbox: Outbox;
  private readonly timer: NodeJS.Timeout;
  /** Only while it leads. */
  private announcer: Announcer | undefined;
  private rises: Rises = {};
  private saved = { changes: 0, empty: true };
  private due = { problems: 0, resend: 0 };
  private looking = false;
  private handing: Promise<void> | undefined;

  constructor(
    private readonly context: Context,
    private readonly host: NotifierHost,
  ) {
    // Stored at once, a message is not sent again after a crash. Alarms are too many for that, and wait for the next tick.
    this.outbox = new Outbox(context, ({ notice, stage }) => {
      if (notice.kind !== 'alarm' && stage !== 'ongoing' && host.leads()) this.save();
    });
    this.timer = setInterval(() => this.tick(Date.now()), TICK_MS).unref();
  }

  alarm(alarm: Alarm): void {
    if (targetsOf(this.context.config).length > 0) this.outbox.send(alarmNotice(alarm, this.context.config));
  }

  take(messages: Message[]): void {
    this.outbox.add(messages);
    this.save();
  }

  /** Stores what is waiting, if it leads. */
  async keep(): Promise<void> {
    if (!this.host.leads()) return;
    this.save();
    await this.host.flush?.().catch(() => {});
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.outbox.close();
    // A worker that led has stored what it had, and there may be no leader left to take more.
    if (this.announcer || this.host.leads()) await this.keep();
    else await Promise.race([this.handOver(true), sleep(LAST_CALL_MS, undefined, { ref: false })]);
  }

  private lead(): Announcer {
    if (this.announcer) return this.announcer;
    const { waiting = [], told = [], rises = {} } = this.host.registry.readDocument(NOTIFICATIONS) ?? {};
    this.rises = rises;
    this.announcer = new Announcer(this.context.config, (notice, stage) => this.outbox.send(notice, stage), told);
    this.saved = { changes: -1, empty: waiting.length + told.length === 0 };
    this.outbox.add(waiting);
    return this.announcer;
  }

  private tick(now: number): void {
    const { config } = this.context;
    if (!this.host.leads()) {
      this.handing ??= this.handOver(this.announcer !== undefined).finally(() => {
        this.handing = undefined;
      });
      this.announcer = undefined;
      return;
    }
    if (targetsOf(config).length === 0 && !this.announcer) return;
    const announcer = this.lead();
    announcer.seeReleases(this.host.registry.releases, now);
    if (now >= this.due.resend) {
      this.due.resend = now + RESEND_MS;
      announcer.resend();
    }
    if (now >= this.due.problems && config.notify.to.length > 0 && !this.looking) void this.look(announcer);
    this.save();
  }

  private async look(announcer: Announcer): Promise<void> {
    const { config } = this.context;
    this.looking = true;
    let pause = config.notify.group_seconds;
    try {
      const list = await this.host.listRuns();
      const now = Date.now();
      const inOutage = await pacedFinely(outagesIn(list.runs));
      const isUnsettled = (showing: Showing): boolean => {
        if (inOutage(showing)) return true;
        if (!awaitsTurn(showing, now)) return false;
        pause = Math.min(pause, SOON_SECONDS);
        return true;
      };
      const { problems } = await pacedFinely(listingProblems(list, {}, this.host.registry.triage, isUnsettled));
      const rises = await pacedFinely(watchingRates(this.rises, problems, list.runs, config, now));
      if (announcer === this.announcer) {
        if (!isDeepStrictEqual(rises, this.rises)) this.saved.changes = -1;
        this.rises = rises;
        announcer.seeProblems(problems, now, rises);
        this.save();
      }
    } catch (error) {
      this.context.log.recurring({ cause: causeOf(error) }, 'cannot look for problems to tell of');
    }
    this.due.problems = Date.now() + 1000 * pause;
    this.looking = false;
  }

  private save(): void {
    tryStore(this.context, () => {
      const announcer = this.lead();
      const changes = this.outbox.changes + announcer.changes;
      if (changes === this.saved.changes) return;
      const [waiting, told] = [this.outbox.messages, announcer.told];
      const empty = waiting.length + told.length === 0;
      if (!empty || !this.saved.empty)
        this.host.registry.writeDocument(NOTIFICATIONS, { waiting, told, rises: this.rises });
      this.saved = { changes, empty };
    });
  }

  private async handOver(all: boolean): Promise<void> {
    const messages = this.outbox.release(all);
    try {
      for (; messages.length > 0; messages.splice(0, HANDED_AT_ONCE))
        await this.host.handOver?.(messages.slice(0, HANDED_AT_ONCE));
    } catch (error) {
      this.outbox.add(messages);
      this.context.log.recurring({ cause: causeOf(error) }, 'cannot hand waiting notifications to the leader');
    }
  }
}
