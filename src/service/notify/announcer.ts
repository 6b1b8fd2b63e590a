import type { Release } from '../../archive/registry-releases.js';
import { type ProblemFingerprint, problemKey } from '../../archive/triage.js';
import type { Config } from '../../config/schema.js';
import type { Problem } from '../../insights/problems/schema.js';
import { groupBy } from '../../ml/collections.js';
import { FAILURES, OUTAGE } from '../../risk/causes.js';
import type { Stage } from './formats.js';
import type { SentNotification } from './messages.js';
import {
  type Notice,
  problemNotice,
  problemNoticeKey,
  releaseNotice,
  sharedNotice,
  sharedNoticeKey,
} from './notice.js';
import type { RateState, Rise } from './rises.js';

/** How many get a message each: of a service's new problems at one time, and of a rule's within `repeat_seconds`. */
const ONE_BY_ONE = { problem: 5, rule: 3 };
/** Of what is over. What is going on is never forgotten. */
const REMEMBERED = 2000;

/** The problems that a problem's runs may have counted under before their turns ended. */
function predecessorsOf({ service, environment, agent, finding, tool, related = [] }: Problem): ProblemFingerprint[] {
  const failures = finding === OUTAGE ? FAILURES.map((name) => ({ finding: name, tool })) : [];
  return [...related, ...failures].map((each) => ({
    service,
    environment,
    agent,
    finding: each.finding,
    tool: each.tool,
  }));
}

/** Decides what is news. A problem or a release is announced once, when it begins, however many runs it has. */
export class Announcer {
  /** What it has changed, where null stands for what is forgotten. */
  readonly changed = new Map<string, SentNotification | null>();
  private readonly known: Map<string, SentNotification>;

  constructor(
    private readonly config: Config,
    private readonly send: (notice: Notice, stage: Stage) => void,
    sent: ReadonlyMap<string, SentNotification>,
  ) {
    this.known = new Map(sent);
  }

  /**
   * A problem that only marks would wake someone for nothing, so it is announced only when its rate `rises`. While the service
   * is `unsure` of having seen everything, quiet ends none.
   */
  seeProblems(
    problems: readonly Problem[],
    now: number,
    rises: ReadonlyMap<string, RateState> = new Map(),
    unsure = false,
  ): void {
    const { quiet_seconds: quiet, repeat_seconds: repeat } = this.config.notify;
    const raisedAt = ({ lastRaised }: Problem): number => Date.parse(lastRaised ?? '');
    const riseOf = (problem: Problem): Rise | undefined => rises.get(problemKey(problem))?.rise;
    const sentOf = (problem: Problem): SentNotification | undefined => this.known.get(problemNoticeKey(problem));
    const alarms = (each: Problem): boolean =>
      each.status !== 'muted' && raisedAt(each) > (unsure && sentOf(each)?.goingOn ? 0 : now - 1000 * quiet);
    const current = problems.filter((each) => alarms(each) || riseOf(each));
    const keys = new Set(current.map(problemNoticeKey));
    for (const problem of current) this.inherit(problem, keys, now - 1000 * repeat);
    this.endAllBut('problem-', keys);
    const alarmsAnew = (problem: Problem, sent = sentOf(problem)): boolean => {
      if (!alarms(problem)) return false;
      if (!sent) return true;
      if (!(raisedAt(problem) > sent.at)) return false;
      const resolvedSince = Date.parse(problem.resolvedAt ?? '') > sent.at;
      return !sent.goingOn || resolvedSince || (problem.rule !== undefined && now >= sent.at + 1000 * repeat);
    };
    const risesAnew = (problem: Problem, sent = sentOf(problem)): boolean =>
      (riseOf(problem)?.at ?? -1) >= (sent ? sent.at + (sent.goingOn ? 1000 * repeat : 0) : 0);
    const noticeOf = (problem: Problem): Notice => {
      const returning = sentOf(problem) !== undefined || problem.status === 'returned';
      return problemNotice(problem, returning, this.config, alarmsAnew(problem) ? undefined : riseOf(problem));
    };
    const news = current.filter((problem) => alarmsAnew(problem) || risesAnew(problem));
    for (const [group, own] of groupBy(news, sharedNoticeKey)) this.announceGroup(group, own, noticeOf, now);
    const sharing = [...this.known.values()].flatMap(
      ({ goingOn, notice, group }) => (goingOn && !notice && group) || [],
    );
    this.endAllBut('problems-', new Set(sharing));
  }

  /** A worse release is going on until it is accepted, or has had no runs for long. Only an undone acceptance announces it again. */
  seeReleases(releases: readonly Release[], now: number, unsure = false): void {
    const isRecent = ({ last }: Release): boolean => now - last < 1000 * this.config.notify.quiet_seconds;
    const held = releases.filter(({ status }) => status === 'held');
    const noticesOf = (some: Release[]): Notice[] => some.map((release) => releaseNotice(release, this.config));
    const notices = noticesOf(held.filter(isRecent));
    this.endAllBut('release-', new Set((unsure ? noticesOf(held) : notices).map(({ key }) => key)));
    for (const notice of notices) if (!this.known.has(notice.key)) this.announce(notice.key, { at: now, notice });
  }

  private announceGroup(
    group: string,
    news: readonly Problem[],
    noticeOf: (problem: Problem) => Notice,
    now: number,
  ): void {
    const isRule = news[0]!.rule !== undefined;
    const isFresh = (sent: SentNotification | undefined): boolean =>
      Boolean(sent?.goingOn) && now < sent!.at + 1000 * this.config.notify.repeat_seconds;
    const keys = new Set(news.map(problemNoticeKey));
    // A rule's tools may come over several scans.
    const spent = [...this.known].filter(
      ([key, sent]) => sent.group === group && sent.notice && isFresh(sent) && !keys.has(key),
    );
    const room = isRule ? Math.max(0, ONE_BY_ONE.rule - spent.length) : ONE_BY_ONE.problem;
    const joins = isRule && isFresh(this.known.get(group));
    const rest = news.length - room >= 2 || (isRule && room === 0) || joins ? news.slice(joins ? 0 : room) : [];
    for (const problem of news) {
      const [key, alone] = [problemNoticeKey(problem), !rest.includes(problem)];
      const earlier = this.known.get(key)?.notice;
      // One that has an incident of its own keeps it, so that this is ended in time.
      if (!alone && earlier) this.remember(key, { at: now, goingOn: true, notice: earlier, group });
      else this.announce(key, { at: now, notice: alone ? noticeOf(problem) : undefined, group });
    }
    if (rest.length > 0 && !joins) this.announce(group, { at: now, notice: sharedNotice(rest, this.config) });
  }

  /** A problem takes over the recent message of one whose runs have turned out to be its own, and ends it when it is over. */
  private inherit(problem: Problem, current: ReadonlySet<string>, since: number): void {
    const key = problemNoticeKey(problem);
    if (this.known.get(key)?.goingOn) return;
    const earlier = predecessorsOf(problem)
      .map(problemNoticeKey)
      .find((each) => this.known.get(each)?.goingOn && this.known.get(each)!.at > since && !current.has(each));
    if (!earlier) return;
    this.remember(key, this.known.get(earlier)!);
    this.remember(earlier, null);
  }

  private announce(key: string, sent: Omit<SentNotification, 'goingOn'>): void {
    this.remember(key, { ...sent, goingOn: true });
    if (sent.notice) this.send(sent.notice, 'news');
  }

  private endAllBut(kind: string, current: ReadonlySet<string>): void {
    const ending = [...this.known].filter(([key, { goingOn }]) => goingOn && key.startsWith(kind) && !current.has(key));
    for (const [key, { at, notice }] of ending) {
      this.remember(key, { at, goingOn: false });
      if (notice) this.send(notice, 'over');
    }
    if (ending.length === 0) return;
    const over = [...this.known].filter(([, { goingOn }]) => !goingOn).sort(([, a], [, b]) => b.at - a.at);
    for (const [key] of over.slice(REMEMBERED)) this.remember(key, null);
  }

  private remember(key: string, sent: SentNotification | null): void {
    this.changed.set(key, sent);
    if (sent) this.known.set(key, sent);
    else this.known.delete(key);
  }
}
