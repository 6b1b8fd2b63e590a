// An outage shows as failures, loops and odd scores some seconds before any turn ends on it. These must not be told beside it.
import { type ProblemFingerprint, problemKey } from '../../archive/registry-triage.js';
import { visiting } from '../../insights/filter.js';
import type { Problem } from '../../insights/problem-schema.js';
import type { IndexedRun } from '../../insights/run-index.js';
import { arrivalOf, type Showing, showingsIn } from '../../insights/run-problems.js';
import type { Work } from '../../otlp/work.js';
import { FAILURES, OUTAGE, outageBehind, UNUSUAL } from '../../risk/causes.js';

/** How long news waits for its turn to end. With the next look, it is still told within a minute. */
const WAIT_MS = 20_000;
/** For this long after its latest run, an outage also stands for the runs that met it and got by. */
const LASTS_MS = 3_600_000;

const outageKey = ({ service, environment }: IndexedRun, tool: string | undefined): string =>
  problemKey({ service, environment, finding: OUTAGE, tool });

/** Whether more of a turn may yet show that something in it only follows from another problem. */
export const awaitsTurn = (showing: Showing, now: number): boolean =>
  showing.run.summary!.working === true &&
  now - arrivalOf(showing) < WAIT_MS &&
  (showing.found.name === UNUSUAL || (showing.found.name !== OUTAGE && outageBehind(showing.found) !== undefined));

/** Gives whether something that a run shows is a part of an outage that other runs have ended on. */
export function* outagesIn(runs: readonly IndexedRun[]): Work<(showing: Showing) => boolean> {
  const latest = new Map<string, number>();
  yield* visiting(runs, (run) => {
    if (!run.summary?.findings.some(({ name }) => name === OUTAGE)) return;
    for (const showing of showingsIn(run)) {
      // One that only marks may never be told.
      if (showing.found.name !== OUTAGE || !(showing.raised || showing.found.muted)) continue;
      const key = outageKey(run, showing.found.tool);
      latest.set(key, Math.max(latest.get(key) ?? 0, arrivalOf(showing)));
    }
  });
  return (showing) => {
    const outage = showing.found.name === OUTAGE ? undefined : outageBehind(showing.found);
    const at = outage && latest.get(outageKey(showing.run, outage.tool));
    return at !== undefined && arrivalOf(showing) < at + LASTS_MS;
  };
}

/** The problems that a problem's runs may have counted under before their turns ended. */
export function forerunnersOf({
  service,
  environment,
  agent,
  finding,
  tool,
  related = [],
}: Problem): ProblemFingerprint[] {
  const failures = finding === OUTAGE ? FAILURES.map((name) => ({ finding: name, tool })) : [];
  return [...related, ...failures].map((each) => ({
    service,
    environment,
    agent,
    finding: each.finding,
    tool: each.tool,
  }));
}
