import { makesSteps } from '../activity/record.js';
import { workflowMemory } from '../automaton/memory.js';
import type { Runs } from './advance.js';
import { findRun } from './engine.js';
import type { Run } from './run.js';

/** A run as it stands, for an agent or a person who wants to act on it. */
export interface RunStatus {
  /** The conversation id, or else the trace id. */
  id: string;
  service: string;
  agent: string | undefined;
  /** The trace of its latest step. */
  traceId: string;
  steps: number;
  /** The symbol of its latest step, which is its state in the machine. */
  state: string | undefined;
  loop: boolean;
  risk: number | undefined;
  riskLevel: string | undefined;
  alarm: boolean;
  reason: string | undefined;
  nextActivity: string | undefined;
  model: string | undefined;
  /** What usually follows this state, as text for a prompt. */
  memory: string | undefined;
}

/** Nothing before the run's first step. */
export function statusOf(run: Run): RunStatus | undefined {
  const entries = [...run.entries.values()];
  const latest = entries.findLast(({ record, verdict }) => makesSteps(record) && verdict.step);
  if (!latest) return undefined;
  const { record, verdict } = latest;
  // An agent's span may have had the last word on the risk.
  const risky = entries.findLast(({ verdict }) => (verdict.risk ?? verdict['run.risk']) !== undefined)?.verdict;
  const tally = (run.cursors.get(record.agent) ?? run.cursors.get(undefined))?.total();
  return {
    id: run.name.id,
    service: record.service,
    agent: record.agent,
    traceId: record.trace,
    steps: [...run.cursors.values()].reduce((steps, cursor) => steps + cursor.seekEnd().length, 0),
    state: tally?.symbol,
    loop: Boolean(verdict.loop),
    risk: risky?.risk ?? risky?.['run.risk'],
    riskLevel: run.alarm ? 'high' : verdict.risk_level,
    alarm: Boolean(run.alarm),
    reason: verdict.reason ?? run.alarm,
    nextActivity: verdict.next_activity,
    model: verdict.model,
    memory: tally?.walk && workflowMemory(tally.walk, tally.symbol),
  };
}

/** The status of the run with this conversation or trace id. */
export function statusIn(runs: Runs, id: string): RunStatus | undefined {
  const run = findRun(runs, id);
  return run && statusOf(run);
}
