// The problems that one run counts under. All of it follows from that run's summary.
import type { ProblemFingerprint } from '../../archive/triage.js';
import { FINDING_NAMES } from '../../config/agent-settings.js';
import type { FoundInRun } from '../../engine/runs/found.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { callsForAlarm } from '../../risk/alarm-policy.js';
import { causeOf, OUTAGE, UNUSUAL } from '../../risk/causes.js';
import { HARMS } from '../../signals/detect.js';

/** Suspect runs are listed like a finding, as a queue for review. */
export const SUSPECT = 'suspect';
/** What a problem's `finding` can be. */
export const PROBLEM_NAMES: string[] = [...FINDING_NAMES, 'rule', UNUSUAL, SUSPECT];

/** A problem as it occurs in one run, and how it stands to that run's others. */
export interface Occurrence {
  run: RunSummary;
  found: FoundInRun;
  /** It follows from another, and counts under that one's problem. */
  folded: boolean;
  /** What follows from it. */
  related: readonly FoundInRun[];
  /** The run's alarm is put down to it. */
  raised: boolean;
}

const NONE: readonly never[] = [];

/** Why the run alarmed, where no finding called for that. An earlier release kept only the sentence. */
function unusualIn(run: RunSummary): FoundInRun | undefined {
  const { alarm: reason, alarmStep: step, end: at, release, findings, unusual, ids } = run;
  if (findings.some(({ marks }) => !marks) && (reason !== undefined || !unusual)) return undefined;
  if (unusual || reason === undefined) return unusual;
  return { name: UNUSUAL, reason, at, step, release, trace: ids.at(-1)!, tokensAfter: 0 };
}

/** What a run shows: its findings, then whether it is unusual, and then whether it is suspect. */
export function shownIn(run: RunSummary): readonly FoundInRun[] {
  const { findings, suspect, end: at, release } = run;
  const unusual = unusualIn(run);
  const shown = unusual ? [...findings, unusual] : findings;
  if (!suspect) return shown;
  const reason = 'the run is over, and looks more like the runs that failed than most good runs do';
  return [...shown, { name: SUSPECT, reason, at, release, trace: run.ids.at(-1)!, tokensAfter: 0 }];
}

/** Another problem must not keep these from being notified. */
const standsAlone = ({ name, rule, raisedAnew }: FoundInRun): boolean =>
  raisedAnew || rule !== undefined || name === OUTAGE || HARMS.includes(name);

/**
 * An alarm is put down to each rule, harm and outage that calls for it and, unless a rule does, to the first finding that
 * does. The learned score often comes sooner, so it is put down to that only where no finding calls for it.
 */
export function occurrencesIn(run: RunSummary): readonly Occurrence[] {
  const shown = shownIn(run);
  if (shown.length === 0) return NONE;
  const causes = new Map(shown.map((found) => [found, causeOf(found, shown)]));
  const alarming = run.alarm === undefined ? [] : shown.filter(({ marks, name }) => !marks && name !== SUSPECT);
  const callers = (alarming.some(callsForAlarm) ? alarming.filter(callsForAlarm) : alarming).map(
    (found) => causes.get(found)!,
  );
  const first = callers.find(({ rule }) => rule !== undefined) ?? callers[0];
  return shown.map((found) => ({
    run,
    found,
    folded: causes.get(found) !== found,
    related: shown.filter((each) => each !== found && causes.get(each) === found),
    raised: found === first || (standsAlone(found) && callers.includes(found)),
  }));
}

export const fingerprintOf = ({ run, found }: Occurrence): ProblemFingerprint => ({
  service: run.service,
  environment: run.environment,
  agent: found.agent,
  finding: found.name,
  rule: found.rule,
  tool: found.tool,
});

/** By the service's clock, which a sender's may differ from. */
export const arrivalOf = ({ run, found }: Occurrence): number => found.seen ?? run.at;

/** When its latest step arrived, and when that happened by the run's own clock, unless that is ahead. In milliseconds. */
export function latestOf(occurrence: Occurrence): { seen: number; shown: number } {
  const { seenAgain = 0, until, at } = occurrence.found;
  const seen = Math.max(seenAgain, arrivalOf(occurrence));
  return { seen, shown: Math.min(seen, (until ?? at) / 1000) };
}
