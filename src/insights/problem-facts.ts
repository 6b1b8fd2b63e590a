// What a problem's showings add up to.
import type { feedbackIn } from '../archive/registry-triage.js';
import type { FoundInRun } from '../engine/runs/found.js';
import { groupBy } from '../ml/collections.js';
import type { Work } from '../otlp/work.js';
import { UNUSUAL } from '../risk/causes.js';
import { errorName } from '../steps/error-class.js';
import { visiting } from './filter.js';
import type { Problem } from './problem-schema.js';
import type { RunList } from './run-index.js';
import { arrivalOf, type Showing, SUSPECT } from './run-problems.js';

/** The error and the agent are those of this many of the latest runs, so that today's outage is not named for last week's. */
const LATEST = 20;
/** After a pause this long, in microseconds, a problem has begun again. */
const PAUSE = 3600e6;
const MOST_RELATED = 10;

type Counts = Pick<Problem, 'alarmed' | 'raised' | 'right' | 'wrong' | 'labelled'>;
type Tally = Counts & Pick<Problem, 'failed' | 'tokensAfter' | 'secondsLost' | 'lastRaised' | 'related'>;

export const timeOf = ({ found }: Showing): string | null => new Date(found.at / 1000).toJSON();

/** The items with the commonest key. Of several such keys, the first wins. */
const commonest = <Item>(items: readonly Item[], keyOf: (item: Item) => unknown): Item[] =>
  [...groupBy(items, keyOf).values()].sort((a, b) => b.length - a.length)[0] ?? [];

/** Takes showings with the latest first. */
export function errorOf(showings: readonly Showing[]): Pick<Problem, `error${'Class' | 'Status' | 'Runs' | 'Since'}`> {
  const pause = showings.findIndex(({ found }, i) => i > 0 && showings[i - 1]!.found.at - found.at > PAUSE);
  const failed = showings.slice(0, pause < 0 ? undefined : pause).filter(({ found }) => found.error);
  const ofClass = commonest(failed.slice(0, LATEST), ({ found }) => found.error!.class);
  const error = commonest(ofClass, ({ found }) => found.error!.status)[0]?.found.error;
  if (!error) return {};
  const same = failed.filter(({ found }) => errorName(found.error!) === errorName(error));
  const errorSince = timeOf(same.at(-1)!) ?? undefined;
  return { errorClass: error.class, errorStatus: error.status, errorRuns: same.length, errorSince };
}

/** Takes showings with the latest first. */
export const agentAtFaultIn = (showings: readonly Showing[]): string | undefined =>
  commonest(
    showings.slice(0, LATEST).flatMap(({ found }) => found.agentAtFault ?? []),
    (agent) => agent,
  )[0];

/** What followed from a finding may have begun before that showed, and each one's cost runs to the end of the run. */
const costOf = ({ found, related }: Showing, cost: 'tokensAfter' | 'secondsLost'): number =>
  related.reduce((most, each) => Math.max(most, each[cost] ?? 0), found[cost] ?? 0);

function relatedAmong(followers: readonly FoundInRun[]): Problem['related'] {
  if (followers.length === 0) return undefined;
  return [...groupBy(followers, ({ name, tool }) => `${name}\0${tool}`)]
    .sort(([a, some], [b, others]) => others.length - some.length || (a < b ? -1 : 1))
    .slice(0, MOST_RELATED)
    .map(([, same]) => ({ finding: same[0]!.name, tool: same[0]!.tool, runs: same.length }));
}

export function* tally(
  showings: readonly Showing[],
  outcomeOf: RunList['outcomeOf'],
  feedbackOf: ReturnType<typeof feedbackIn>,
  isUnsettled?: (showing: Showing) => boolean,
): Work<Tally> {
  const counts: Counts = { alarmed: 0, raised: 0, right: 0, wrong: 0, labelled: 0 };
  const followers: FoundInRun[] = [];
  let [failed, raisedAt, seconds] = [0, 0, 0];
  let tokensAfter: number | undefined;
  yield* visiting(showings, (showing) => {
    const { run, found } = showing;
    const { alarm, inputTokens, outputTokens } = run.summary!;
    const outcome = outcomeOf(run);
    if (outcome) counts.labelled++;
    if (outcome === 'failure') failed++;
    followers.push(...showing.related);
    seconds += costOf(showing, 'secondsLost');
    // What only stands for the run as a whole has no step to count from.
    const placed = found.name !== SUSPECT && (found.name !== UNUSUAL || found.tool !== undefined);
    if ((inputTokens ?? outputTokens) !== undefined && placed)
      tokensAfter = (tokensAfter ?? 0) + costOf(showing, 'tokensAfter');
    if (!alarm) return;
    counts.alarmed++;
    const feedback = feedbackOf(run);
    if (feedback) counts[feedback]++;
    if (!showing.raised || isUnsettled?.(showing)) return;
    counts.raised++;
    raisedAt = Math.max(raisedAt, arrivalOf(showing));
  });
  return {
    ...counts,
    failed: counts.labelled > 0 ? failed : undefined,
    tokensAfter,
    secondsLost: Math.round(1000 * seconds) / 1000 || undefined,
    lastRaised: counts.raised > 0 ? new Date(raisedAt).toJSON() : undefined,
    related: relatedAmong(followers),
  };
}
