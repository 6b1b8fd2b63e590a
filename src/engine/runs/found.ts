import { OUTAGE } from '../../risk/causes.js';
import type { Occurrence } from '../../signals/attributes.js';
import { makesSteps, type SpanRecord } from '../../steps/record.js';
import type { Step } from '../../steps/timeline/timeline.js';
import { agentsIn } from './agent-at-fault.js';
import { timeLostIn } from './time-lost.js';

/** A finding, with where it stands in its run and what it cost. */
export interface FoundInRun extends Occurrence {
  /** The trace of its step, and the tokens that the run spent after that. */
  trace: string;
  tokensAfter: number;
  /** How long the agent worked from where the fault began. */
  secondsLost?: number | undefined;
  /** Its step's agent, if that has a cursor of its own, and its step's release. */
  agent?: string | undefined;
  release: string | undefined;
  /** In a run of several agents: whose step it was, cursor or not. It is no part of a fingerprint. */
  agentAtFault?: string | undefined;
  /** It raised the alarm of a conversation that went on after it was forgotten, whatever had raised one before. */
  raisedAnew?: true | undefined;
  /** Its place among all the run's steps, from 1. */
  step?: number | undefined;
}

/** The step of a span that began then. A step that a model call opened may since have been claimed by its tool span. */
export function stepAt(all: readonly Step[], at: number, tool?: string): number {
  const from = all.findIndex(({ source }) => source.start >= at);
  const named = all.findIndex(({ source, action }) => source.start === at && action.tool === tool);
  return named >= 0 ? named + 1 : from >= 0 ? from + 1 : all.length;
}

/** Places findings among a run's records and steps. `agents` are those that have a cursor of their own. */
export function placed(
  findings: readonly Occurrence[],
  records: readonly SpanRecord[],
  agents: readonly string[],
  all: readonly Step[],
): FoundInRun[] {
  const calls = records.filter(makesSteps);
  const [agentOf, timeLost] = [agentsIn(records), timeLostIn(calls)];
  const callAt = (time: number): SpanRecord | undefined => calls.findLast(({ start }) => start === time);
  return findings.map((finding) => {
    const { name, at, from = at, tool } = finding;
    const [step, place] = [callAt(at) ?? calls[0], stepAt(all, at, tool)];
    // An outage shows only at the end of its turn, which may be another agent's step.
    const origin = name === OUTAGE ? from : at;
    const atFault = callAt(origin);
    let tokensAfter = 0;
    for (const { start, inputTokens = 0, outputTokens = 0 } of calls)
      if (start > origin) tokensAfter += inputTokens + outputTokens;
    return {
      ...finding,
      trace: (all[place - 1]?.source ?? step)?.trace ?? '',
      tokensAfter,
      secondsLost: timeLost(from),
      agent: agents.find((each) => each === step?.agent),
      release: step?.release,
      agentAtFault: atFault && agentOf(atFault),
      step: place,
    };
  });
}

/** What a run's faults cost it, and whose the first was. Each one's time runs to the end, so the longest has them all. */
export function lossOf(findings: readonly FoundInRun[]): Pick<FoundInRun, 'secondsLost' | 'agentAtFault'> {
  const [first] = findings.toSorted((a, b) => (b.secondsLost ?? 0) - (a.secondsLost ?? 0));
  return { secondsLost: first?.secondsLost, agentAtFault: first?.agentAtFault };
}
