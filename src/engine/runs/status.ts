import { workflowMemory } from '../../automaton/memory.js';
import type { RunName } from '../../runlog/run-key.js';
import { unjudgedIn } from './checks.js';
import { lossOf } from './found.js';
import type { Run } from './run.js';
import type { Runs } from './runs.js';

/** A run as it stands, for an agent or a person who wants to act on it. */
export interface RunStatus {
  /** The conversation id, or else the trace id. */
  id: string;
  service: string;
  agent: string | undefined;
  /** The `service.version` of its spans. */
  release: string | undefined;
  /** The trace of its latest step. */
  traceId: string;
  steps: number;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  /** How long it has worked since its first fault began and, where it has several agents, whose fault that was. */
  secondsLost?: number | undefined;
  agentAtFault?: string | undefined;
  /** The names of what has been found in it so far. */
  findings: readonly string[];
  /** The names of the rules that it has broken. `declared` stands for the declared machine. */
  rules: readonly string[];
  /** What could not judge it so far, with the reason: findings by their names, and rules as `rule NAME`. */
  unjudged: Readonly<Record<string, string>>;
  /** The symbol of its latest step, which is its state in the machine. */
  state: string | undefined;
  loop: boolean;
  risk: number | undefined;
  riskLevel: string | undefined;
  /** Whether it probably failed, once it is over. It takes labels. */
  suspect: boolean | undefined;
  alarm: boolean;
  reason: string | undefined;
  nextActivity: string | undefined;
  model: string | undefined;
  /** What usually follows this state, as text for a prompt. */
  memory: string | undefined;
}

/** Nothing before the run's first step. */
export function statusOf({
  summary,
  models,
  suspect,
}: Pick<Run, 'summary' | 'models' | 'suspect'>): RunStatus | undefined {
  if (!summary.latest) return undefined;
  const { id, service, release, steps, inputTokens, outputTokens, findings, risk, alarm, agents } = summary;
  const { agent, trace, symbols, annotations } = summary.latest;
  const automaton = models?.find({ ...summary, agent: agents.find((each) => each === agent) })?.automaton;
  const marked = findings.findLast(({ quiet }) => !quiet);
  return {
    ...{ id, service, agent, release, traceId: trace, steps, inputTokens, outputTokens, risk, suspect },
    ...lossOf(summary.unusual ? [...findings, summary.unusual] : findings),
    findings: [...new Set(findings.map(({ name }) => name))].sort(),
    rules: [...new Set(findings.flatMap(({ rule }) => rule ?? []))].sort(),
    unjudged: Object.fromEntries(unjudgedIn(summary.checks)),
    state: symbols.at(-1),
    loop: Boolean(annotations.loop),
    riskLevel: alarm ? 'high' : marked ? 'elevated' : annotations.risk_level,
    alarm: Boolean(alarm),
    reason: annotations.reason ?? alarm ?? marked?.reason,
    nextActivity: annotations.next_activity,
    model: annotations.model,
    memory: automaton && workflowMemory(automaton, symbols),
  };
}

/** The status of the run or sub-agent with this conversation id, or else of this trace's run. Of several, the latest. */
export function statusIn(
  runs: Runs,
  id: string,
  wanted: (name: RunName) => boolean = () => true,
): RunStatus | undefined {
  const withId = (each: string): Run[] => runs.withId(each).filter(({ name }) => wanted(name));
  const trace = id.toLowerCase();
  const named = withId(id).filter(({ name }) => name.id === id);
  const [run] = (named.length > 0 ? named : withId(trace).filter(({ summary }) => summary.ids.includes(trace)))
    .filter(({ summary }) => summary.steps > 0)
    .sort((a, b) => b.lastSeen - a.lastSeen);
  if (run) return statusOf(run);
  const [parent] = withId(id).toSorted((a, b) => b.lastSeen - a.lastSeen);
  return parent && statusOf({ summary: parent.summaryOf(id), models: parent.models, suspect: parent.suspect });
}
