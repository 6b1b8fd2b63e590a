// A conversation that goes on after the service has forgotten it is scored afresh. Its parts are still one run.
import type { Checks } from '../../engine/runs/checks.js';
import type { FoundInRun } from '../../engine/runs/found.js';
import type { RunSummary } from '../../engine/runs/summary.js';
import { keyOf, MAX_OCCURRENCES, shownAgain } from '../../risk/alarm-policy.js';
import { pathOf, stepsOf } from '../../runlog/path.js';
import { occurrencesIn } from '../problems/run-problems.js';

const both = <Item>(a: readonly Item[] = [], b: readonly Item[] = []): Item[] => [...new Set([...a, ...b])];
const total = (a: number | undefined, b: number | undefined): number | undefined =>
  (a ?? b) === undefined ? undefined : (a ?? 0) + (b ?? 0);

/** What could not judge one part has not judged the run, unless it found something. */
function joinChecks(a: Checks, b: Checks, findings: readonly FoundInRun[]): Checks {
  const outcomes = new Map<string, keyof Checks>();
  for (const [outcome, keys] of [...Object.entries(a), ...Object.entries(b)])
    for (const key of keys) if (outcome !== 'judged' || !outcomes.has(key)) outcomes.set(key, outcome as keyof Checks);
  for (const found of findings) outcomes.set(keyOf(found), 'judged');
  const checks: Checks = {};
  for (const [key, outcome] of outcomes) checks[outcome] = [...(checks[outcome] ?? []), key];
  return checks;
}

function join(a: RunSummary, b: RunSummary): RunSummary {
  const later = (found: FoundInRun): FoundInRun => ({ ...found, step: found.step && found.step + a.steps });
  const findings = [...a.findings];
  const raised = new Set(occurrencesIn(b).flatMap((each) => (each.raised ? each.found : [])));
  for (const found of b.findings) {
    const i = findings.findIndex((each) => keyOf(each) === keyOf(found) && each.tool === found.tool);
    const latest = { ...found, at: found.until ?? found.at, seen: found.seenAgain ?? found.seen };
    const anew = raised.has(found) && { raisedAnew: true as const };
    if (i >= 0) findings[i] = { ...shownAgain(findings[i]!, latest), ...anew };
    else if (findings.length < MAX_OCCURRENCES || anew) findings.push({ ...later(found), ...anew });
  }
  const tokens = (name: 'inputTokens' | 'outputTokens') => ({ [name]: total(a[name], b[name]) });
  return {
    ...b,
    ...{ since: a.since, start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) },
    ...{ ids: both(a.ids, b.ids), users: both(a.users, b.users), errors: both(a.errors, b.errors) },
    ...{ agents: both(a.agents, b.agents), llms: both(a.llms, b.llms), release: b.release ?? a.release },
    ...{ spans: a.spans + b.spans, steps: a.steps + b.steps, ...tokens('inputTokens'), ...tokens('outputTokens') },
    cost: a.cost === undefined || b.cost === undefined ? undefined : a.cost + b.cost,
    findings,
    unusual: a.unusual ?? (b.unusual && later(b.unusual)),
    checks: joinChecks(a.checks, b.checks, findings),
    cutAt: b.cutAt ?? a.cutAt,
    suspect: a.suspect || b.suspect,
    alarm: a.alarm ?? b.alarm,
    alarmStep: a.alarmStep ?? (b.alarmStep && b.alarmStep + a.steps),
    path: pathOf([...stepsOf(a.path), ...stepsOf(b.path)]),
    fragment: a.fragment && b.fragment,
  };
}

/** A sender has sent the whole of a part again. */
const repeats = (again: RunSummary, part: RunSummary): boolean =>
  again.start <= part.start &&
  again.end >= part.end &&
  again.spans >= part.spans &&
  part.ids.every((id) => again.ids.includes(id));

/** Takes at least one part, oldest first. */
export const joinParts = (parts: readonly RunSummary[]): RunSummary =>
  parts.filter((part, i) => !parts.slice(i + 1).some((again) => repeats(again, part))).reduce(join);
