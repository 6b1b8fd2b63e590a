import { setting, type Update } from '../../archive/state.js';
import { causeOf } from '../../config/input-error.js';
import type { Config } from '../../config/schema.js';
import { type Context, tryStore } from '../context.js';
import type { LearningHost } from '../learning/host.js';
import type { Alarm } from '../telemetry/observer.js';
import { Announcer } from './announcer.js';
import { RESEND_MS } from './formats.js';
import { MESSAGES, type Message, messageKey, messagesOf, SENT, waiting } from './messages.js';
import { alarmNotice } from './notice.js';
import { Outbox } from './outbox.js';
import { RISES } from './rises.js';

const TICK_MS = 500;
/** While news waits for a turn to end, the next scan comes this soon. */
const SOON_SECONDS = 5;
/** After the service has been down or behind, senders get this long to bring what it missed. */
const GRACE_MS = 600_000;

/** An alarm's messages. They must be stored before its span is acknowledged. */
export const alarmUpdates = (alarm: Alarm, config: Config): Update[] =>
  config.notify.to.length > 0 ? messagesOf(config, alarmNotice(alarm, config)).map(waiting) : [];

/** While its host leads, it announces problems and releases, and delivers every message that waits in the state. */
export class Notifier {
  private outbox: Outbox | undefined;
  private readonly timer: NodeJS.Timeout;
  private due = { problems: 0, resend: 0 };
  private scanning = false;
  private lateAt = 0;

  /** `delay` gives how many milliseconds the backend is behind the spans that it has taken. */
  constructor(
    private readonly context: Context,
    private readonly host: LearningHost,
    private readonly delay: () => number = () => 0,
  ) {
    host.state.listeners.add((updates) => {
      for (const [kind, key, value] of updates) {
        if (kind !== MESSAGES.name) continue;
        if (value) this.outbox?.add(value as Message);
        else this.outbox?.remove(key);
      }
    });
    if (host.leads()) this.lead();
    this.timer = setInterval(() => this.tick(Date.now()), TICK_MS).unref();
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.outbox?.close();
    this.outbox = undefined;
  }

  private lead(): Outbox {
    if (this.outbox) return this.outbox;
    const outbox = new Outbox(this.context, (message) => this.note([setting(MESSAGES, messageKey(message), null)]));
    this.outbox = outbox;
    for (const message of [...this.host.state.all(MESSAGES).values()].sort((a, b) => a.since - b.since))
      outbox.add(message);
    return outbox;
  }

  private tick(now: number): void {
    const { config } = this.context;
    const { state, registry, leads } = this.host;
    if (!leads()) {
      void this.outbox?.close(0);
      this.outbox = undefined;
      return;
    }
    const outbox = this.lead();
    if (config.notify.to.length === 0) return;
    if (this.delay() > Math.min(GRACE_MS / 10, 1000 * config.notify.quiet_seconds)) this.lateAt = now;
    this.announce((announcer) => announcer.seeReleases(registry.releases, now, this.mayHaveMissedRuns(now)));
    if (now >= this.due.resend) {
      this.due.resend = now + RESEND_MS;
      for (const { notice } of state.all(SENT).values())
        for (const message of notice ? messagesOf(config, notice, 'ongoing') : []) outbox.add(message);
    }
    const wanted = config.notify.to.some(({ events }) => events.includes('problem') || events.includes('rule'));
    if (wanted && now >= this.due.problems && !this.scanning) void this.scan();
  }

  /** Quiet is evidence only where the service would have seen a run that broke it. */
  private mayHaveMissedRuns(now: number): boolean {
    const { staleAt, lostAt } = this.host.view;
    const quiet = 1000 * this.context.config.notify.quiet_seconds;
    return now < Math.max(staleAt, this.lateAt) + Math.min(quiet, GRACE_MS) || now < lostAt + quiet;
  }

  private async scan(): Promise<void> {
    const { config } = this.context;
    const { state, view } = this.host;
    this.scanning = true;
    let pause = config.notify.group_seconds;
    try {
      await view.sync();
      const now = Date.now();
      const unsure = this.mayHaveMissedRuns(now);
      const notified = new Map(
        [...state.all(SENT)].flatMap(([key, { goingOn, at }]) => (goingOn ? [[key, at] as const] : [])),
      );
      const since =
        (unsure ? [...notified.values()].reduce((a, b) => Math.min(a, b), now) : now) -
        1000 * config.notify.quiet_seconds;
      const known = state.all(RISES);
      const { problems, rises, waits } = await view.whenReady('scan', { config, now, since, rises: known, notified });
      if (waits) pause = Math.min(pause, SOON_SECONDS);
      const updates = state.replacing(RISES, rises);
      if (this.outbox) this.announce((announcer) => announcer.seeProblems(problems, now, rises, unsure), updates);
    } catch (error) {
      if (this.outbox) this.context.log.recurring({ cause: causeOf(error) }, 'cannot look for problems to tell of');
    }
    this.due.problems = Date.now() + 1000 * pause;
    this.scanning = false;
  }

  /** The record of what has been announced, and its messages, are stored as one. */
  private announce(see: (announcer: Announcer) => void, updates: Update[] = []): void {
    const { config } = this.context;
    const announcer = new Announcer(
      config,
      (notice, stage) => updates.push(...messagesOf(config, notice, stage).map(waiting)),
      this.host.state.all(SENT),
    );
    see(announcer);
    this.note([...updates, ...Array.from(announcer.changed, ([key, sent]) => setting(SENT, key, sent))]);
  }

  private note(updates: readonly Update[]): void {
    if (this.host.leads()) tryStore(this.context, () => this.host.state.note(updates));
  }
}
