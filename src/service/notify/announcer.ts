import { z } from 'zod';
import type { Release } from '../../archive/registry-releases.js';
import { problemKey } from '../../archive/registry-triage.js';
import type { Config } from '../../config/schema.js';
import type { Problem } from '../../insights/problem-schema.js';
import { groupBy } from '../../ml/collections.js';
import type { Stage } from './formats.js';
import { digestNotice, type Notice, noticeSchema, problemNotice, problemNoticeKey, releaseNotice } from './notice.js';
import { forerunnersOf } from './outages.js';
import type { Rise, Rises } from './rises.js';

/** Of one service's new problems at one time, the rest make one message. */
const ONE_BY_ONE = 5;
const REMEMBERED = 2000;

/** What has been told, and when. While it is `going on`, a notice that went by itself is kept, to be resent and ended. */
export const toldSchema = z.array(
  z.object({ key: z.string(), at: z.number(), goingOn: z.boolean(), notice: noticeSchema.optional() }),
);
type Told = z.infer<typeof toldSchema>[number];

/** Decides what is news. A problem or a release is told once, when it begins, however many runs it has. */
export class Announcer {
  /** It counts up whenever `told` changes. */
  changes = 0;
  private readonly known: Map<string, Told>;

  constructor(
    private readonly config: Config,
    private readonly send: (notice: Notice, stage: Stage) => void,
    told: readonly Told[],
  ) {
    this.known = new Map(told.map((each) => [each.key, each]));
  }

  get told(): Told[] {
    return [...this.known.values()];
  }

  /** A problem that only marks would wake someone for nothing, so it is told only when its rate `rises`. */
  seeProblems(problems: readonly Problem[], now: number, rises: Rises = {}): void {
    const { quiet_seconds: quiet, repeat_seconds: repeat } = this.config.notify;
    const raisedAt = ({ lastRaised }: Problem): number => Date.parse(lastRaised ?? '');
    const riseOf = (problem: Problem): Rise | undefined => rises[problemKey(problem)]?.rise;
    const alarms = (each: Problem): boolean =>
      each.status !== 'muted' && raisedAt(each) > Math.max(now - 1000 * quiet, Date.parse(each.resolvedAt ?? '') || 0);
    const current = problems.filter((each) => alarms(each) || riseOf(each));
    const keys = new Set(current.map(problemNoticeKey));
    for (const problem of current) this.inherit(problem, keys, now - 1000 * repeat);
    this.endAllBut('problem-', keys);
    const alarmsAnew = (problem: Problem, told: Told | undefined): boolean => {
      if (!alarms(problem)) return false;
      if (!told) return true;
      if (!(raisedAt(problem) > told.at)) return false;
      const resolvedSince = Date.parse(problem.resolvedAt ?? '') > told.at;
      return !told.goingOn || resolvedSince || (problem.rule !== undefined && now >= told.at + 1000 * repeat);
    };
    const risesAnew = (problem: Problem, told: Told | undefined): boolean =>
      (riseOf(problem)?.at ?? -1) >= (told ? told.at + (told.goingOn ? 1000 * repeat : 0) : 0);
    const news = current.filter((problem) => {
      const told = this.known.get(problemNoticeKey(problem));
      return alarmsAnew(problem, told) || risesAnew(problem, told);
    });
    for (const own of groupBy(news, ({ service }) => service).values()) {
      const rest = own.filter(({ rule }) => rule === undefined).slice(ONE_BY_ONE);
      for (const problem of own) {
        const key = problemNoticeKey(problem);
        const alone = rest.length < 2 || !rest.includes(problem);
        const returning = this.known.has(key) || problem.status === 'returned';
        const rise = alarmsAnew(problem, this.known.get(key)) ? undefined : riseOf(problem);
        this.tell(key, now, alone ? problemNotice(problem, returning, this.config, rise) : undefined);
      }
      if (rest.length >= 2) this.send(digestNotice(rest, this.config), 'news');
    }
  }

  /** A worse release is going on until it is accepted, or has had no runs for long. Only an undone acceptance tells it again. */
  seeReleases(releases: readonly Release[], now: number): void {
    const held = releases.filter(
      ({ status, last }) => status === 'held' && now - last < 1000 * this.config.notify.quiet_seconds,
    );
    const notices = held.map((release) => releaseNotice(release, this.config));
    this.endAllBut('release-', new Set(notices.map(({ key }) => key)));
    for (const notice of notices) if (!this.known.has(notice.key)) this.tell(notice.key, now, notice);
  }

  resend(): void {
    for (const { notice } of this.known.values()) if (notice) this.send(notice, 'ongoing');
  }

  /** A problem takes over the recent message of one whose runs have turned out to be its own, and ends it when it is over. */
  private inherit(problem: Problem, current: ReadonlySet<string>, since: number): void {
    const key = problemNoticeKey(problem);
    if (this.known.get(key)?.goingOn) return;
    const earlier = forerunnersOf(problem)
      .map((each) => this.known.get(problemNoticeKey(each)))
      .find((told) => told?.goingOn && told.at > since && !current.has(told.key));
    if (!earlier) return;
    this.known.delete(earlier.key);
    this.known.set(key, { ...earlier, key });
    this.changes++;
  }

  private tell(key: string, at: number, notice: Notice | undefined): void {
    this.known.delete(key);
    this.known.set(key, { key, at, goingOn: true, notice });
    if (this.known.size > REMEMBERED)
      this.known.delete((this.told.find(({ goingOn }) => !goingOn) ?? this.told[0]!).key);
    this.changes++;
    if (notice) this.send(notice, 'news');
  }

  private endAllBut(kind: string, current: ReadonlySet<string>): void {
    for (const { key, at, goingOn, notice } of this.known.values()) {
      if (!goingOn || !key.startsWith(kind) || current.has(key)) continue;
      this.known.set(key, { key, at, goingOn: false });
      this.changes++;
      if (notice) this.send(notice, 'over');
    }
  }
}
